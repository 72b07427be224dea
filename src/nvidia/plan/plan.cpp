// Derives a Plan, one aspect after another. Each function rejects what cannot work, and names the parameters.
#include "nvidia/plan/plan.h"

#include <algorithm>
#include <numeric>

#include "nvidia/plan/formats.h"
#include "problem/packed_layout.h"
#include "support/error.h"

namespace heddle::nvidia {
namespace {

constexpr int kBookkeepingRegisters = 32;  // what a consumer needs besides its accumulators
constexpr int kLoopRegisters = 16;         // how many of those are live in a promoting main loop
constexpr int kGateRegisters = 8;          // more, for the activations in flight
constexpr int kLeastProducerRegisters = 24;
constexpr int kBarrierBytes = 512;
constexpr int kMaxStages = 24;
constexpr int kMaxGroupedStages = 20;  // the items of groups take more of kBarrierBytes
constexpr int kGroupBoxLines = 32;     // a tile loads only the boxes that its group reaches into
constexpr int kMostNarrowing = 56;     // in columns; each further width makes compiling slower

int given_or(int given, int derived) { return given == kAuto ? derived : given; }
int whole_register_steps(int registers) { return registers / kRegisterStep * kRegisterStep; }

void plan_tile(Plan& plan, const Solution& solution) {
  plan.row_side = solution.source_swap ? kB : kA;
  plan.depth = round_up(std::max(solution.depth_u, 1), plan.line_elements());
  plan.ping_pong = solution.ping_pong;
  plan.blocks_per_sm = solution.blocks_per_sm;

  // The default is the largest tile that leaves room for several stages.
  const int shrink = plan.depth / plan.line_elements() * plan.blocks_per_sm;
  const int groups = plan.ping_pong ? 1 : given_or(solution.consumers, shrink > 2 ? 1 : 2);
  const int rows = given_or(solution.block_tile[plan.row_side], groups * kWgmmaRows);
  const int columns =
      given_or(solution.block_tile[plan.column_side()], shrink > 2 ? 64 : 256 / shrink / shrink);
  plan.tile[plan.row_side] = rows;
  plan.tile[plan.column_side()] = columns;
  if (rows <= 0 || rows % kWgmmaRows != 0 || columns <= 0 || columns % kWgmmaColumnStep != 0) {
    reject_invalid("BlockTile {}x{} with SourceSwap {}: {} must be a multiple of 64, and {} a multiple of 8",
                   plan.tile[kA], plan.tile[kB], solution.source_swap, solution.source_swap ? "N" : "M",
                   solution.source_swap ? "M" : "N");
  }
  if (columns % plan.column_step() != 0 &&
      (columns > 24 || plan.type.row_parts(plan.column_side()) == 2 || solution.fit_tiles))
    reject_invalid("BlockTile's {} columns must be a multiple of 16 for integers, or for a gated weight",
                   columns);
  const int blocks = rows / kWgmmaRows;
  plan.consumers = given_or(solution.consumers, plan.ping_pong || blocks % 2 == 0 ? 2
                                                : blocks % 3 == 0                 ? 3
                                                                                  : 1);
  if (plan.ping_pong && plan.consumers == 1) reject_invalid("PingPong needs more than one of Consumers");
  if (blocks % plan.consumers_per_tile() != 0) {
    reject_invalid("BlockTile's {} rows do not give each of {} Consumers a multiple of 64", rows,
                   plan.consumers);
  }
}

void plan_split(Plan& plan, const Solution& solution) {
  plan.cluster = solution.cluster_dim;
  plan.cluster_splits = solution.cluster_split_u;
  if (plan.cluster_blocks() > kMaxClusterBlocks) {
    reject_invalid("ClusterDim {}x{} and ClusterSplitU {} make a cluster of {} blocks; the most is {}",
                   plan.cluster[kA], plan.cluster[kB], plan.cluster_splits, plan.cluster_blocks(),
                   kMaxClusterBlocks);
  }
  if (solution.stream_k != 0 && solution.stream_k != 1 && solution.stream_k != 3) {
    reject_unsupported("StreamK {} is not supported on sm_90a; 1 and 3 are", solution.stream_k);
  }
  if (solution.stream_k != 0 && (solution.global_split_u > 1 || plan.cluster_splits > 1)) {
    reject_unsupported("StreamK cannot be used with GlobalSplitU or ClusterSplitU");
  }
  if (solution.stream_k != 0) plan.reduction = Reduction::stream_k;
  if (solution.global_split_u > 1) plan.reduction = Reduction::second_kernel;
  if (plan.cluster_splits > 1 && plan.ping_pong) {
    reject_invalid("with ClusterSplitU a block has one tile, so PingPong has no second one to take");
  }
}

void plan_parts(Plan& plan, const Solution& solution) {
  plan.has_fixed_parts = solution.sum_parts > 1;
  if (!plan.has_fixed_parts) return;
  if (plan.reduction != Reduction::none || plan.ping_pong)
    reject_unsupported("SumParts cannot be used with StreamK, GlobalSplitU or PingPong");
  if (plan.cluster_splits != 1 && plan.cluster_splits != solution.sum_parts) {
    reject_invalid("SumParts {} needs a ClusterSplitU of 1 or {}", solution.sum_parts, solution.sum_parts);
  }
  if (const int unit = kPartUnitLines * plan.line_elements(); unit % plan.depth != 0)
    reject_invalid("SumParts cuts K at multiples of {}, which DepthU {} does not divide", unit, plan.depth);
}

void check_groups(const Plan& plan, const Solution& solution) {
  if (!plan.is_grouped()) return;
  if (plan.reduction == Reduction::stream_k || plan.has_fixed_parts)
    reject_unsupported("StreamK and SumParts cannot be used with a grouped product");
  if (solution.fit_tiles && !plan.type.cuts_rows(plan.column_side()))
    reject_unsupported("FitTiles can be used with a grouped product only if the groups cut wgmma's columns");
  if (solution.stages > kMaxGroupedStages)
    reject_invalid("Stages {}: a grouped product has at most {}", solution.stages, kMaxGroupedStages);
  if (plan.type.cuts_rows(kA) && (solution.store_route == StoreRoute::tma || solution.store_alignment > 1))
    reject_invalid("groups along M start anywhere, so StoreRoute cannot be TMA and StoreAlignment is 1");
}

void plan_packed_operand(Plan& plan, const Solution& solution) {
  constexpr int kDeepest = kTmaMaxBox * kPackedMapBytes / kPackedCodeBytes * kPackedDepth;
  const PackedLayout layout(plan.type.operands[kA], plan.tile[kA], plan.depth);
  if (plan.row_side != kA)
    reject_invalid("SourceSwap: wgmma takes only its rows from registers, where A is decoded");
  if ((solution.fit_tiles && !plan.is_grouped()) || solution.load_route[kA] == LoadRoute::repack)
    reject_unsupported("FitTiles and LoadRouteA Repack cannot be used with a packed A");
  if (plan.depth > kDeepest ||
      (plan.depth > layout.scale_depth() && plan.depth % layout.scale_depth() != 0)) {
    reject_unsupported("DepthU {}: with this packed A it is {}, or a multiple of {} up to {}", plan.depth,
                       kPackedDepth, layout.scale_depth(), kDeepest);
  }
  OperandPlan& operand = plan.operands[kA];
  operand.panels = 1;
  operand.lines = operand.box_lines = layout.groups() * layout.group_code_bytes() / kLineBytes;
  operand.scale_offset = operand.panel_bytes();
  operand.scale_bytes = layout.groups() * layout.group_scale_bytes();
  plan.stage_bytes = round_up(operand.scale_offset + operand.scale_bytes, kSwizzleLines * kLineBytes);
  // One part of a k tile is decoded while another is multiplied, so a k tile has an even number of them.
  const bool has_room = plan.depth % (2 * kPackedDepth) == 0 && plan.row_blocks() == 1;
  plan.decoded_depth = has_room ? kPackedDepth : kPackedWordDepth;
}

void plan_operand(Plan& plan, const Solution& solution, Side side) {
  const OperandType& type = plan.type.operands[side];
  if (type.is_packed()) return plan_packed_operand(plan, solution);
  // A box starts at an aligned address, so a group can start anywhere only among the lines.
  const bool is_cut = plan.type.cuts_rows(side);
  const bool transposed = (bits(type.stored) == 8 || is_cut) && !type.k_contiguous;
  if (transposed && solution.load_route[side] == LoadRoute::tma) {
    reject_invalid("LoadRoute{} TMA: {} only with K contiguous", letter(side),
                   is_cut ? "TMA reads an operand whose rows are grouped" : "wgmma reads 8-bit operands");
  }
  if (type.is_quantised_at_launch() && solution.load_route[side] == LoadRoute::tma)
    reject_invalid("LoadRoute{} TMA: an operand is quantised as it is repacked", letter(side));
  OperandPlan& operand = plan.operands[side];
  operand.repacked =
      transposed || type.is_quantised_at_launch() || solution.load_route[side] == LoadRoute::repack;
  operand.k_major = transposed || type.k_contiguous;
  operand.line_elements = plan.line_elements();
  operand.lines = operand.k_major ? plan.tile[side] : plan.depth;
  operand.panels = ceil_div(operand.k_major ? plan.depth : plan.tile[side], operand.line_elements);
  operand.multicast = plan.cluster[other(side)];
  const int boxes = is_cut ? operand.lines / std::gcd(operand.lines, kGroupBoxLines)
                           : operand.multicast * ceil_div(operand.lines, operand.multicast * kTmaMaxBox);
  if (const int unit = kSwizzleLines * plan.type.row_parts(side); operand.lines % (boxes * unit) != 0) {
    reject_invalid("ClusterDim {}x{} and {} cut {}'s {} lines into {} loads, which are not multiples of {}",
                   plan.cluster[kA], plan.cluster[kB], operand.k_major ? "BlockTile" : "DepthU", letter(side),
                   operand.lines, boxes, unit);
  }
  operand.box_lines = operand.lines / boxes;
  operand.offset = plan.stage_bytes;
  plan.stage_bytes += operand.panels * operand.panel_bytes();
}

void check_routing(Plan& plan) {
  const OperandPlan& tokens = plan.operands[kB];
  if (plan.operands[kA].repacked) plan.routing.is_ready = false;  // the kernel ahead writes it
  if (plan.routing.rows != RowSource::own && (tokens.repacked || plan.has_block_scales()))
    reject_unsupported("tokens that are read in place can be neither repacked nor block-scaled");
  if (plan.routing.gathers() && tokens.multicast > 1)
    reject_unsupported("gathered tokens cannot be multicast");
}

// A gathering thread keeps the row of each line that it copies.
int gathering_registers(const Plan& plan) {
  constexpr int kBesidesRows = 32;
  return plan.routing.gathers() ? round_up(kBesidesRows + plan.tile[kB] / kSwizzleLines, kRegisterStep) : 0;
}

void plan_store_route(Plan& plan, const Solution& solution) {
  const bool summed_later = plan.reduction == Reduction::second_kernel;
  const bool can_stage = bits(plan.type.output) == 16 && !summed_later;
  StorePlan& store = plan.store;
  store.route = solution.store_route;
  const bool starts_anywhere = plan.type.cuts_rows(kA);
  if (store.route == StoreRoute::automatic)
    store.route = !can_stage ? StoreRoute::direct : starts_anywhere ? StoreRoute::staged : StoreRoute::tma;
  if (store.route != StoreRoute::direct && !can_stage) {
    reject_unsupported("StoreRoute must be Direct with GlobalSplitU, or unless D has 16-bit elements");
  }
  store.reuses_stages =
      given_or(solution.store_buffers, plan.cluster_splits == 1) == 0 && store.route != StoreRoute::direct;
  if (store.reuses_stages && (plan.ping_pong || plan.reduction == Reduction::stream_k)) {
    reject_invalid("with StoreBuffers 0 a block has one tile, so it cannot have PingPong or StreamK");
  }
  const int useful = store.route == StoreRoute::tma || starts_anywhere ? 1
                     : store.route == StoreRoute::staged || summed_later || plan.type.output_scale_block != 0
                         ? 4
                         : plan.adjacent_accumulators();
  store.alignment = std::min(given_or(solution.store_alignment, useful), useful);
}

// The width of a wgmma, if the tile is covered by the fewest that are about equal and at most `widest`. Where
// lines run along the columns, each instruction must start at the start of a line.
int wgmma_columns(const Plan& plan, int widest) {
  if (plan.columns() <= widest) return plan.columns();
  const OperandPlan& operand = plan.operands[plan.column_side()];
  const int multiple = operand.k_major ? plan.column_step() : operand.line_elements;
  const int instructions = ceil_div(plan.columns(), std::max(widest / multiple, 1) * multiple);
  return round_up(ceil_div(plan.columns(), instructions), multiple);
}

// A thread's registers at launch. The warps of an SM are spread evenly over its four register files.
int registers_at_launch(const Plan& plan, int threads) {
  const int warps_per_file = ceil_div(threads * plan.blocks_per_sm, kGroupThreads);
  return std::min(kMaxThreadRegisters, whole_register_steps(kRegistersPerLane / warps_per_file));
}

// Takes the widest wgmma whose temporary accumulators fit into `spare` registers, and returns those it needs.
int plan_promotion(Plan& plan, const Solution& solution, int spare) {
  const auto needed = [&](int buffers) {
    return buffers * plan.instruction_columns / 2 + scale_registers(plan, plan.instruction_columns);
  };
  while (needed(1) > spare && plan.instruction_columns > plan.column_step())
    plan.instruction_columns = wgmma_columns(plan, plan.instruction_columns - plan.column_step());
  plan.promotion_buffers = !solution.fit_tiles && needed(2) <= spare ? 2 : 1;
  return needed(plan.promotion_buffers);
}

// Decides the width of a wgmma, promotion and the deferred stores, and returns the registers that they need.
int spend_registers(Plan& plan, const Solution& solution, int available, int widest) {
  const int chunks = plan.store.route == StoreRoute::direct || plan.store.reuses_stages ? 0 : plan.chunks();
  const int chunk_registers = plan.chunk_bytes() / 4 / kGroupThreads;
  plan.store.deferred = std::clamp(solution.deferred_stores, 0, chunks);
  const int held =
      (plan.adds_parts_in_turn() ? 2 : 1) * plan.accumulators() + plan.store.deferred * chunk_registers;
  int working = kBookkeepingRegisters + (plan.type.epilogue.has_glu() ? kGateRegisters : 0);
  // Two parts of a packed operand as 16-bit values, and a k tile of its codes and scales.
  if (plan.decoded_depth != 0) working += plan.row_blocks() * (plan.decoded_depth / 2 + plan.depth / 16 + 4);
  plan.instruction_columns = wgmma_columns(plan, widest);
  if (solution.promote_sums && plan.element_bytes() == 1 && !plan.sums_integers())
    working =
        std::max(working, kLoopRegisters + plan_promotion(plan, solution, available - held - kLoopRegisters));
  if (solution.deferred_stores != kAuto || plan.ping_pong) return held + working;
  const int storing = kRegisterStep + (plan.promotion_buffers == 0 ? 0 : chunk_registers);
  plan.store.deferred = std::clamp((available - held - working - storing) / chunk_registers, 0, chunks);
  return held + working + plan.store.deferred * chunk_registers;
}

// A block has only the producer's warps that it uses, unless the consumers need their registers: setmaxnreg
// takes a whole warpgroup.
void plan_registers(Plan& plan, const Solution& solution) {
  const int groups = plan.consumers + 1;
  const int fewest_threads = plan.consumers * kGroupThreads + plan.producer_warps() * kWarpThreads;
  const int own = registers_at_launch(plan, fewest_threads);
  const int before_moving = registers_at_launch(plan, groups * kGroupThreads);
  const int producer =
      std::max({kLeastProducerRegisters, scale_warp_registers(plan), gathering_registers(plan)});
  const int after_moving = std::min(
      kMaxThreadRegisters, whole_register_steps((before_moving * groups - producer) / plan.consumers));
  const bool can_move = after_moving > own;
  const int available = can_move ? after_moving : own;
  // ptxas insists that one wgmma fits into the registers that a thread starts with.
  const int widest =
      std::min(kWgmmaMaxColumns, 2 * ((can_move ? before_moving : own) - kBookkeepingRegisters));
  const int needed = spend_registers(plan, solution, available, widest);
  if (needed > available) {
    reject_invalid(
        "BlockTile {}x{} with DeferredStores {} needs {} registers a thread; with Consumers {} and "
        "BlocksPerSM {} there are {}",
        plan.tile[kA], plan.tile[kB], plan.store.deferred, needed, plan.consumers, plan.blocks_per_sm,
        available);
  }
  const bool moved = can_move && needed + kRegisterStep > own;
  plan.threads = moved ? groups * kGroupThreads : fewest_threads;
  plan.consumer_registers = moved ? after_moving : own;
  plan.producer_registers = moved ? before_moving * groups - after_moving * plan.consumers : 0;
}

// Moves the store buffers to the end of `shareable` bytes, so that a launch can cut all the rest into stages.
void make_room_for_stages(Plan& plan, const Solution& solution, int shareable) {
  if (!plan.fits_tiles() || solution.stages != kAuto || plan.is_grouped() || plan.has_block_scales() ||
      plan.ping_pong || plan.cluster_sum_offset > shareable)
    return;
  constexpr int kAlignment = kSwizzleLines * kLineBytes;
  plan.cluster_sum_offset = shareable / kAlignment * kAlignment;
  if (!plan.store.reuses_stages) {
    if (solution.store_buffers == kAuto) plan.store.buffers = std::min(plan.store.buffers, 2);
    plan.store.offset = plan.cluster_sum_offset - plan.store.buffers * plan.consumers * plan.chunk_bytes();
  }
  const int narrowest = plan.stage_bytes - (plan.columns() - plan.least_columns) * kLineBytes;
  plan.most_stages = std::min(plan.cluster_sum_offset / narrowest, kMaxStages);
}

void plan_shared_memory(Plan& plan, const Solution& solution) {
  const int available = kSharedBytesPerSm / plan.blocks_per_sm - kReservedSharedBytes;
  const int buffer_bytes = plan.consumers * plan.chunk_bytes();
  const int received_bytes =
      ceil_div(plan.consumers, plan.sum_owners()) * (plan.cluster_splits - 1) * plan.consumer_sum_bytes();
  const int marks_bytes = plan.routing.lists_groups() ? kMostListedGroups / 8 : 0;
  const int shareable = available - kBarrierBytes - received_bytes - marks_bytes;
  const int useful_buffers = plan.store.reuses_stages                 ? 0
                             : plan.store.route == StoreRoute::tma    ? plan.chunks()
                             : plan.store.route == StoreRoute::staged ? 1
                                                                      : 0;
  const auto stages_beside = [&](int buffers) {
    return (shareable - std::min(buffers, useful_buffers) * buffer_bytes) /
           (plan.stage_bytes + plan.stage_scale_bytes);
  };
  // A second store buffer is worth more than a fifth stage.
  const int fit = solution.store_buffers != kAuto ? stages_beside(solution.store_buffers)
                                                  : std::max(stages_beside(2), std::min(stages_beside(1), 4));
  plan.stages =
      given_or(solution.stages, std::clamp(fit, 2, plan.is_grouped() ? kMaxGroupedStages : kMaxStages));
  if (plan.stages < 2)
    reject_invalid("Stages {}: one stage is loaded while another is multiplied", plan.stages);

  plan.store.offset = plan.stages * plan.stage_bytes;
  const int scale_bytes = plan.stages * plan.stage_scale_bytes;
  const int room = (shareable - plan.store.offset - scale_bytes) / buffer_bytes;
  plan.store.buffers = std::min(useful_buffers, std::max(1, given_or(solution.store_buffers, room)));
  plan.cluster_sum_offset = plan.store.offset + plan.store.buffers * buffer_bytes;
  if (plan.store.reuses_stages) {
    plan.store.offset = 0;
    plan.store.buffers = plan.chunks();
    plan.cluster_sum_offset = std::max(plan.cluster_sum_offset, plan.chunks() * buffer_bytes);
  }
  make_room_for_stages(plan, solution, shareable);
  plan.scale_offset = plan.cluster_sum_offset + received_bytes;
  plan.marks_offset = plan.scale_offset + scale_bytes;
  plan.barrier_offset = plan.marks_offset + marks_bytes;
  plan.shared_bytes = plan.barrier_offset + kBarrierBytes;
  if (plan.shared_bytes > available) {
    reject_invalid(
        "BlockTile {}x{}, DepthU {}, Stages {}, StoreBuffers {} and ClusterSplitU {} need {} bytes of shared "
        "memory; with BlocksPerSM {} there are {}",
        plan.tile[kA], plan.tile[kB], plan.depth, plan.stages, plan.store.buffers, plan.cluster_splits,
        plan.shared_bytes, plan.blocks_per_sm, available);
  }
}

// FitTiles narrows a tile by narrowing only its last wgmma.
void plan_widths(Plan& plan, const Solution& solution) {
  plan.least_columns = plan.columns();
  if (!solution.fit_tiles) return;
  if (plan.reduction != Reduction::none) {
    reject_unsupported("FitTiles cannot be used with StreamK or GlobalSplitU");
  }
  const int fixed = (plan.columns() - 1) / plan.instruction_columns * plan.instruction_columns;
  const int narrowing =
      std::min(plan.columns() - fixed - 1, plan.is_grouped() ? plan.columns() : kMostNarrowing);
  plan.least_columns = plan.columns() - narrowing / plan.width_step() * plan.width_step();
}

}  // namespace

Plan make_plan(const ProblemType& type, const Solution& solution, const Routing& routing) {
  check_problem_type(type);
  Plan plan{.type = type, .routing = routing};
  plan_tile(plan, solution);
  plan_split(plan, solution);
  plan_output_scales(plan, solution);
  plan_parts(plan, solution);
  check_groups(plan, solution);
  plan_scales(plan, solution);
  // The operand that FitTiles narrows ends the stage.
  for (const Side side : {plan.row_side, plan.column_side()}) plan_operand(plan, solution, side);
  check_routing(plan);
  plan_store_route(plan, solution);
  plan_registers(plan, solution);
  plan_widths(plan, solution);
  plan_shared_memory(plan, solution);
  return plan;
}

Solution derived_solution(const Plan& plan, Solution solution) {
  solution.depth_u = plan.depth;
  solution.global_split_u = std::max(solution.global_split_u, 1);
  for (const Side side : kSides)
    solution.load_route[side] = plan.operands[side].repacked ? LoadRoute::repack : LoadRoute::tma;
  solution.block_tile = plan.tile;
  solution.consumers = plan.consumers;
  solution.store_route = plan.store.route;
  solution.store_alignment = plan.store.alignment;
  if (!plan.fits_stages()) {
    solution.stages = plan.stages;
    solution.store_buffers = plan.store.reuses_stages ? 0 : plan.store.buffers;
  }
  solution.deferred_stores = plan.store.deferred;
  return solution;
}

}  // namespace heddle::nvidia
