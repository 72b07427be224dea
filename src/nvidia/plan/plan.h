// The plan holds everything that is compiled into a Hopper kernel. Equal plans share their code.
//
// A block has one producer, which fills a pipeline of stages by TMA, and consumer warpgroups, which multiply
// them with wgmma. A stage holds one k tile: `depth` of K of both operands. One operand lies along wgmma's
// rows, which come in row blocks of 64, and the other along its columns.
#pragma once

#include <algorithm>
#include <array>

#include "nvidia/parameters/solution.h"
#include "nvidia/plan/routing.h"
#include "nvidia/target/sm90.h"
#include "problem/problem.h"
#include "support/math.h"

namespace heddle::nvidia {

// The epilogue passes outputs through shared memory in square chunks that are one swizzled line wide.
inline constexpr int kChunkWidth = 64;
inline constexpr int kChunkBytes = kChunkWidth * kLineBytes;

// SumParts cuts K at multiples of this many lines, which every usual DepthU divides.
inline constexpr int kPartUnitLines = 4;

// TMA moves a packed operand in elements of this size, since a box has at most 256 of them in a line.
inline constexpr int kPackedMapBytes = 8;

// Elements of K that share an f32 block scale: one line of 8-bit values, and so one promotion.
inline constexpr int kScaleBlock = 128;
inline constexpr int kScaleBytes = 4;

// A gated weight is loaded with its halves interleaved in groups of so many rows, so that a thread holds both
// factors of an output whichever side of wgmma the weight is on. Tiles and their sums count rows in that
// order.
inline constexpr int kGateRows = 8;

constexpr Side other(Side side) { return side == kA ? kB : kA; }
inline int bytes(DataType type) { return bits(type) / 8; }

// An operand's part of a stage consists of panels of swizzled 128-byte lines. In a K-major operand a line is
// 128 bytes of K of one row, and successive panels advance along K. Otherwise K and the rows change roles.
// The codes of a packed operand count as one panel, which is not swizzled.
struct OperandPlan {
  bool repacked = false;
  bool k_major = true;
  int line_elements = 0;
  int lines = 0;  // of each panel
  int panels = 0;
  int multicast = 1;     // the blocks that receive each load; each loads a share of every panel
  int box_lines = 0;     // the lines that one TMA instruction loads
  int offset = 0;        // in the stage
  int scale_offset = 0;  // of a packed operand's scales, in the stage
  int scale_bytes = 0;

  [[nodiscard]] int panel_bytes() const { return lines * kLineBytes; }
  [[nodiscard]] int boxes() const { return lines / box_lines; }  // of each panel
  bool operator==(const OperandPlan&) const = default;
};

// An operand's f32 scales for one k tile, in shared memory. A gated weight's halves alternate.
struct ScalePlan {
  int run = 0;     // the adjacent rows that a slot serves
  int slots = 0;   // of each block of K
  int copies = 0;  // of one slot for each lane, that fill them
  int offset = 0;  // among the stage's scales
  int slack = 0;   // further slots of each block, since TMA starts at an aligned scale and a group anywhere

  [[nodiscard]] int pitch() const { return slots + slack; }

  bool operator==(const ScalePlan&) const = default;
};

struct StorePlan {
  StoreRoute route = StoreRoute::direct;
  int alignment = 1;           // the elements that one ordinary store writes
  int buffers = 0;             // for each consumer
  int deferred = 0;            // how many chunks of a tile are stored during the next tile
  int offset = 0;              // of the buffers in shared memory
  bool reuses_stages = false;  // the buffers take the place of the stages

  bool operator==(const StorePlan&) const = default;
};

// How the partial sums are added up if several clusters split a tile's K.
enum class Reduction : std::uint8_t { none, second_kernel, stream_k };

struct Plan {
  ProblemType type;
  Routing routing;
  PerSide<int> tile = {};
  int depth = 0;
  Side row_side = kA;
  PerSide<int> cluster = {1, 1};  // tiles along M and N
  int cluster_splits = 1;         // the blocks that split each of those tiles' K
  Reduction reduction = Reduction::none;
  bool has_fixed_parts = false;  // SumParts

  int consumers = 0;
  bool ping_pong = false;
  int instruction_columns = 0;  // of one wgmma; the last of a tile may have fewer
  int least_columns = 0;        // the narrowest that FitTiles may make a tile at launch
  int promotion_buffers = 0;    // sets of temporary accumulators for 8-bit products; 0 without promotion
  int decoded_depth = 0;        // how much of K of a packed operand is decoded at once; 0 without one
  int blocks_per_sm = 1;
  int threads = 0;
  int consumer_registers = 0;
  int producer_registers = 0;  // 0 if registers are not moved from the producer to the consumers

  PerSide<OperandPlan> operands;
  int stages = 0;
  int stage_bytes = 0;
  int most_stages = 0;  // where each launch fits the stages to its tiles (StageLayout); else 0
  PerSide<ScalePlan> scales;
  int stage_scale_bytes = 0;
  int scale_offset = 0;  // of the first stage's scales, which lie apart since they need less alignment
  StorePlan store;
  int cluster_sum_offset = 0;  // of the partial sums that the other blocks of the cluster send
  int marks_offset = 0;        // of a bit for each listed group
  int barrier_offset = 0;
  int shared_bytes = 0;

  [[nodiscard]] std::array<int, 3> macro_tile() const { return {tile[kA], tile[kB], depth}; }
  [[nodiscard]] int element_bytes() const { return bytes(type.operands[kA].multiplied); }
  [[nodiscard]] int line_elements() const { return kLineBytes / element_bytes(); }
  [[nodiscard]] int part_unit_k_tiles() const { return kPartUnitLines * line_elements() / depth; }
  [[nodiscard]] Side column_side() const { return other(row_side); }
  [[nodiscard]] int columns() const { return tile[column_side()]; }
  [[nodiscard]] int output_columns() const { return columns() / type.row_parts(column_side()); }
  [[nodiscard]] bool has_block_scales() const { return type.operands[kB].scale_block != 0; }
  [[nodiscard]] int scale_blocks() const { return depth / kScaleBlock; }  // of a k tile
  // Whether TMA loads B's scales in those launches where their layout allows it.
  [[nodiscard]] bool maps_scales() const {
    return scales[kB].copies > 1 && type.operands[kB].scale_rows == 1 && scales[kB].pitch() <= kTmaMaxBox &&
           (!type.cuts_operand(kB) || scales[kB].slack != 0);
  }
  [[nodiscard]] bool sums_integers() const { return is_integer(accumulator_type(type)); }
  // Widths go in these steps. An integer wgmma lacks every other one from 40 on, and a gate joins 16 rows.
  [[nodiscard]] int column_step() const {
    return kWgmmaColumnStep * (sums_integers() ? 2 : type.row_parts(column_side()));
  }
  // The steps in which FitTiles narrows a tile. A group's tiles take any width, so they have wider steps.
  [[nodiscard]] int width_step() const {
    return is_grouped() && columns() > 32 && columns() % 16 == 0 ? 16 : column_step();
  }
  [[nodiscard]] bool fits_tiles() const { return least_columns < columns(); }
  [[nodiscard]] bool fits_stages() const { return most_stages != 0; }
  [[nodiscard]] int stage_barriers() const { return std::max(stages, most_stages); }
  // ptxas takes about 20 ms for each wide wgmma, so a large tile with many widths does not unroll its k tile.
  [[nodiscard]] bool loops_over_slices() const { return fits_tiles() && accumulators() > 64; }
  // A branch at each wgmma slows decoding where the wgmma are short. Each width then has a main loop of its
  // own.
  [[nodiscard]] bool loops_for_each_width() const {
    return fits_tiles() && decoded_depth != 0 && columns() <= 128;
  }
  // Whether a tile can end inside a chunk.
  [[nodiscard]] bool clips_chunks() const { return fits_tiles() || output_columns() % kChunkWidth != 0; }
  // Whether TMA clips such a chunk by Arguments::inner_maps. The end of a group clips it in another way.
  [[nodiscard]] bool has_inner_maps() const { return clips_chunks() && !type.cuts_rows(column_side()); }
  [[nodiscard]] bool is_grouped() const { return type.grouping != Grouping::none; }
  // If the groups cut M or N: that side, and how much of it a cluster's tile covers.
  [[nodiscard]] Side cut_side() const { return type.cuts_rows(kA) ? kA : kB; }
  [[nodiscard]] int piece_rows() const { return tile[cut_side()] * cluster[cut_side()]; }
  [[nodiscard]] bool is_persistent() const { return cluster_splits == 1 && !store.reuses_stages; }
  [[nodiscard]] bool has_work_queue() const {
    return is_grouped() || (is_persistent() && reduction != Reduction::stream_k && !ping_pong);
  }
  // Whether a consumer finds its next tile while the tensor cores finish this one.
  [[nodiscard]] bool finds_next_tile_early() const { return !ping_pong && !adds_parts_in_turn(); }
  // The warps that copy scales or gathered rows into the stages.
  [[nodiscard]] int copying_warps() const { return routing.gathers() ? kGatheringWarps : has_block_scales(); }
  // The producer's, the dispatcher's and those, in that order.
  [[nodiscard]] int producer_warps() const { return 1 + has_work_queue() + copying_warps(); }
  [[nodiscard]] bool splits_k() const { return reduction != Reduction::none || cluster_splits > 1; }
  // Whether one block computes all of SumParts, and keeps their total in a second set of accumulators.
  [[nodiscard]] bool adds_parts_in_turn() const { return has_fixed_parts && cluster_splits == 1; }
  // The blocks of a cluster that add up and store a consumer's sums. Each adds its own first.
  [[nodiscard]] int sum_owners() const { return has_fixed_parts ? 1 : cluster_splits; }
  [[nodiscard]] int consumers_per_tile() const { return ping_pong ? 1 : consumers; }
  // How many of a thread's accumulators lie side by side along M: only pairs of columns are adjacent.
  [[nodiscard]] int adjacent_accumulators() const { return column_side() == kA ? 2 : 1; }

  // One consumer's share of a tile.
  [[nodiscard]] int consumer_rows() const { return tile[row_side] / consumers_per_tile(); }
  [[nodiscard]] int row_blocks() const { return consumer_rows() / kWgmmaRows; }
  [[nodiscard]] int accumulators() const { return consumer_rows() * columns() / kGroupThreads; }
  [[nodiscard]] int chunks() const { return row_blocks() * ceil_div(output_columns(), kChunkWidth); }
  // A chunk's extent along M, which a gate halves if it joins the rows of a row block.
  [[nodiscard]] int chunk_length() const { return kChunkWidth / type.row_parts(row_side); }
  [[nodiscard]] int chunk_bytes() const { return kChunkBytes / type.row_parts(row_side); }
  [[nodiscard]] int consumer_sum_bytes() const { return accumulators() * kGroupThreads * 4; }

  [[nodiscard]] int cluster_tiles() const { return cluster[kA] * cluster[kB]; }
  [[nodiscard]] int cluster_blocks() const { return cluster_tiles() * cluster_splits; }
  [[nodiscard]] bool repacks() const { return operands[kA].repacked || operands[kB].repacked; }

  bool operator==(const Plan&) const = default;
};

// Throws a Rejection unless Hopper kernels can be generated for these types and this epilogue.
void check_problem_type(const ProblemType& type);

// Throws a Rejection if the solution cannot work. Routes left at Auto assume aligned data; see with_routes().
Plan make_plan(const ProblemType& type, const Solution& solution, const Routing& routing = {});

// `solution` with the values that `plan` derived for it.
Solution derived_solution(const Plan& plan, Solution solution);

}  // namespace heddle::nvidia
