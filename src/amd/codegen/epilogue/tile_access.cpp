#include "amd/codegen/epilogue/tile_access.h"

#include <algorithm>
#include <map>

#include "amd/codegen/epilogue/cut_runs.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kWidestAccessBytes = 16;

Reg shift_and_add(Builder& b, Reg x, int shift, Reg y) { return b.shift_and_add(b.vector(2), x, shift, y); }

Reg wide_product(Builder& b, const Scalar& x, const Scalar& y) {
  const Reg product = b.scalar(2);
  b.emit(isa::s_mul_i32, {product[0], x, y});
  b.emit(isa::s_mul_hi_u32, {product[1], x, y});
  return product;
}

// A lane's address in each column of a batch. Each is computed from the one before, when it is first wanted.
class ColumnAddresses {
 public:
  ColumnAddresses(Builder& builder, const BatchShape& shape, const Scalar& leading, int bytes, Reg first)
      : b_(builder), offsets_(shape.offsets[kB]), leading_(leading), bytes_(bytes), addresses_{first} {}

  const std::vector<Reg>& up_to(int column) {
    for (int next = static_cast<int>(addresses_.size()); next <= column; ++next) {
      const int columns = offsets_[next] - offsets_[next - 1];
      if (!steps_.contains(columns)) steps_[columns] = wide_product(b_, leading_, columns);
      addresses_.push_back(shift_and_add(b_, steps_[columns], ceil_log2(bytes_), addresses_.back()));
    }
    return addresses_;
  }

 private:
  Builder& b_;
  const std::vector<int>& offsets_;
  Scalar leading_;
  int bytes_;
  std::vector<Reg> addresses_;
  std::map<int, Reg> steps_;  // by the columns that they cross
};

}  // namespace

TileBounds::TileBounds(Context& context, const Arguments& arguments, const TilePlace& place,
                       const BatchShape& batch_shape)
    : shape(batch_shape),
      batch(place.batch),
      row_multiple(context.plan.solution.operands[kA].assert_free_multiple),
      b_(context.b),
      output_(context.plan.output) {
  for (const Side side : kSides) {
    corner[side] = place.tile[side] * output_.extent[side];
    left[side] = min(saturating_sub(arguments.rows(side), corner[side]), output_.extent[side]);
  }
  Indices indices(context);
  place_lanes(indices);
}

TileBounds::TileBounds(const TileBounds& tile, Indices& indices, const BatchShape& batch_shape)
    : shape(batch_shape),
      batch(tile.batch),
      corner(tile.corner),
      left(tile.left),
      row_multiple(tile.row_multiple),
      b_(tile.b_),
      output_(tile.output_) {
  place_lanes(indices);
}

// Where all the rows of a lane are one run that M cannot cut, one mask serves for the whole tile.
void TileBounds::place_lanes(Indices& indices) {
  for (const Side side : kSides) lane[side] = b_.in_vector(indices(shape.lane[side]));
  const bool masks_rows_once = shape.count(kA) == shape.width && row_multiple % shape.width == 0 &&
                               (output_.batches.empty() || output_.batches.back().origin[kA] == 0);
  needs_masks_ = left[kB] ^ output_.extent[kB];
  if (!masks_rows_once) needs_masks_ = needs_masks_ | (left[kA] ^ output_.extent[kA]);
  if (masks_rows_once || shape.has_idle_lanes)
    active_lanes_ = b_.into(b_.lane_mask(), isa::v_cmp_gt_u32, left[kA], lane[kA]);
}

void TileBounds::jump_if_outside(const PerSide<Scalar>& origin, Label label) const {
  for (const Side side : kSides) {
    if (!origin[side].is(0)) jump_if(origin[side] >= left[side], label);
  }
}

int TileBounds::width(int bytes) const { return std::min(shape.width, kWidestAccessBytes / bytes); }

Scalar TileBounds::cut_rows(int width) const {
  return row_multiple % width == 0 ? 0 : left[kA] & (width - 1);
}

Reg TileBounds::room(Side side, const PerSide<Scalar>& origin, const Scalar& edge) const {
  return b_.v(isa::v_sub_u32, edge - origin[side], lane[side]);
}

// Rows and columns rise, so a lane that one of them switches off stays off for the later ones. With one run
// in a column, no lane ever has to be switched on again.
void TileBounds::walk(const PerSide<Scalar>& origin, const Walk& how, const std::function<void(int)>& visit,
                      const std::function<void(int)>& enter_column) const {
  PerSide<Reg> rooms;
  if (how.masked) {
    rooms[kA] = room(kA, origin, row_multiple % how.width == 0 ? left[kA] : left[kA] & -how.width);
    rooms[kB] = room(kB, origin, left[kB]);
  }
  const auto keep_inside = [&](Side side, int position) {
    if (how.masked) b_.set_exec(b_.into(kVcc, isa::v_cmp_lt_i32, shape.offsets[side][position], rooms[side]));
  };
  const int rows = shape.count(kA);
  const bool has_one_run = rows == how.width;
  const bool skips_idle = !how.masked && active_lanes_.count > 0;
  if (skips_idle) b_.set_exec(active_lanes_);
  if (has_one_run) keep_inside(kA, 0);
  for (int column = 0; column < shape.count(kB); ++column) {
    if (enter_column) enter_column(column);
    keep_inside(kB, column);
    for (int row = 0; row < rows; row += how.width) {
      if (!has_one_run) keep_inside(kA, row);
      visit(column * rows + row);
    }
    if (how.masked && !has_one_run) b_.set_exec(-1);
  }
  if (skips_idle || (how.masked && has_one_run)) b_.set_exec(-1);
}

void TileBounds::for_each_case(int width, const std::function<void(const Walk&)>& emit_walk) const {
  when(needs_masks_ != 0, [&] { emit_walk({width, true}); }, [&] { emit_walk({width, false}); });
}

TileAccess::TileAccess(Builder& builder, const TileBounds& bounds, const MatrixStart& start,
                       const Scalar& leading, int cache_policy)
    : b_(builder),
      bounds_(bounds),
      pointer_(start.pointer.pair(b_)),
      leading_(leading),
      lane_start_(b_.vector(2)),
      cache_policy_(cache_policy) {
  const Reg columns = b_.vector(2);
  b_.emit(isa::v_mul_lo_u32, {columns[0], bounds.lane[kB], leading});
  b_.emit(isa::v_mul_hi_u32, {columns[1], bounds.lane[kB], leading});
  b_.emit(isa::v_add_u32, {lane_start_[0], bounds.corner[kA], bounds.lane[kA]});
  b_.copy(lane_start_[1], 0);
  b_.shift_and_add(lane_start_, columns, 0, lane_start_);
  const Wide first_column = start.elements + Wide(leading) * bounds.corner[kB];
  b_.shift_and_add(lane_start_, first_column.pair(b_), 0, lane_start_);
}

TileAccess::TileAccess(Builder& builder, const TileBounds& bounds, const Arguments& arguments, Buffer buffer,
                       const Wide& pointer, int cache_policy)
    : TileAccess(builder, bounds, arguments.start(pointer, buffer, bounds.batch),
                 arguments.word(Field::leading_stride, buffer), cache_policy) {}

Reg TileAccess::first_address(const PerSide<Scalar>& origin, const Wide& skip, int bytes) const {
  const Wide column = origin[kB].is(0) ? Wide() : Wide(b_, wide_product(b_, leading_, origin[kB]));
  const Wide in_batch = column + Wide(origin[kA]);
  const Wide start = in_batch + skip;
  const Reg elements = start.low.is(0) ? lane_start_ : shift_and_add(b_, start.pair(b_), 0, lane_start_);
  return shift_and_add(b_, elements, ceil_log2(bytes), pointer_);
}

void TileAccess::walk(const PerSide<Scalar>& origin, const Wide& skip, int bytes, const TileBounds::Walk& how,
                      const Access& access) const {
  const BatchShape& shape = bounds_.shape;
  ColumnAddresses addresses(b_, shape, leading_, bytes, first_address(origin, skip, bytes));
  const auto visit = [&](int element) {
    Instruction& added = access(element, addresses.up_to(element / shape.count(kA)).back());
    added.offset = shape.offsets[kA][element % shape.count(kA)] * bytes;
    added.modifiers.cache_policy = cache_policy_;
  };
  bounds_.walk(origin, how, visit, [&](int column) { addresses.up_to(column); });
}

void TileAccess::store(const PerSide<Scalar>& origin, const Packed& data) const {
  const CutRuns cut(b_, bounds_, origin, data);
  bounds_.for_each_case(data.width, [&](const TileBounds::Walk& how) {
    if (how.masked && cut.can_occur()) return cut.store(all_addresses(origin, {}, data.bytes), cache_policy_);
    walk(origin, {}, data.bytes, how, [&](int element, Reg address) -> Instruction& {
      return b_.emit(isa::global_store(how.width * data.bytes), {address, data.of(element, how.width), kOff});
    });
  });
}

std::vector<Reg> TileAccess::all_addresses(const PerSide<Scalar>& origin, const Wide& skip, int bytes) const {
  return ColumnAddresses(b_, bounds_.shape, leading_, bytes, first_address(origin, skip, bytes))
      .up_to(bounds_.shape.count(kB) - 1);
}

void TileAccess::add_atomically(const PerSide<Scalar>& origin, const Opcode& atomic, Reg values) const {
  const Packed data{values, 4 * values.count / bounds_.shape.size(), 1};
  bounds_.for_each_case(1, [&](const TileBounds::Walk& how) {
    walk(origin, {}, data.bytes, how, [&](int element, Reg address) -> Instruction& {
      return b_.emit(atomic, {address, data.of(element), kOff});
    });
  });
}

BatchLoad TileAccess::reserve(int bytes, Reg into) const {
  Packed data{into, bytes, bounds_.width(bytes)};
  if (into.count == 0) data.registers = b_.vector(bounds_.shape.size() / data.width * data.run_registers());
  return {data, CutRuns(b_, bounds_, {}, data).reserve()};
}

void TileAccess::request(const PerSide<Scalar>& origin, const BatchLoad& load, const Wide& skip) const {
  const Packed& data = load.data;
  const CutRuns cut(b_, bounds_, origin, data);
  bounds_.for_each_case(data.width, [&](const TileBounds::Walk& how) {
    if (how.masked && cut.can_occur())
      return cut.request(all_addresses(origin, skip, data.bytes), load.cut_runs, cache_policy_);
    walk(origin, skip, data.bytes, how, [&](int element, Reg address) -> Instruction& {
      return b_.emit(isa::global_load(how.width * data.bytes), {data.of(element, how.width), address, kOff});
    });
  });
}

Packed TileAccess::receive(const PerSide<Scalar>& origin, const BatchLoad& load) const {
  if (const CutRuns cut(b_, bounds_, origin, load.data); cut.can_occur()) cut.merge(load.cut_runs);
  return load.data;
}

Packed TileAccess::load(const PerSide<Scalar>& origin, int bytes) const {
  const BatchLoad registers = reserve(bytes);
  request(origin, registers);
  return receive(origin, registers);
}

void TileAccess::request(const PerSide<Scalar>& origin, const std::vector<Wide>& skips,
                         const std::vector<Reg>& into) const {
  std::vector<BatchLoad> loads;
  for (std::size_t i = 0; i < into.size(); ++i) {
    loads.push_back(reserve(4 * into[i].count / bounds_.shape.size(), into[i]));
    request(origin, loads.back(), skips[i]);
  }
  for (const BatchLoad& each : loads) receive(origin, each);
}

}  // namespace heddle::amd
