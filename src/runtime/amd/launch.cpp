#include "runtime/amd/launch.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "problem/number.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::runtime {
namespace {

std::uint32_t placed(BitField field, int value) {
  return (static_cast<std::uint32_t>(value) & ((1U << field.count) - 1)) << field.first;
}

std::uint32_t split_word(const WorkSplit& split) {
  return placed(kSplitCount, split.splits) | placed(kSplitRoundRobin, split.round_robin) |
         placed(kSplitCoalesced, split.coalesced) | placed(kStaggerCount, split.stagger_count) |
         placed(kStaggerShift, split.stagger_shift) | placed(kStaggerMapping, split.stagger_mapping);
}

std::uint32_t order_word(const WorkSplit& split) {
  return placed(kBandHeight, split.band) | placed(kChiplets, split.chiplets) |
         placed(kChipletGroup, split.chiplet_group);
}

std::pair<Address, Strides> tensor(const Call& call, Buffer buffer) {
  switch (buffer) {
    case Buffer::d: return {call.d, call.shape.d};
    case Buffer::c: return {call.c, call.shape.c};
    case Buffer::a: return {call.operands[kA], call.shape.operands[kA]};
    case Buffer::b: return {call.operands[kB], call.shape.operands[kB]};
    case Buffer::block_scale_a: return {call.block_scales[kA], call.block_scale_strides[kA]};
    case Buffer::block_scale_b: return {call.block_scales[kB], call.block_scale_strides[kB]};
  }
  throw InternalError("a buffer has no address");
}

// A 16-bit scalar fills both halves of its word.
std::uint64_t scalar(DataType type, double value) {
  return encode(type, value) * (bits(type) == 16 ? 0x10001 : 1);
}

std::uint64_t value_of(const Argument& argument, const AmdPlan& plan, const Call& call,
                       const WorkSplit& split) {
  const EpilogueArguments& epilogue = call.arguments;
  switch (argument.field) {
    case Field::gemm_count: return 1;
    case Field::split_word: return split_word(split);
    case Field::order_word: return order_word(split);
    case Field::workgroups: {
      const Grid grid = launch_grid(plan, call.shape, split.splits);
      return grid[0] * grid[1] * grid[2];
    }
    case Field::m: return call.shape.m;
    case Field::n: return call.shape.n;
    case Field::batch: return call.shape.batch;
    case Field::k: return call.shape.k;
    case Field::pointer: return tensor(call, argument.buffer).first;
    case Field::leading_stride: return tensor(call, argument.buffer).second.leading;
    case Field::batch_stride: return tensor(call, argument.buffer).second.batch;
    case Field::alpha: return scalar(plan.type.compute, epilogue.alpha);
    case Field::beta: return scalar(plan.type.compute, epilogue.beta);
    case Field::scale_a: return call.epilogue_input(EpilogueInput::scale_a);
    case Field::scale_b: return call.epilogue_input(EpilogueInput::scale_b);
    case Field::scale_c: return call.epilogue_input(EpilogueInput::scale_c);
    case Field::scale_d: return call.epilogue_input(EpilogueInput::scale_d);
    case Field::alpha_vector: return call.epilogue_input(EpilogueInput::alpha_vector);
    case Field::bias: return call.epilogue_input(EpilogueInput::bias);
    case Field::bias_type: return tensile_number(epilogue.bias_type);
    case Field::bias_stride: return 0;  // one bias serves every batch
    case Field::factor_axis: return epilogue.axis == VectorAxis::n ? 1 : 0;
    case Field::activation_alpha: return scalar(plan.type.compute, epilogue.activation_arguments[0]);
    case Field::activation_beta: return scalar(plan.type.compute, epilogue.activation_arguments[1]);
    case Field::activation: return static_cast<std::uint64_t>(epilogue.activation);
  }
  throw InternalError("the argument {} has no value", argument.name);
}

// The hardware deals workgroups to the chiplets in turn. Within each group, this gives every chiplet a
// contiguous range instead. What is left over after a whole round keeps its number.
std::int64_t regrouped(const WorkSplit& split, std::int64_t workgroup, std::int64_t count) {
  if (split.chiplets <= 1) return workgroup;
  const std::int64_t group = split.chiplet_group > 0 ? split.chiplet_group : count;
  const std::int64_t first = workgroup / group * group;
  const std::int64_t share = std::min(group, count - first) / split.chiplets;
  const std::int64_t place = workgroup - first;
  return place >= share * split.chiplets ? workgroup
                                         : first + place % split.chiplets * share + place / split.chiplets;
}

// Walks bands of `band` tiles along N (along M if it is negative), across the band first.
PerSide<std::int64_t> banded(PerSide<std::int64_t> tile, const PerSide<std::int64_t>& tiles, int band) {
  if (band == 0 || band == 1) return tile;
  const Side across = band > 0 ? kB : kA;
  const Side along = band > 0 ? kA : kB;
  const std::int64_t first = tile[across] / std::abs(band) * std::abs(band);
  const std::int64_t width = std::min<std::int64_t>(std::abs(band), tiles[across] - first);
  const std::int64_t serial = (tile[across] - first) * tiles[along] + tile[along];
  tile[along] = serial / width;
  tile[across] = first + serial % width;
  return tile;
}

}  // namespace

WorkSplit work_split(const AmdPlan& plan, const Settings& settings) {
  const Solution solution = make_solution(plan.target->arch, settings, plan.solution);
  const int trip_bytes = plan.trip_depth * bits(plan.type.operands[kA].stored) / 8;
  const int chiplets = std::max(solution.work_group_mapping_xcc, 1);
  const int group = solution.work_group_mapping_xcc_group;
  return {.splits = std::max(solution.global_split_u, 1),
          .round_robin = solution.global_split_u_round_robin,
          .coalesced = solution.global_split_u_coalesced,
          .stagger_count = solution.stagger_u,
          .stagger_shift = ceil_log2(ceil_div(std::max(solution.stagger_u_stride, 0), trip_bytes)),
          .stagger_mapping = solution.stagger_u_mapping,
          .band = solution.work_group_mapping,
          .chiplets = chiplets & -chiplets & ((1 << kChiplets.count) - 1),  // kernels take its lowest bit
          .chiplet_group = group == kAuto ? plan.target->compute_units : group};
}

std::string pack_arguments(const AmdPlan& plan, const Call& call, const WorkSplit& split) {
  std::string bytes(plan.argument_bytes(), '\0');
  for (const Argument& argument : plan.arguments) {
    const std::uint64_t value = value_of(argument, plan, call, split);
    std::memcpy(&bytes[argument.offset], &value, argument.bytes);
  }
  return bytes;
}

Assignment assignment(const AmdPlan& plan, const Shape& shape, const WorkSplit& split,
                      std::int64_t workgroup) {
  // Whole clusters are split and banded; a workgroup keeps its place within its cluster.
  const auto [cluster_m, cluster_n] = plan.solution.cluster_dim;
  const PerSide<std::int64_t> clusters = {ceil_div(shape.m, plan.tile.macro_rows(kA) * cluster_m),
                                          ceil_div(shape.n, plan.tile.macro_rows(kB) * cluster_n)};
  const std::int64_t width = clusters[kA] * cluster_m;
  const std::int64_t height = clusters[kB] * cluster_n * split.splits;
  if (!plan.target->is_gfx12()) workgroup = regrouped(split, workgroup, width * height * shape.batch);
  const std::int64_t x = workgroup % width;
  const std::int64_t y = workgroup / width % height;
  const std::int64_t row = y / cluster_n;
  const std::int64_t part = split.round_robin ? row / clusters[kB] : row % split.splits;
  const auto cluster = banded({x / cluster_m, split.round_robin ? row % clusters[kB] : row / split.splits},
                              clusters, split.band);
  return {{cluster[kA] * cluster_m + x % cluster_m, cluster[kB] * cluster_n + y % cluster_n},
          workgroup / (width * height),
          static_cast<int>(part)};
}

}  // namespace heddle::runtime
