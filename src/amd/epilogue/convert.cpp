#include "amd/epilogue/convert.h"

namespace heddle::amd {
namespace {

// Selectors of v_perm_b32 that join two halves.
constexpr int kLowHalves = 0x05040100;
constexpr int kHighHalves = 0x07060302;

// Without the instruction: adding just under half a unit, and the unit's own bit, rounds to even. That could
// carry a NaN into infinity, so NaNs are replaced.
void round_to_bf16(Builder& b, Reg values) {
  const Reg almost_half = b.in_scalar(0x7fff);
  const Reg nan = b.in_vector(0x7fc00000);
  for (int i = 0; i < values.count; ++i) {
    b.emit(isa::v_cmp_u_f32, {kVcc, values[i], values[i]});
    const Reg rounded = b.v(isa::v_add3_u32, values[i], b.v(isa::v_bfe_u32, values[i], 16, 1), almost_half);
    b.emit(isa::v_cndmask_b32, {values[i], rounded, nan, kVcc});
  }
}

void narrow_to_16_bits(Builder& b, DataType stored, const Packed& packed) {
  const Reg values = packed.registers;
  const bool brain = stored == DataType::bf16;
  const bool in_pairs = b.target().has_bf16_conversion;
  if (!in_pairs && brain) round_to_bf16(b, values);
  for (int i = 0; !in_pairs && !brain && i < values.count; ++i)
    b.emit(isa::v_cvt_f16_f32, {values[i], values[i]});
  const Reg halves = b.in_scalar(brain ? kHighHalves : kLowHalves);
  const int step = packed.width == 1 ? 1 : 2;
  for (int i = 0; i < values.count; i += step) {
    const Reg second = values[i + step - 1];
    if (in_pairs) {
      b.emit(brain ? isa::v_cvt_pk_bf16_f32 : isa::v_cvt_pk_f16_f32, {packed.of(i), values[i], second});
    } else if (brain || step == 2) {
      b.emit(isa::v_perm_b32, {packed.of(i), second, values[i], halves});
    }
  }
}

}  // namespace

Reg widen(Builder& b, DataType stored, const Packed& data, int element) {
  const Reg word = data.of(element);
  const bool high = data.byte(element) != 0;
  switch (stored) {
    case DataType::bf16:
      return high ? b.v(isa::v_and_b32, 0xffff0000, word) : b.v(isa::v_lshlrev_b32, 16, word);
    case DataType::f16: return b.v(isa::v_cvt_f32_f16, high ? b.v(isa::v_lshrrev_b32, 16, word) : word);
    default: return word;
  }
}

Packed narrow(Builder& b, DataType stored, Reg values, int width) {
  const Packed packed{values, bits(stored) / 8, width};
  if (packed.bytes == 2) narrow_to_16_bits(b, stored, packed);
  return packed;
}

}  // namespace heddle::amd
