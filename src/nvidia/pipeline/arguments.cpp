#include "nvidia/pipeline/arguments.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "nvidia/pipeline/helper_kernels.h"
#include "nvidia/plan/formats.h"
#include "nvidia/plan/routes.h"
#include "support/error.h"

namespace heddle::nvidia {
namespace {

std::uint32_t word(std::int64_t value) { return static_cast<std::uint32_t>(value); }

PartitionArgument ranges(const EvenPartition& even) { return {word(even.base), word(even.remainder)}; }

MatrixArgument matrix(const Strides& strides, DataType type) {
  return {0, strides.leading * bytes(type), strides.batch * bytes(type)};
}

ScaleArgument scale_matrix(const ScaleStrides& strides) {
  return {0, strides.row * kScaleBytes, strides.block * kScaleBytes, strides.batch * kScaleBytes};
}

OrderArguments order_arguments(const TileOrder& order) {
  return {.tiles = {word(order.tiles[kA]), word(order.tiles[kB])},
          .across_m = order.across == kA,
          .whole_bands = word(order.tiles[order.across] / order.band),
          .per_batch = make_divisor(order.per_batch()),
          .per_band = make_divisor(order.band * order.tiles[order.along()]),
          .band = make_divisor(order.band),
          .last_band = make_divisor(order.last_band())};
}

// A region that is not needed starts after the last tile.
std::array<RegionArguments, kMaxRegions> region_arguments(const Plan& plan, const Launch& launch,
                                                          const Shape& shape) {
  std::array<RegionArguments, kMaxRegions> all = {};
  std::int64_t tiles = 0;
  std::int64_t strips = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].first_tile = word(tiles);
    if (i >= launch.regions.size()) continue;
    const Region& region = launch.regions[i];
    const TileOrder order = make_tile_order(region.tiles, launch.mapping);
    all[i] = {order_arguments(order),
              word(tiles),
              word(strips),
              word(region.columns),
              word(box_lines(plan, shape, region, plan.column_side())),
              word(loaded_bytes(plan, shape, region))};
    tiles += order.per_batch() * shape.batch;
    strips += region.tiles[plan.row_side];
  }
  return all;
}

EvenPartition split_k_ranges(const Plan& plan, const WorkSplit& split, int sum_parts) {
  if (!plan.has_fixed_parts) return split.split_k_ranges();
  const std::int64_t units = ceil_div(split.k_tiles, plan.part_unit_k_tiles());
  return {units / sum_parts, units % sum_parts};
}

SplitArguments split_arguments(const Plan& plan, const WorkSplit& split, int sum_parts) {
  return {.clusters = word(split.workers),
          .data_parallel_items = word(split.data_parallel_tiles() * split.splits),
          .data_parallel_tiles = word(split.data_parallel_tiles()),
          .global_splits = split.k_tiles == 0 ? 0 : word(split.splits / plan.cluster_splits),
          .stream_k_clusters = word(split.stream_k_workers),
          .tiles = make_divisor(split.tiles),
          .k_tiles = make_divisor(std::max<std::int64_t>(split.k_tiles, 1)),
          .sum_parts = word(sum_parts),
          .split_k_ranges = ranges(split_k_ranges(plan, split, sum_parts)),
          .stream_k_ranges = ranges(split.stream_k_ranges())};
}

TicketArguments ticket_arguments(const Launch& launch) {
  const auto [own, run, winning] = launch.tickets;
  return {.clusters = make_divisor(launch.split.workers),
          .first_item = winning > 0 ? word(own * launch.split.workers) : INT32_MAX,
          .run = word(run),
          .winning = word(winning)};
}

PatchArguments patches(std::array<std::int64_t, 2> extents, std::int64_t batch, PatchSize size) {
  const std::int64_t per_row = ceil_div(extents[0], size.elements);
  const std::int64_t per_batch = per_row * ceil_div(extents[1], size.lines);
  if (per_batch > kMaxSize / 2 / batch) reject_unsupported("a matrix is too large for one grid of sm_90a");
  return {make_divisor(per_row), make_divisor(per_batch), word(per_batch * batch)};
}

// Spreads a tile's deferred chunks over the next tile's main loop, so that they do not delay its loads.
std::uint32_t deferred_store_mask(const Plan& plan, const WorkSplit& split) {
  constexpr std::int64_t kLongestInterval = 4;
  const std::int64_t interval = split.k_tiles / (plan.store.deferred + 1);
  return std::bit_floor(word(std::clamp<std::int64_t>(interval, 1, kLongestInterval))) - 1;
}

std::uint64_t cache_policy(int non_temporal) {
  return non_temporal != 0 ? kEvictFirstPolicy : kEvictNormalPolicy;
}

// The tiles that read the same rows at the same time take turns, in a group whose size is a power of two.
PerSide<std::uint32_t> look_ahead_masks(const Launch& launch) {
  const TileOrder order = make_tile_order(launch.regions[0].tiles, launch.mapping);
  const PerSide<double> readers = order.readers(static_cast<double>(launch.split.workers));
  return {std::bit_floor(static_cast<std::uint32_t>(readers[kA])) - 1,
          std::bit_floor(static_cast<std::uint32_t>(readers[kB])) - 1};
}

// Clusters finish closer together if the last items are short. Half a tile is faster only if it is wide
// enough to keep the tensor cores busy.
std::int64_t halved_items(const Plan& plan, const Launch& launch, const Shape& shape) {
  constexpr int kLeastColumns = 128;
  const bool pays = plan.fits_tiles() && plan.columns() > kLeastColumns && launch.tickets.winning > 0 &&
                    shape.rows(plan.cut_side()) >= kLeastColumns * shape.batch;
  return pays ? launch.split.workers / 4 : 0;
}

GroupArguments group_arguments(const Plan& plan, const Launch& launch, const Shape& shape) {
  const Region& region = launch.regions[0];
  const Side cut = plan.cut_side();
  const bool cuts_k = !plan.type.cuts_output();
  return {.count = word(shape.batch),
          .size = word(cuts_k ? shape.k : shape.rows(cut)),
          .stretch = word(ceil_div(shape.batch, kWarpThreads)),
          .per_piece =
              make_divisor(region.tiles[kA] * region.tiles[kB] * launch.split.splits / plan.cluster_splits),
          .band = word(std::max(std::abs(launch.mapping), 1)),
          .across_pieces = make_tile_order(region.tiles, launch.mapping).across == cut,
          .halved = word(halved_items(plan, launch, shape)),
          .box_bytes = cuts_k ? 0
                              : word(box_lines(plan, loaded_shape(plan, shape), region, cut) *
                                     plan.operands[cut].panels * kLineBytes),
          .stored_lines = word(stored_lines(plan, shape)),
          .listed_ids = word(launch.listed_ids),
          .listed_rows = make_divisor(std::max<std::int64_t>(shape.n / shape.batch, 1)),
          .gathered_stride = word(shape.operands[kB].leading * plan.element_bytes())};
}

}  // namespace

Arguments make_arguments(const Plan& plan, const Solution& solution, const Shape& shape,
                         const Launch& launch) {
  Arguments arguments{
      .rows = {word(shape.m), word(shape.n)},
      .k = word(shape.k),
      .regions = region_arguments(plan, launch, loaded_shape(plan, shape)),
      .split = split_arguments(plan, launch.split, solution.sum_parts),
      .stages = word(launch.stages.count),
      .stage_bytes = word(launch.stages.bytes),
      .store_offset = word(launch.stages.store_offset),
      .store_buffers = word(launch.stages.store_buffers),
      .prefetch_steps = solution.dependent_launch ? word(solution.prefetch_steps) : 0,
      .look_ahead = word(solution.look_ahead),
      .look_ahead_mask = look_ahead_masks(launch),
      .first_loads =
          word(solution.first_loads == kAuto ? launch.stages.count
                                             : std::clamp(solution.first_loads, 1, launch.stages.count)),
      .deferred_store_mask = deferred_store_mask(plan, launch.split),
      .load_policies = {cache_policy(solution.non_temporal[kA]), cache_policy(solution.non_temporal[kB])},
      .store_policy = cache_policy(solution.non_temporal_d),
      .block_scales = {scale_matrix(launch.scales[kA]), scale_matrix(launch.scales[kB])},
      .c = matrix(shape.c, plan.type.output),
      .d = matrix(shape.d, plan.type.output),
      .d_scales = scale_matrix(shape.d_scales),
      .partial_sums = matrix(launch.partial_sums, DataType::f32),
      .tickets = ticket_arguments(launch)};
  for (const Side side : kSides) {
    const bool broadcast = shape.operands[side].batch == 0;
    arguments.is_batched[side] = !broadcast;
    const int unit = tile_start_unit(plan, side);
    arguments.tile_limit[side] =
        launch.overlaps_edge[side] ? word(round_up(shape.rows(side), unit)) : kNoTileLimit;
    if (!plan.operands[side].repacked) continue;
    const OperandType& type = plan.type.operands[side];
    arguments.repack[side] = {matrix(shape.operands[side], type.stored),
                              matrix(launch.operands[side], type.multiplied),
                              patches(extents(shape, side, plan.operands[side].k_major),
                                      broadcast ? 1 : shape.batch, repack_patch(plan, side))};
  }
  if (plan.reduction == Reduction::second_kernel)
    arguments.sum_patches = patches({output_extents(plan.type, shape).length, shape.n},
                                    output_batch(plan.type, shape), sum_patch(plan));
  if (plan.is_grouped()) {
    arguments.groups = group_arguments(plan, launch, shape);
    arguments.regions[0].loaded_bytes -= arguments.groups.box_bytes * plan.operands[plan.cut_side()].boxes();
  }
  return arguments;
}

}  // namespace heddle::nvidia
