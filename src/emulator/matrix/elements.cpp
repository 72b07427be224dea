#include "emulator/matrix/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace heddle::emulator::matrix {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A sign, an exponent and a fraction, with denormals and no special codes.
float finite_value(unsigned code, int exponent_bits, int fraction_bits, int bias) {
  const int fraction = code & ((1U << fraction_bits) - 1);
  const int exponent = (code >> fraction_bits) & ((1U << exponent_bits) - 1);
  const int significand = exponent == 0 ? fraction : fraction + (1 << fraction_bits);
  const float magnitude =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
  return (code >> (exponent_bits + fraction_bits)) & 1 ? -magnitude : magnitude;
}

float half_value(unsigned code) {
  if ((code & 0x7C00) != 0x7C00) return finite_value(code, 5, 10, 15);
  if (code & 0x3FF) return kNan;
  return code & 0x8000 ? -kInfinity : kInfinity;
}

float narrow_value(Element element, unsigned code) {
  switch (element) {
    case Element::i8: return static_cast<std::int8_t>(code);
    case Element::u8: return code;
    case Element::e4m3: return (code & 0x7F) == 0x7F ? kNan : finite_value(code, 4, 3, 7);
    case Element::e5m2: return half_value(code << 8);
    case Element::e4m3_fnuz: return code == 0x80 ? kNan : finite_value(code, 4, 3, 8);
    case Element::e5m2_fnuz: return code == 0x80 ? kNan : finite_value(code, 5, 2, 16);
    case Element::e2m3: return finite_value(code, 2, 3, 1);
    case Element::e3m2: return finite_value(code, 3, 2, 3);
    case Element::e2m1: return finite_value(code, 2, 1, 1);
    case Element::e8m0: return code == 0xFF ? kNan : std::ldexp(1.0F, static_cast<int>(code) - 127);
    case Element::e5m3: return code == 0xFF ? kNan : finite_value(code, 5, 3, 15);
    default: return kNan;
  }
}

std::uint32_t half_code(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7E00;
  const float magnitude = std::fabs(value);
  if (magnitude >= 65520.0F) return sign | 0x7C00;
  const int exponent = std::max(std::ilogb(magnitude), -14);
  // The leading one, or a carry out of the fraction, adds itself to the exponent field.
  const auto significand = static_cast<std::uint32_t>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | (((exponent + 14) << 10) + significand);
}

std::uint32_t bfloat_code(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (std::isnan(value)) return (bits >> 16) | 0x40;
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

}  // namespace

const std::array<float, 256>& element_values(Element element) {
  constexpr int kFormats = static_cast<int>(Element::e5m3) + 1;
  static const auto tables = [] {
    std::array<std::array<float, 256>, kFormats> all{};
    for (int format = 0; format < kFormats; ++format) {
      for (unsigned code = 0; code < 256; ++code)
        all[format][code] = narrow_value(static_cast<Element>(format), code);
    }
    return all;
  }();
  return tables[static_cast<int>(element)];
}

float accumulator_value(Element element, std::uint32_t code) {
  if (element == Element::f16) return half_value(code & 0xFFFF);
  return std::bit_cast<float>(element == Element::bf16 ? code << 16 : code);
}

std::uint32_t accumulator_code(Element element, float value) {
  if (element == Element::f16) return half_code(value);
  return element == Element::bf16 ? bfloat_code(value) : std::bit_cast<std::uint32_t>(value);
}

}  // namespace heddle::emulator::matrix
