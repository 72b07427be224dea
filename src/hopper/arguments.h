// The one parameter that every kernel of a module takes. The host fills it in and the generator reads
// its layout, so the two cannot disagree.
#pragma once

#include <array>
#include <cstdint>

#include "plan/divisor.h"
#include "plan/hopper/launch.h"

namespace heddle::hopper {

// TMA's description of a matrix. Only the driver knows what is in it.
struct alignas(64) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

struct MatrixArgument {
  std::uint64_t address;
  std::int64_t leading_bytes;
  std::int64_t batch_bytes;
};

struct CutArgument {
  std::uint32_t least;
  std::uint32_t longer;
};

// A TileOrder.
struct OrderArguments {
  PerSide<std::uint32_t> tiles;
  std::uint32_t across_m;
  std::uint32_t whole_bands;
  Divisor per_batch;
  Divisor per_band;
  Divisor band;
  Divisor last_band;
};

// A WorkSplit.
struct SplitArguments {
  std::uint32_t workers;
  std::uint32_t dealt_items;
  std::uint32_t dealt_tiles;
  std::uint32_t parts;
  std::uint32_t sharers;
  Divisor tiles;
  Divisor steps;
  CutArgument part;
  CutArgument share;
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
  PerSide<TensorMap> operand_maps;
  TensorMap chunk_map;       // D, a whole chunk at a time
  TensorMap last_chunk_map;  // D, for the narrower chunk that ends a tile

  PerSide<std::uint32_t> rows;  // M and N
  std::uint32_t k;
  PerSide<std::uint32_t> batch_step;  // 0 if one matrix serves the whole batch, else 1
  OrderArguments order;
  SplitArguments split;

  PerSide<std::uint32_t> evict_operand_first;
  std::uint32_t evict_output_first;
  std::uint32_t prefetch_steps;
  std::uint32_t release_at_start;  // the next kernel may start at once, not just after the last load
  std::uint32_t store_step_mask;   // a deferred chunk is stored at steps that have none of these bits

  MatrixArgument c;
  MatrixArgument d;
  float alpha;
  float beta;
  std::array<float, 2> activation;
  PerSide<std::uint64_t> scales;
  std::uint64_t scale_c;
  std::uint64_t scale_d;
  std::uint64_t alpha_vector;
  std::uint64_t bias;
  std::int64_t bias_batch_bytes;

  MatrixArgument partial_sums;
  std::uint64_t flags;
  std::uint64_t token;  // what a raised flag holds: a number that no other launch uses

  PerSide<RepackArguments> repack;
  PatchArguments sum_patches;
};

// All but the addresses, the tensor maps, the scalars and the token.
Arguments make_arguments(const Plan& plan, const Solution& solution, const Shape& shape,
                         const Launch& launch);

}  // namespace heddle::hopper
