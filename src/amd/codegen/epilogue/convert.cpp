// Emits conversions between the epilogue's working type and the types in memory.
#include <algorithm>
#include <utility>

#include "amd/codegen/epilogue/arithmetic.h"
#include "amd/codegen/lower/narrow_types.h"

namespace heddle::amd {
namespace {

// Converts between i32 and a float. An f64 holds a whole number here, so it needs no rounding.
Reg cast(Builder& b, Reg to, bool to_integer, Reg from) {
  if (!to_integer) return b.into(to, to.count == 2 ? isa::v_cvt_f64_i32 : isa::v_cvt_f32_i32, from);
  if (from.count == 2) return b.into(to, isa::v_cvt_i32_f64, from);
  return b.into(to, isa::v_cvt_i32_f32, b.v(isa::v_rndne_f32, from));
}

}  // namespace

Reg widen(const Arithmetic& to, DataType stored, const Packed& data, int element) {
  const Reg wide = extend(to.b, stored, data.of(element), data.byte(element));
  return is_integer(stored) == is_integer(to.type) ? wide : cast(to.b, to.fresh(), is_integer(to.type), wide);
}

// Each conversion ends in the instruction that writes its result, which is pointed at the pair.
Reg widen_together(const Arithmetic& to, DataType stored, const Packed& data, int first) {
  if (to.together() == 1) return widen(to, stored, data, first);
  if (stored == to.type) return data.of(first).slice(0, 2);
  const Reg pair = to.fresh();
  for (int i = 0; i < 2; ++i) {
    widen({to.b, to.type}, stored, data, first + i);
    to.b.last().operand[0] = pair[i];
  }
  return pair;
}

Reg widen(const Arithmetic& to, DataType stored, Reg code) {
  return widen(to, stored, {code, bits(stored) / 8, 1}, 0);
}

Reg widen_sums(const Arithmetic& to, DataType summed, Reg sums) {
  if (summed == to.type) return sums;
  const Reg values = to.words == 1 ? sums : to.fresh(sums.count);
  for (int i = 0; i < sums.count; ++i) cast(to.b, to.element(values, i), false, sums[i]);
  return values;
}

Packed narrow(const Arithmetic& from, DataType stored, Reg values, int width,
              const std::function<void(const Packed&, int)>& use, Reg noise) {
  const int count = from.count(values);
  if (is_integer(stored) != is_integer(from.type)) {
    const Reg wide = std::exchange(values, from.words == 1 ? values : from.b.vector(count));
    for (int i = 0; i < values.count; ++i) cast(from.b, values[i], is_integer(stored), from.element(wide, i));
  }
  const Packed packed{values, bits(stored) / 8, width};
  with_constants(from.b, [&](Constants& constants) {
    std::vector<Reg> word(std::min(width, 4 / packed.bytes));
    for (int first = 0; first < count; first += width) {
      for (int next = first; packed.bytes < 4 && next < first + width;) {
        const Reg to = packed.of(next);
        for (Reg& value : word) value = values[next++];
        narrow_into(from.b, constants, stored, word, to, noise);
      }
      if (use) use(packed, first);
    }
  });
  return packed;
}

}  // namespace heddle::amd
