#include "amd/epilogue/tile_access.h"

#include <algorithm>
#include <map>

#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kWidestAccessBytes = 16;
constexpr int kSingleLoadsInFlight = 16;

}  // namespace

TileBounds::TileBounds(Context& context, BatchShape batch_shape, PerSide<int> extent,
                       const PerSide<Scalar>& first, const PerSide<Scalar>& size, int row_multiple)
    : shape(std::move(batch_shape)), corner(first) {
  Indices indices(context);
  for (const Side side : kSides) {
    left[side] = min(saturating_sub(size[side], first[side]), extent[side]);
    lane[side] = context.b.in_vector(indices(shape.lane[side]));
  }
  cut = (left[kA] ^ extent[kA]) | (left[kB] ^ extent[kB]);
  if (row_multiple % shape.width != 0) ragged = left[kA] & (shape.width - 1);
}

void TileBounds::jump_if_outside(const PerSide<Scalar>& origin, Label label) const {
  for (const Side side : kSides) jump_if(origin[side] >= left[side], label);
}

TileAccess::TileAccess(Context& context, const TileBounds& bounds, const Wide& pointer, const Wide& start,
                       const Scalar& leading, int cache_policy)
    : b_(context.b),
      bounds_(bounds),
      pointer_(pointer.pair(b_)),
      leading_(leading),
      lane_start_(b_.vector(2)),
      cache_policy_(cache_policy) {
  const Reg columns = b_.vector(2);
  b_.emit(isa::v_mul_lo_u32, {columns[0], bounds.lane[kB], leading});
  b_.emit(isa::v_mul_hi_u32, {columns[1], bounds.lane[kB], leading});
  b_.emit(isa::v_add_u32, {lane_start_[0], bounds.corner[kA], bounds.lane[kA]});
  b_.copy(lane_start_[1], 0);
  b_.emit(isa::v_lshl_add_u64, {lane_start_, columns, 0, lane_start_});
  const Wide first_column = start + Wide(leading) * bounds.corner[kB];
  b_.emit(isa::v_lshl_add_u64, {lane_start_, first_column.pair(b_), 0, lane_start_});
}

int TileAccess::width(int bytes) const { return std::min(bounds_.shape.width, kWidestAccessBytes / bytes); }

// The rows rise, so a lane that one of them switches off stays off for the rest of the column.
void TileAccess::walk(const PerSide<Scalar>& origin, const Walk& how,
                      const std::function<Instruction&(int, Reg)>& access) const {
  const BatchShape& shape = bounds_.shape;
  const int rows = shape.count(kA);
  const int shift = ceil_log2(how.bytes);
  const auto column_of = [&](int element) { return shape.offsets[kB][element / rows]; };
  const Wide start = Wide(leading_) * (origin[kB] + column_of(how.first)) + Wide(origin[kA]);
  Reg address = lane_start_;
  if (!start.low.is(0)) address = b_.into(b_.vector(2), isa::v_lshl_add_u64, start.pair(b_), 0, address);
  address = b_.into(b_.vector(2), isa::v_lshl_add_u64, address, shift, pointer_);

  PerSide<Reg> room;
  for (const Side side : kSides) {
    if (how.masked) room[side] = b_.v(isa::v_sub_u32, bounds_.left[side] - origin[side], bounds_.lane[side]);
  }
  const auto keep_inside = [&](Side side, int offset) {
    if (how.masked) b_.set_exec(b_.into(kVcc, isa::v_cmp_lt_i32, offset, room[side]));
  };
  std::map<int, Reg> steps;
  for (int element = how.first; element < how.end;) {
    if (element != how.first) {
      const int columns = column_of(element) - column_of(element - 1);
      if (!steps.contains(columns)) steps[columns] = (Wide(leading_) * columns).pair(b_);
      address = b_.into(b_.vector(2), isa::v_lshl_add_u64, steps[columns], shift, address);
    }
    keep_inside(kB, column_of(element));
    do {
      const int row = shape.offsets[kA][element % rows];
      keep_inside(kA, row);
      Instruction& added = access(element, address);
      added.offset = row * how.bytes;
      added.modifiers.cache_policy = cache_policy_;
      element += how.width;
    } while (element < how.end && element % rows != 0);
    if (how.masked) b_.set_exec(-1);
  }
}

void TileAccess::store(const PerSide<Scalar>& origin, const Packed& data) const {
  const auto in_runs_of = [&](int count, bool masked) {
    walk(origin, {data.bytes, count, masked, 0, bounds_.shape.size()},
         [&](int element, Reg address) -> Instruction& {
           Reg source = data.of(element, count);
           if (data.byte(element) != 0) source = b_.v(isa::v_lshrrev_b32, 8 * data.byte(element), source);
           return b_.emit(isa::global_store(count * data.bytes), {address, source, kOff});
         });
  };
  const auto at_edge = [&] {
    if (bounds_.ragged.is(0) || data.width == 1) return in_runs_of(data.width, true);
    when(bounds_.ragged == 0, [&] { in_runs_of(data.width, true); }, [&] { in_runs_of(1, true); });
  };
  when(bounds_.cut != 0, at_edge, [&] { in_runs_of(data.width, false); });
}

void TileAccess::load(const PerSide<Scalar>& origin, int bytes,
                      const std::function<void(int, int, const Packed&)>& use) const {
  const int size = bounds_.shape.size();
  const auto in_runs_of = [&](int count, int at_once) {
    for (int first = 0; first < size; first += at_once) {
      const int end = std::min(size, first + at_once);
      Packed data{{}, bytes, count};
      data.registers = b_.vector((end - first) / count * data.run_registers());
      walk(origin, {bytes, count, true, first, end}, [&](int element, Reg address) -> Instruction& {
        return b_.emit(isa::global_load(count * bytes), {data.of(element - first, count), address, kOff});
      });
      use(first, end - first, data);
    }
  };
  if (bounds_.ragged.is(0) || width(bytes) == 1) return in_runs_of(width(bytes), size);
  when(
      bounds_.ragged == 0, [&] { in_runs_of(width(bytes), size); },
      [&] { in_runs_of(1, kSingleLoadsInFlight * 4 / std::max(bytes, 4)); });
}

}  // namespace heddle::amd
