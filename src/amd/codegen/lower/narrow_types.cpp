#include "amd/codegen/lower/narrow_types.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "amd/codegen/lower/noise.h"
#include "problem/number.h"
#include "problem/rounding.h"

namespace heddle::amd {
namespace {

// Selectors of v_perm_b32 that join parts of two registers.
constexpr std::uint32_t kLowHalves = 0x05040100;
constexpr std::uint32_t kHighHalves = 0x07060302;
constexpr std::uint32_t kLowBytes = 0x0c0c0400;

bool is_e4m3(DataType type) { return type == DataType::e4m3 || type == DataType::e4m3_fnuz; }

Reg nan_mask(Builder& b, Reg value) { return b.into(b.lane_mask(), isa::v_cmp_u_f32, value, value); }

// Rounds to bf16 in the high half of a register, where no instruction does so. Adding just under half an ulp,
// plus the ulp's own bit, rounds to even. The carry could turn a NaN into infinity, so NaNs are replaced.
Reg rounded_to_bf16(Builder& b, Constants& constants, Reg value) {
  const Reg is_nan = nan_mask(b, value);
  const Reg sum = b.v(isa::v_add3_u32, value, b.v(isa::v_bfe_u32, value, 16, 1), constants.scalar(0x7fff));
  return b.v(isa::v_cndmask_b32, sum, constants.vector(0x7fc00000), is_nan);
}

void narrow_to_16_bits(Builder& b, Constants& constants, DataType stored, std::span<const Reg> values,
                       Reg word) {
  const bool is_bf16 = stored == DataType::bf16;
  if (b.target().has_packed_narrowing) {
    b.emit(is_bf16 ? isa::v_cvt_pk_bf16_f32 : isa::v_cvt_pk_f16_f32, {word, values.front(), values.back()});
  } else if (!is_bf16 && values.size() == 1) {
    b.emit(isa::v_cvt_f16_f32, {word, values.front()});
  } else {
    std::vector<Reg> halves;
    for (const Reg value : values)
      halves.push_back(is_bf16 ? rounded_to_bf16(b, constants, value) : b.v(isa::v_cvt_f16_f32, value));
    b.emit(isa::v_perm_b32,
           {word, halves.back(), halves.front(), constants.scalar(is_bf16 ? kHighHalves : kLowHalves)});
  }
}

// Clamps the values into new registers. v_med3 would turn a NaN into a limit, so NaNs are restored
// afterwards. All comparisons come first, which avoids a hazard between each and its use.
std::vector<Reg> saturated(Builder& b, Constants& constants, DataType stored, std::span<const Reg> values) {
  const bool whole = is_integer(stored);
  const auto largest = static_cast<float>(rounded(stored, std::numeric_limits<float>::max()));
  const Reg least = constants.scalar(whole ? INT8_MIN : std::bit_cast<int>(-largest));
  const Reg most = constants.vector(whole ? INT8_MAX : std::bit_cast<int>(largest));
  std::vector<Reg> nans;
  std::vector<Reg> results;
  for (std::size_t i = 0; i < values.size() && !whole; ++i) nans.push_back(nan_mask(b, values[i]));
  for (const Reg value : values)
    results.push_back(b.v(whole ? isa::v_med3_i32 : isa::v_med3_f32, value, least, most));
  for (std::size_t i = 0; i < nans.size(); ++i)
    b.emit(isa::v_cndmask_b32, {results[i], results[i], values[i], nans[i]});
  return results;
}

// Narrows one value or two into the low half of a new register.
Reg narrowed_to_8_bits(Builder& b, Constants& constants, DataType stored, std::span<const Reg> values,
                       Reg noise) {
  const std::vector<Reg> pair = saturated(b, constants, stored, values);
  if (noise.count > 0) {
    for (const Reg value : pair) {
      step_noise(b, noise);
      b.emit(is_e4m3(stored) ? isa::v_cvt_sr_fp8_f32 : isa::v_cvt_sr_bf8_f32, {value, value, noise});
    }
  } else if (!is_integer(stored)) {
    return b.into(pair.front(), is_e4m3(stored) ? isa::v_cvt_pk_fp8_f32 : isa::v_cvt_pk_bf8_f32, pair.front(),
                  pair.back());
  }
  return pair.size() == 1 ? pair[0] : b.v(isa::v_perm_b32, pair[1], pair[0], constants.scalar(kLowBytes));
}

// Widens `count` elements from `first` on. The 8-bit floats have an instruction that widens two.
std::vector<Reg> widened(Builder& b, const Elements& from, int first, int count) {
  const int bytes = bits(from.type) / 8;
  std::vector<Reg> values;
  while (std::ssize(values) < count) {
    const int byte = (first + static_cast<int>(values.size())) * bytes;
    const Reg word = from.registers[byte / 4];
    if (bytes > 1 || count == 1) {
      values.push_back(extend(b, from.type, word, byte % 4));
      continue;
    }
    const Reg half = byte % 4 == 0 ? word : b.v(isa::v_lshrrev_b32, 16, word);
    const Reg pair =
        b.into(b.vector(2), is_e4m3(from.type) ? isa::v_cvt_pk_f32_fp8 : isa::v_cvt_pk_f32_bf8, half);
    values.insert(values.end(), {pair[0], pair[1]});
  }
  return values;
}

// An operand's scalar scale, which is 1 if its pointer is null.
Reg operand_scale(Context& context, Side side) {
  Builder& b = context.b;
  const Reg pointer = Arguments(context).registers(side == kA ? Field::scale_a : Field::scale_b);
  const Reg scale = b.in_scalar(std::bit_cast<int>(1.0F));
  when(!is_null(Wide(b, pointer)), [&] { b.emit(isa::s_load_dword, {scale, pointer, 0}); });
  return scale;
}

}  // namespace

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

void narrow_into(Builder& b, Constants& constants, DataType stored, std::span<const Reg> values, Reg word,
                 Reg noise) {
  if (bits(stored) == 16) return narrow_to_16_bits(b, constants, stored, values, word);
  const Reg low =
      narrowed_to_8_bits(b, constants, stored, values.first(std::min<std::size_t>(values.size(), 2)), noise);
  if (values.size() <= 2) return b.copy(word, low);
  const Reg high = narrowed_to_8_bits(b, constants, stored, values.subspan(2), noise);
  b.emit(isa::v_perm_b32, {word, high, low, constants.scalar(kLowHalves)});
}

std::vector<Code> convert(Context& context, Constants& constants, Side side, const Elements& from,
                          const Elements& to, int count) {
  Builder& b = context.b;
  Reg scale;
  if (scales_before_narrowing(context.plan.type, side))
    scale = constants.computed("scale " + letter(side), [&] { return operand_scale(context, side); });
  Reg noise;
  if (rounds_at_random(context.plan.type, side))
    noise = constants.computed("noise " + letter(side), [&] { return start_noise(context, int{side}); });
  const int per_word = 32 / bits(to.type);
  // Every 8-bit float is exact in both types of 16 bits, which then need no rounding.
  const bool exact = bits(from.type) == 8 && bits(to.type) == 16;
  std::vector<Code> pieces;
  for (int first = 0; first < count; first += per_word) {
    pieces.push_back(b.capture([&] {
      std::vector<Reg> values = widened(b, from, first, std::min(per_word, count - first));
      for (std::size_t i = 0; scale.count > 0 && i < values.size(); ++i)
        values[i] = b.v(isa::v_mul_f32, scale, values[i]);
      const Reg word = to.registers[first / per_word];
      if (!exact) {
        narrow_into(b, constants, to.type, values, word, noise);
      } else if (to.type == DataType::f16) {
        b.emit(isa::v_cvt_pkrtz_f16_f32, {word, values.front(), values.back()});
      } else {
        b.emit(isa::v_perm_b32, {word, values.back(), values.front(), constants.scalar(kHighHalves)});
      }
    }));
  }
  return pieces;
}

}  // namespace heddle::amd
