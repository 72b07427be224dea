// Arguments is the one parameter that every kernel of a module takes. The host fills it in and the generator
// reads its layout, so the two cannot disagree.
#pragma once

#include <array>
#include <cstdint>

#include "nvidia/plan/launch.h"
#include "nvidia/ptx/divisor.h"

namespace heddle::nvidia {

// The values that createpolicy gives.
inline constexpr std::uint64_t kEvictFirstPolicy = 0x12F0000000000000;
inline constexpr std::uint64_t kEvictNormalPolicy = 0x1000000000000000;

inline constexpr std::uint32_t kNoTileLimit = INT32_MAX;

// TMA's description of a matrix. Only the driver knows what is in it.
struct alignas(64) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

struct MatrixArgument {
  std::uint64_t address;
  std::int64_t leading_bytes;
  std::int64_t batch_bytes;
};

// A matrix of f32 block scales.
struct ScaleArgument {
  std::uint64_t address;
  std::int64_t row_bytes;
  std::int64_t block_bytes;
  std::int64_t batch_bytes;
};

// An EvenPartition, as a kernel reads it.
struct PartitionArgument {
  std::uint32_t base;
  std::uint32_t remainder;
};

// A TileOrder, as a kernel reads it.
struct OrderArguments {
  PerSide<std::uint32_t> tiles;
  std::uint32_t across_m;
  std::uint32_t whole_bands;
  Divisor per_batch;
  Divisor per_band;
  Divisor band;
  Divisor last_band;
};

// A Region, as a kernel reads it.
struct RegionArguments {
  OrderArguments order;
  std::uint32_t first_tile;
  std::uint32_t first_strip;
  std::uint32_t columns;
  std::uint32_t box_lines;  // of the column operand
  std::uint32_t loaded_bytes;
};

// A WorkSplit, as a kernel reads it.
struct SplitArguments {
  std::uint32_t clusters;
  std::uint32_t data_parallel_items;  // tiles times their splits
  std::uint32_t data_parallel_tiles;
  std::uint32_t global_splits;  // the partial sums that the second kernel adds up
  std::uint32_t stream_k_clusters;
  Divisor tiles;
  Divisor k_tiles;
  std::uint32_t sum_parts;
  PartitionArgument split_k_ranges;  // with SumParts, its parts, in units of Plan::part_unit_k_tiles()
  PartitionArgument stream_k_ranges;
};

// A TicketPlan, as a kernel reads it.
struct TicketArguments {
  std::uint64_t counter;  // its address
  Divisor clusters;
  std::uint32_t first_item;  // that a ticket wins; beyond all items if there are no tickets
  std::uint32_t run;
  std::uint32_t winning;
};

// What a grouped product's dispatcher needs (pipeline/groups.h).
struct GroupArguments {
  std::uint64_t ends;  // their address
  std::uint32_t count;
  std::uint32_t size;     // of the index that the groups cut
  std::uint32_t stretch;  // the groups that each lane of a warp adds up
  Divisor per_piece;      // work items
  std::uint32_t band;     // the width of a band, in pieces or in their items
  std::uint32_t across_pieces;
  std::uint32_t halved;        // how many of the last items are cut in two
  std::uint32_t box_bytes;     // that a k tile loads for each box of the cut side, besides loaded_bytes
  std::uint32_t stored_lines;  // of a box of D
  // These belong to a Routing.
  std::uint32_t listed_ids;
  Divisor listed_rows;            // of each group
  std::uint64_t gathered;         // the address of B
  std::uint32_t gathered_stride;  // in bytes
};

// A block of a helper kernel takes one patch of one matrix of the batch.
struct PatchArguments {
  Divisor per_row;
  Divisor per_batch;
  std::uint32_t count;
};

struct RepackArguments {
  MatrixArgument from;
  MatrixArgument to;
  PatchArguments patches;
};

struct Arguments {
  TensorMap row_map;
  std::array<TensorMap, kMaxRegions> column_maps;
  PerSide<TensorMap> scale_maps;  // of a packed A's scales, and of B's block scales
  // The maps of D have four coordinates: M, N, a tile and the batch. The output map has one tile, which is
  // all of D. An inner map has all tiles of a strip but the last, and counts the columns from the start of
  // the tile, so that TMA clips a chunk where its tile ends.
  //
  // Where groups cut N, the maps start one box before D and N has one box. In place of the batch they have N
  // again. A chunk that keeps `count` lines starts so many before the end of that box, and TMA clips the
  // rest.
  TensorMap output_map;
  std::array<TensorMap, kMaxRegions> inner_maps;

  PerSide<std::uint32_t> rows;        // M and N
  PerSide<std::uint32_t> tile_limit;  // a tile that would pass it moves back (Launch::overlaps_edge)
  std::uint32_t k;
  PerSide<std::uint32_t> is_batched;  // 0 if one matrix serves the whole batch, else 1
  std::array<RegionArguments, kMaxRegions> regions;
  SplitArguments split;

  std::uint32_t stages;  // these four are the StageLayout
  std::uint32_t stage_bytes;
  std::uint32_t store_offset;
  std::uint32_t store_buffers;
  std::uint32_t prefetch_steps;
  std::uint32_t look_ahead;
  PerSide<std::uint32_t> look_ahead_mask;  // one less than the tiles that take turns to prefetch an operand
  std::uint32_t first_loads;
  std::uint32_t deferred_store_mask;     // one less than the k tiles between two deferred stores
  PerSide<std::uint64_t> load_policies;  // of L2
  std::uint64_t store_policy;
  PerSide<ScaleArgument> block_scales;
  std::uint32_t has_scale_map;  // 1 if TMA loads those of B, and the regions' loaded_bytes count them

  MatrixArgument c;
  MatrixArgument d;
  float alpha;
  float beta;
  std::uint32_t whole_alpha;  // the same two as i32, for an epilogue in integers
  std::uint32_t whole_beta;
  std::array<float, 2> activation;
  PerSide<std::uint64_t> scales;
  std::uint64_t scale_c;
  std::uint64_t scale_d;
  std::uint64_t alpha_vector;
  std::uint64_t bias;
  ScaleArgument d_scales;

  MatrixArgument partial_sums;
  std::uint64_t flags;
  TicketArguments tickets;
  std::uint64_t token;  // a set Stream-K flag, and the counter's start; no other launch uses it

  PerSide<RepackArguments> repack;
  PatchArguments sum_patches;
  GroupArguments groups;
};

// Fills in everything but the addresses, the tensor maps, the scalars and the token.
Arguments make_arguments(const Plan& plan, const Solution& solution, const Shape& shape,
                         const Launch& launch);

}  // namespace heddle::nvidia
