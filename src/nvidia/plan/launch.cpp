#include "nvidia/plan/launch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "nvidia/plan/routes.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::nvidia {
namespace {

// Leaves room for an index to pass the end by a tile or a grid.
constexpr std::int64_t kMaxIndex = (std::int64_t{1} << 31) - (1 << 17);

void check_count(double count, const char* what) {
  if (count > kMaxIndex)
    reject_unsupported("{:.0f} {} are more than sm_90a kernels count ({})", count, what, kMaxIndex);
}

std::int64_t count_clusters(const Plan& plan, const Solution& solution, const GpuProperties& device) {
  const std::int64_t resident = device.resident_clusters.at(plan.cluster_blocks());
  if (resident == 0) reject_invalid("this device cannot run clusters of {} blocks", plan.cluster_blocks());
  if (solution.persistent_blocks <= 0) return resident;
  const std::int64_t asked = ceil_div(solution.persistent_blocks, plan.cluster_blocks());
  // Stream-K's clusters wait for each other, so all of them must be resident.
  return plan.reduction == Reduction::stream_k ? std::min(asked, resident) : asked;
}

WorkSplit split_work(const Plan& plan, const Solution& solution, std::int64_t tiles, std::int64_t k_tiles,
                     std::int64_t clusters) {
  if (!plan.is_persistent()) {
    const std::int64_t global_splits =
        std::clamp<std::int64_t>(k_tiles / plan.cluster_splits, 1, std::max(solution.global_split_u, 1));
    // Every block needs at least one k tile. One that lies beyond K loads zeros.
    return {.tiles = tiles,
            .k_tiles = std::max<std::int64_t>(k_tiles, plan.cluster_splits),
            .workers = tiles * global_splits,
            .splits = global_splits * plan.cluster_splits};
  }
  if (plan.reduction == Reduction::stream_k) {
    return split_stream_k(tiles, k_tiles, clusters, solution.stream_k == 1 ? tiles : solution.stream_k_waves,
                          solution.stream_k_parts);
  }
  WorkSplit split = split_data_parallel(tiles, k_tiles, clusters, std::max(solution.global_split_u, 1));
  const std::int64_t items = tiles * split.splits;
  if (solution.persistent_blocks == 0) split.workers = ceil_div(items, ceil_div(items, split.workers));
  return split;
}

// Drawing a ticket takes about 1000 cycles, which the loads in flight hide only if it is for several times
// as much work. The first one takes far longer, since it starts the counter while every SM fills its stages.
TicketPlan tickets_for(const Plan& plan, const WorkSplit& split) {
  constexpr double kRunCycles = 3000;
  constexpr double kOwnCycles = 10000;
  constexpr double kStoredElementsPerCycle = 8;  // when all SMs store
  const double area = plan.tile[kA] * plan.tile[kB];
  const double line_cycles =
      std::max(area * kLineBytes / kProductsPerCycle, (plan.tile[kA] + plan.tile[kB]) * kCyclesPerLoadedLine);
  const std::int64_t lines = split.split_k_ranges().base * plan.depth / plan.line_elements();
  const auto items_in = [&](double cycles) {
    return std::lround(std::ceil(cycles / (lines * line_cycles + area / kStoredElementsPerCycle)));
  };
  return plan_tickets(split, plan.is_grouped() ? 1 : items_in(kOwnCycles), items_in(kRunCycles));
}

// Whether an element gets the same bits in any tile, and at any place along `side` in it. Stream-K splits
// each tile at another K. ClusterSplitU adds each consumer's sums in another block, and so in another order.
bool rounds_alike(const Plan& plan, const WorkSplit& split, Side side) {
  return split.stream_k_tiles == 0 &&
         (side != plan.row_side || plan.consumers == 1 || plan.sum_owners() == 1 || plan.cluster_splits == 2);
}

// How often the regions' tiles recur. At worst each group has one row more than whole pieces hold.
std::int64_t repeats(const Plan& plan, const Shape& shape, std::int64_t listed_ids) {
  if (plan.routing.lists_groups()) return std::min(shape.batch, listed_ids);
  if (!plan.type.cuts_output()) return shape.batch;
  const std::int64_t rows = shape.rows(plan.cut_side());
  const std::int64_t groups = std::min(shape.batch, rows);
  return groups + (rows - groups) / plan.piece_rows();
}

StageLayout lay_out_stages(const Plan& plan, const Solution& solution, const Shape& shape,
                           const Launch& launch) {
  StageLayout layout = {plan.stages, plan.stage_bytes, plan.store.offset, plan.store.buffers};
  if (!plan.fits_stages()) return layout;
  const OperandPlan& narrowed = plan.operands[plan.column_side()];
  if (narrowed.k_major && narrowed.panels == 1) {
    int lines = 0;
    for (const Region& region : launch.regions) {
      lines = std::max(
          {lines, region.columns, narrowed.boxes() * box_lines(plan, shape, region, plan.column_side())});
    }
    layout.bytes = narrowed.offset + lines * kLineBytes;
  }
  const auto stages_in = [&](int room) { return std::min(room / layout.bytes, plan.most_stages); };
  const int all_room = plan.cluster_sum_offset;
  layout.count = stages_in(plan.store.reuses_stages ? all_room : plan.store.offset);
  if (launch.split.tiles <= launch.split.workers) {
    if (stages_in(all_room) > layout.count) layout.count = stages_in(all_room), layout.store_offset = 0;
    return layout;
  }
  constexpr int kFewStages = 4;
  constexpr int kLongTile = 24;  // in k tiles
  const int one_buffer = all_room - plan.consumers * plan.chunk_bytes();
  if (solution.store_buffers == kAuto && layout.count <= kFewStages && stages_in(one_buffer) > layout.count &&
      launch.split.k_tiles >= kLongTile)
    return {stages_in(one_buffer), layout.bytes, one_buffer, 1};
  return layout;
}

void lay_out_workspace(Launch& launch, const Plan& plan, const Shape& shape) {
  Workspace& workspace = launch.workspace;
  const auto take = [&](std::int64_t size) {
    return std::exchange(workspace.bytes, workspace.bytes + round_up(size, 256));
  };
  launch.operands = shape.operands;
  launch.scales = shape.scales;
  for (const Side side : kSides) {
    const OperandPlan& operand = plan.operands[side];
    if (!operand.repacked) continue;
    const auto [length, lines] = extents(shape, side, operand.k_major);
    const std::int64_t leading = round_up(length, operand.line_elements);
    const bool broadcast = shape.operands[side].batch == 0;
    launch.operands[side] = {leading, broadcast ? 0 : leading * lines};
    const std::int64_t batches = broadcast ? 1 : shape.batch;
    const std::int64_t padding = tiled_rows(plan.type, shape, side) - shape.rows(side);
    workspace.repacked[side] = take(leading * (lines * batches + padding) * plan.element_bytes());
    if (!plan.type.operands[side].is_quantised_at_launch()) continue;
    const std::int64_t block_stride = round_up(lines, kTmaAlignment / kScaleBytes);
    const std::int64_t scales = block_stride * (leading / kScaleBlock);
    launch.scales[side] = {1, block_stride, broadcast ? 0 : scales};
    workspace.scales[side] = take(scales * batches * kScaleBytes);
  }
  if (plan.reduction == Reduction::second_kernel) {
    const std::int64_t leading = round_up(tiled_rows(plan.type, shape, kA), 2 * kSumVector);
    launch.partial_sums = {leading, leading * shape.n};
    workspace.partial_sums = take(launch.partial_sums.batch * output_batch(plan.type, shape) *
                                  (launch.split.splits / plan.cluster_splits) * 4);
  } else if (plan.reduction == Reduction::stream_k) {
    const std::int64_t blocks = launch.split.stream_k_workers * plan.cluster_blocks();
    workspace.partial_sums = take(blocks * plan.tile[kA] * plan.tile[kB] * 4);
    workspace.flags = take(blocks * plan.consumers_per_tile() * kGroupWarps * 8);
  }
  // On a stream with fewer SMs, a Stream-K launch hands out whole tiles.
  if (launch.tickets.winning > 0 || plan.reduction == Reduction::stream_k) workspace.counter = take(8);
}

}  // namespace

Launch make_launch(const Plan& plan, const Solution& solution, const Shape& shape,
                   const GpuProperties& device, std::int64_t listed_ids) {
  check_count(std::max({shape.m, shape.n, shape.k, shape.batch}), "rows, columns or batches");
  const std::int64_t clusters = count_clusters(plan, solution, device);
  const int blocks_per_tile = std::max(solution.global_split_u, 1) * plan.cluster_blocks();
  const int least_tile = plan.tile[plan.row_side] * plan.least_columns * plan.cluster_tiles();
  check_count(1.0 * shape.m * shape.n * output_batch(plan.type, shape) / least_tile, "tiles");

  Launch launch{.regions = cut_regions(plan, shape, clusters),
                .mapping = solution.work_group_mapping,
                .listed_ids = listed_ids};
  double tiles = 0;
  for (const Region& region : launch.regions)
    tiles += 1.0 * region.tiles[kA] * region.tiles[kB] * repeats(plan, shape, listed_ids);
  check_count(tiles * blocks_per_tile, "tiles");
  // Each of SumParts needs at least one k tile. One that lies beyond K loads zeros.
  const std::int64_t k_tiles = std::max<std::int64_t>(
      ceil_div(shape.k, plan.depth), (solution.sum_parts - 1) * plan.part_unit_k_tiles() + (shape.k > 0));
  launch.split = split_work(plan, solution, static_cast<std::int64_t>(tiles), k_tiles, clusters);
  check_count(1.0 * launch.split.stream_k_tiles * launch.split.k_tiles, "Stream-K k tiles");
  if (plan.has_work_queue() && plan.is_persistent()) launch.tickets = tickets_for(plan, launch.split);
  launch.stages = lay_out_stages(plan, solution, shape, launch);
  launch.blocks = launch.split.workers * plan.cluster_blocks();
  for (const Side side : kSides)
    launch.overlaps_edge[side] = plan.operands[side].k_major && !plan.type.operands[side].is_packed() &&
                                 !plan.type.cuts_rows(side) && rounds_alike(plan, launch.split, side);
  lay_out_workspace(launch, plan, shape);
  return launch;
}

bool is_one_wave_of_shared_reads(const Plan& plan, const Launch& launch) {
  const PerSide<std::int64_t>& tiles = launch.regions[0].tiles;
  return plan.cluster_tiles() == 1 && !plan.splits_k() && !plan.is_grouped() &&
         launch.split.tiles <= launch.split.workers && std::min(tiles[kA], tiles[kB]) > 2;
}

}  // namespace heddle::nvidia
