#include "amd/codegen/epilogue/cut_runs.h"

#include <algorithm>
#include <array>

#include "amd/codegen/epilogue/arithmetic.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

// Selectors of v_perm_b32 that put the low byte of its first source behind one byte of the second, or two.
constexpr std::array<std::uint32_t, 2> kAppendByte = {0x0c0c0400, 0x0c040100};

Scalar either_half(Builder& b, Reg mask) {
  return Scalar(b, mask[0]) | (mask.count > 1 ? Scalar(b, mask[1]) : 0);
}

}  // namespace

// A column's reserved registers are those of the whole units, and then one for each element left over.
CutRuns::CutRuns(Builder& builder, const TileBounds& bounds, const PerSide<Scalar>& origin,
                 const Packed& data)
    : b_(builder),
      bounds_(bounds),
      origin_(origin),
      data_(data),
      unit_bytes_(std::max(4, data.bytes)),
      unit_elements_(std::min(data.width, unit_bytes_ / data.bytes)),
      own_count_(data.run_registers() - unit_bytes_ / 4 + unit_elements_ - 1) {}

// From each lane's first row to the cut run's.
Reg CutRuns::distance() const { return bounds_.room(kA, origin_, bounds_.left[kA] & -data_.width); }

Reg CutRuns::run(int column, int row) const {
  return data_.of(column * bounds_.shape.count(kA) + row, data_.width);
}

// An access of several dwords starts at an even register.
Reg CutRuns::own_registers(Reg reserved, int column) const {
  return reserved.slice(column * (reserved.count / bounds_.shape.count(kB)), own_count_);
}

Reg CutRuns::reserve() const {
  if (!can_occur()) return {};
  return b_.vector(bounds_.shape.count(kB) * (own_count_ == 1 ? 1 : round_up(own_count_, 2)));
}

// Emits a case for each number of whole units that `rows`, which is not 0, can hold.
void CutRuns::for_each_length(const Scalar& rows, const std::function<void(int)>& emit_case) const {
  const int least = unit_elements_ == 1 ? 1 : 0;
  dispatch((rows >> ceil_log2(unit_elements_)) - least, data_.width / unit_elements_ - least,
           [&](int which) { emit_case(least + which); });
}

// Takes each column's run at `row` as its source, in the lanes of VCC. The first run serves all lanes.
void CutRuns::pick(int row, std::vector<Reg>& sources) const {
  const int used = ceil_div((data_.width - 1) * data_.bytes, 4);
  for (int column = 0; column < std::ssize(sources); ++column) {
    const Reg before = sources[column];
    if (row == 0) sources[column] = run(column, 0);
    if (row == data_.width) sources[column] = b_.vector(used);
    for (int i = 0; row > 0 && i < used; ++i)
      b_.emit(isa::v_cndmask_b32, {sources[column][i], before[i], run(column, row)[i], kVcc});
  }
}

// A lane moves its first column again in place of each that lies beyond the matrix, so that no access needs a
// mask of its own. Returns the lanes that have a first column, and leaves those on.
Reg CutRuns::repeat_first_column(const std::vector<Reg>& addresses, bool stores) const {
  const BatchShape& shape = bounds_.shape;
  const std::vector<int>& offsets = shape.offsets[kB];
  const Reg inside = bounds_.room(kB, origin_, bounds_.left[kB]);
  const Reg lanes = b_.into(b_.lane_mask(), isa::v_cmp_lt_i32, 0, inside);
  b_.set_exec(lanes);
  if (offsets.size() == 1) return lanes;
  const Reg short_lanes = b_.into(b_.lane_mask(), isa::v_cmp_gt_u32, offsets.back() + 1, inside);
  when(either_half(b_, short_lanes) != 0, [&] {
    for (int column = shape.count(kB) - 1; column > 0; --column) {
      b_.set_exec(b_.into(kVcc, isa::v_cmp_gt_u32, offsets[column] + 1, inside));
      copy_registers(b_, addresses[column], addresses[0]);
      for (int row = 0; stores && row < shape.count(kA); row += data_.width)
        copy_registers(b_, run(column, row), run(0, row));
    }
    b_.set_exec(lanes);
  });
  return lanes;
}

// Returns the lanes that hold a cut run, among those that are on, and fills `sources` with those runs.
Reg CutRuns::find_holders(Reg ahead, std::vector<Reg>& sources) const {
  const BatchShape& shape = bounds_.shape;
  pick(0, sources);
  Operand nearest = 0;
  for (int row = data_.width; row < shape.count(kA); row += data_.width) {
    b_.emit(isa::v_cmp_eq_u32, {kVcc, shape.offsets[kA][row], ahead});
    nearest = b_.v(isa::v_cndmask_b32, nearest, ahead, kVcc);
    pick(row, sources);
  }
  return b_.into(b_.lane_mask(), isa::v_cmp_eq_u32, nearest, ahead);
}

// A load has `reserved` registers, and a store none.
void CutRuns::transfer(const std::vector<Reg>& addresses, int cache_policy, Reg reserved) const {
  const BatchShape& shape = bounds_.shape;
  const bool stores = reserved.count == 0;
  const auto in_every_column = [&](int offset, int bytes, const std::function<Reg(int column)>& registers) {
    for (int column = 0; column < shape.count(kB); ++column) {
      const Reg data = registers(column);
      Instruction& added = stores ? b_.emit(isa::global_store(bytes), {addresses[column], data, kOff})
                                  : b_.emit(isa::global_load(bytes), {data, addresses[column], kOff});
      added.offset = offset;
      added.modifiers.cache_policy = cache_policy;
    }
  };
  const Reg ahead = distance();
  const Reg lanes = repeat_first_column(addresses, stores);
  for (int row = 0; row < shape.count(kA); row += data_.width) {
    b_.set_exec(b_.into(kVcc, isa::v_cmp_lt_i32, shape.offsets[kA][row], ahead));
    in_every_column(shape.offsets[kA][row] * data_.bytes, data_.width * data_.bytes,
                    [&](int column) { return run(column, row); });
  }

  const Label done = b_.label();
  const Scalar rows = bounds_.cut_rows(data_.width);
  jump_if(rows == 0, done);
  b_.set_exec(lanes);
  std::vector<Reg> sources(stores ? addresses.size() : 0);
  const Reg holders = find_holders(ahead, sources);
  jump_if(either_half(b_, holders) == 0, done);
  b_.set_exec(holders);
  if (shape.count(kA) > data_.width) {
    const Reg step = b_.vector(2);
    b_.copy(step[0], ahead);
    b_.copy(step[1], 0);
    for (const Reg& address : addresses) b_.shift_and_add(address, step, ceil_log2(data_.bytes), address);
  }
  const Scalar singles = rows & (unit_elements_ - 1);
  for_each_length(rows, [&](int units) {
    const int whole = units * unit_bytes_;
    if (whole > 0) {
      in_every_column(0, whole, [&](int column) {
        return (stores ? sources[column] : own_registers(reserved, column)).slice(0, whole / 4);
      });
    }
    for (int single = 0; single + 1 < unit_elements_; ++single) {
      if (units + single > 0) jump_if(singles == single, done);
      in_every_column(whole + single * data_.bytes, data_.bytes, [&](int column) {
        if (!stores) return own_registers(reserved, column)[data_.run_registers() - 1 + single];
        const Reg word = sources[column][units];
        return single == 0 ? word : b_.v(isa::v_lshrrev_b32, 8 * single * data_.bytes, word);
      });
    }
  });
  b_.place(done);
  b_.set_exec(-1);
}

// The elements left over are joined in one register, which is moved behind the whole units. What follows it
// in the run lies beyond the matrix, and may be anything.
void CutRuns::merge(Reg reserved) const {
  const BatchShape& shape = bounds_.shape;
  const int last = data_.run_registers() - 1;
  const auto for_each_column = [&](const std::function<void(int column, Reg own)>& emitter) {
    for (int column = 0; column < shape.count(kB); ++column) emitter(column, own_registers(reserved, column));
  };
  const Scalar rows = bounds_.cut_rows(data_.width);
  when(rows != 0, [&] {
    for (int single = 1; single + 1 < unit_elements_; ++single) {
      const Reg selector = b_.in_scalar(kAppendByte.at(single - 1));
      for_each_column([&](int, Reg own) {
        b_.emit(isa::v_perm_b32, {own[last], own[last + single], own[last], selector});
      });
    }
    if (unit_elements_ > 1) {
      for_each_length(rows, [&](int units) {
        if (units < last) for_each_column([&](int, Reg own) { b_.copy(own[units], own[last]); });
      });
    }
    const Reg ahead = distance();
    for (int row = 0; row < shape.count(kA); row += data_.width) {
      b_.set_exec(b_.into(kVcc, isa::v_cmp_eq_u32, shape.offsets[kA][row], ahead));
      for_each_column([&](int column, Reg own) {
        copy_registers(b_, run(column, row).slice(0, std::min(own_count_, last + 1)), own);
      });
      b_.set_exec(-1);
    }
  });
}

}  // namespace heddle::amd
