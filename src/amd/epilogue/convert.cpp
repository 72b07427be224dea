#include "amd/epilogue/convert.h"

#include <algorithm>

#include "amd/lower/narrow_types.h"

namespace heddle::amd {
namespace {

Reg cast(Builder& b, Reg to, bool to_integer, Reg from) {
  return to_integer ? b.into(to, isa::v_cvt_i32_f32, b.v(isa::v_rndne_f32, from))
                    : b.into(to, isa::v_cvt_f32_i32, from);
}

}  // namespace

Reg widen(const Arithmetic& to, DataType stored, const Packed& data, int element) {
  const Reg wide = extend(to.b, stored, data.of(element), data.byte(element));
  return is_integer(stored) == is_integer(to.type) ? wide : cast(to.b, to.fresh(), is_integer(to.type), wide);
}

Reg widen(const Arithmetic& to, DataType stored, Reg code) {
  return widen(to, stored, {code, bits(stored) / 8, 1}, 0);
}

Packed narrow(const Arithmetic& from, DataType stored, Reg values, int width) {
  for (int i = 0; is_integer(stored) != is_integer(from.type) && i < values.count; ++i) {
    cast(from.b, values[i], is_integer(stored), values[i]);
  }
  const Packed packed{values, bits(stored) / 8, width};
  if (packed.bytes >= 4) return packed;
  with_constants(from.b, [&](Constants& constants) {
    std::vector<Reg> word(std::min(width, 4 / packed.bytes));
    for (int next = 0; next < values.count;) {
      const Reg to = packed.of(next);
      for (Reg& value : word) value = values[next++];
      narrow_into(from.b, constants, stored, word, to);
    }
  });
  return packed;
}

}  // namespace heddle::amd
