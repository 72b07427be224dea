#include "amd/epilogue/convert.h"

#include <bit>
#include <limits>

#include "problem/number.h"

namespace heddle::amd {
namespace {

// Selectors of v_perm_b32 that join two halves.
constexpr int kLowHalves = 0x05040100;
constexpr int kHighHalves = 0x07060302;
constexpr int kLowBytes = 0x0c0c0400;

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

bool is_e4m3(DataType type) { return type == DataType::e4m3 || type == DataType::e4m3_fnuz; }

// The median of a NaN and the limits is a limit, so NaNs are kept out of it.
void saturate(Builder& b, DataType stored, Reg values) {
  const auto largest = static_cast<float>(rounded(stored, std::numeric_limits<float>::max()));
  const bool whole = is_integer(stored);
  const Reg least = b.in_scalar(whole ? INT8_MIN : std::bit_cast<int>(-largest));
  const Reg most = b.in_vector(whole ? INT8_MAX : std::bit_cast<int>(largest));
  constexpr int kGroup = 2;  // keeps a comparison apart from its use
  for (int first = 0; first < values.count; first += kGroup) {
    std::vector<Reg> masks;
    std::vector<Reg> medians;
    const Reg group = values.slice(first, std::min(kGroup, values.count - first));
    for (int i = 0; i < group.count && !whole; ++i) {
      masks.push_back(b.into(b.lane_mask(), isa::v_cmp_u_f32, group[i], group[i]));
    }
    for (int i = 0; i < group.count; ++i) {
      medians.push_back(whole ? b.into(group[i], isa::v_med3_i32, group[i], least, most)
                              : b.v(isa::v_med3_f32, group[i], least, most));
    }
    for (int i = 0; i < group.count && !whole; ++i) {
      b.emit(isa::v_cndmask_b32, {group[i], medians[i], group[i], masks[i]});
    }
  }
}

void narrow_to_8_bits(Builder& b, DataType stored, const Packed& packed) {
  const Reg values = packed.registers;
  saturate(b, stored, values);
  const int step = packed.width == 1 ? 1 : 2;
  const Reg bytes = b.in_scalar(kLowBytes);
  for (int i = 0; i < values.count; i += step) {
    if (!is_integer(stored)) {
      b.emit(is_e4m3(stored) ? isa::v_cvt_pk_fp8_f32 : isa::v_cvt_pk_bf8_f32,
             {values[i], values[i], values[i + step - 1]});
    } else if (step == 2) {
      b.emit(isa::v_perm_b32, {values[i], values[i + 1], values[i], bytes});
    }
  }
  const Reg halves = b.in_scalar(kLowHalves);
  for (int i = 0; packed.width > 1 && i < values.count; i += std::min(packed.width, 4)) {
    b.emit(isa::v_perm_b32, {packed.of(i), values[packed.width == 2 ? i : i + 2], values[i], halves});
  }
}

Reg cast(Builder& b, Reg to, bool to_integer, Reg from) {
  return to_integer ? b.into(to, isa::v_cvt_i32_f32, b.v(isa::v_rndne_f32, from))
                    : b.into(to, isa::v_cvt_f32_i32, from);
}

// To f32 or i32, if it is narrower.
Reg extend(Builder& b, DataType stored, Reg word, int byte) {
  if (bits(stored) >= 32) return word;
  if (stored == DataType::i8) return b.v(isa::v_bfe_i32, word, 8 * byte, 8);
  if (stored == DataType::bf16) {
    return byte != 0 ? b.v(isa::v_and_b32, 0xffff0000, word) : b.v(isa::v_lshlrev_b32, 16, word);
  }
  const Reg low = byte != 0 ? b.v(isa::v_lshrrev_b32, 8 * byte, word) : word;
  return b.v(stored == DataType::f16 ? isa::v_cvt_f32_f16
             : is_e4m3(stored)       ? isa::v_cvt_f32_fp8
                                     : isa::v_cvt_f32_bf8,
             low);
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
  if (packed.bytes == 2) narrow_to_16_bits(from.b, stored, packed);
  if (packed.bytes == 1) narrow_to_8_bits(from.b, stored, packed);
  return packed;
}

}  // namespace heddle::amd
