// Each division costs some twenty instructions ahead of the first load, so a launch branches past those that
// it does not need.
#include "amd/work/placement.h"

#include "amd/ir/variable.h"

namespace heddle::amd {
namespace {

// gfx12 gives a wave its cluster's coordinates, and its workgroup's within the cluster, in these.
constexpr Reg kClusterX = physical(File::trap, 9);
constexpr Reg kClusterYZ = physical(File::trap, 7);
constexpr Reg kWithinCluster = physical(File::trap, 6);

Scalar regrouped(Builder& b, const Arguments& arguments, const Scalar& launched) {
  const Variable workgroup(b, launched);
  const Scalar word = arguments.word(Field::order_word);
  const Scalar given = field_of(word, kChiplets);
  const Scalar chiplets = given & (0 - given);
  when(chiplets > 1, [&] {
    const Scalar count = arguments.word(Field::workgroups);
    const Scalar asked = field_of(word, kChipletGroup);
    const Scalar group = select(asked == 0, count, asked);
    const Scalar shift = 31 - Scalar(b, b.s(isa::s_flbit_i32_b32, chiplets));
    const Scalar place = divide(workgroup, group).remainder;
    const Scalar first = workgroup - place;
    const Scalar share = min(group, count - first) >> shift;
    const Scalar moved = first + (place & (chiplets - 1)) * share + (place >> shift);
    workgroup.set(select(place < (share << shift), moved, workgroup));
  });
  return workgroup;
}

PerSide<Scalar> banded(Builder& b, const Scalar& band, const PerSide<Scalar>& tile,
                       const PerSide<Scalar>& tiles) {
  const PerSide<Variable> result = {Variable(b, tile[kA]), Variable(b, tile[kB])};
  when(band > 1, [&] {
    const Condition across_m = signed_less(band, 0);
    const auto pick = [&](const PerSide<Scalar>& pair, Side side) {
      return select(across_m, pair[side], pair[1 - side]);
    };
    const Scalar height(b, b.s(isa::s_abs_i32, band));
    const Scalar across = pick(tile, kA);
    const Scalar within = divide(across, height).remainder;
    const Scalar first = across - within;
    const Scalar serial = within * pick(tiles, kB) + pick(tile, kB);
    const auto [along, offset] = divide(serial, min(height, pick(tiles, kA) - first));
    const PerSide<Scalar> found = {first + offset, along};
    for (const Side side : kSides) result[side].set(pick(found, side));
  });
  return {result[kA], result[kB]};
}

// The launch's (x, y, z) in clusters; y counts the parts too.
std::array<Scalar, 3> coordinates(Context& context, const Arguments& arguments, const Placement& placement) {
  Builder& b = context.b;
  if (context.target.is_gfx12()) {
    const Scalar both(b, kClusterYZ);
    return {Scalar(b, b.in_scalar(kClusterX)), both & 0xffff, context.plan.type.batched ? both >> 16 : 0};
  }
  const auto [rows, x] = divide(regrouped(b, arguments, {b, context.flat_workgroup}), placement.clusters[kA]);
  if (!context.plan.type.batched) return {x, rows, 0};
  const Scalar height = placement.clusters[kB] * placement.splits;
  const Variable y(b, rows);
  const Variable z(b, 0);
  when(rows >= height, [&] {
    const Division division = divide(rows, height);
    y.set(division.remainder);
    z.set(division.quotient);
  });
  return {x, y, z};
}

}  // namespace

Placement place_workgroup(Context& context, const Arguments& arguments) {
  Builder& b = context.b;
  const Solution& solution = context.plan.solution;
  const Scalar word = arguments.word(Field::split_word);
  Placement placement;
  for (const Side side : kSides) {
    placement.clusters[side] =
        divide_up(arguments.rows(side), context.tile.macro_rows(side) * solution.cluster_dim[side]);
  }
  if (solution.global_split_u != 0) placement.splits = max(field_of(word, kSplitCount), 1);
  const auto [x, y, z] = coordinates(context, arguments, placement);
  placement.cluster = {x, y};
  placement.batch = z;
  if (solution.global_split_u != 0) {
    const Variable column(b, y);
    const Variable part(b, 0, "part of K");
    when(placement.splits != 1, [&] {
      const Condition round_robin = field_of(word, kSplitRoundRobin) != 0;
      const Division division = divide(column, select(round_robin, placement.clusters[kB], placement.splits));
      part.set(select(round_robin, division.quotient, division.remainder));
      column.set(select(round_robin, division.remainder, division.quotient));
    });
    placement.cluster[kB] = column;
    placement.part = part;
  }
  const Scalar band(
      b, b.s(isa::s_bfe_i32, arguments.word(Field::order_word), kBandHeight.first | kBandHeight.count << 16));
  placement.cluster = banded(b, band, placement.cluster, placement.clusters);
  return placement;
}

PerSide<Scalar> tile_of(Context& context, const Placement& placement) {
  PerSide<Scalar> tile = placement.cluster;
  for (const Side side : kSides) {
    const int size = context.plan.solution.cluster_dim[side];
    if (size > 1) tile[side] = tile[side] * size + bit_field({context.b, kWithinCluster}, 4 * side, 4);
  }
  return tile;
}

std::optional<Stagger> stagger_of(Context& context, const Arguments& arguments, const Placement& placement) {
  if (context.plan.solution.stagger_u == 0) return std::nullopt;
  const Scalar word = arguments.word(Field::split_word);
  const Scalar mapping = field_of(word, kStaggerMapping);
  const auto& [m, n] = placement.cluster;
  const std::array<Scalar, 4> seeds = {m, n, placement.batch, n * placement.clusters[kA] + m};
  Scalar seed = 0;
  for (int i = 0; i < std::ssize(seeds); ++i) seed = select(mapping == i, seeds[i], seed);
  return Stagger{seed, field_of(word, kStaggerCount), field_of(word, kStaggerShift)};
}

}  // namespace heddle::amd
