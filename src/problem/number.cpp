#include "problem/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/error.h"

namespace heddle {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// How a format encodes infinity and NaN.
enum class Specials : std::uint8_t {
  ieee,           // the highest exponent holds infinity and NaN
  highest_code,   // all ones is NaN
  negative_zero,  // the code of -0 is NaN
  none,
};

struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  [[nodiscard]] std::uint64_t sign() const { return std::uint64_t{1} << (exponent_bits + mantissa_bits); }
  [[nodiscard]] std::uint64_t infinity() const { return sign() - (std::uint64_t{1} << mantissa_bits); }
  [[nodiscard]] std::uint64_t largest() const {
    return specials == Specials::ieee ? infinity() - 1
                                      : sign() - (specials == Specials::highest_code ? 2 : 1);
  }
};

FloatFormat float_format(DataType type) {
  switch (type) {
    case DataType::xf32: return {8, 10, 127, Specials::ieee};
    case DataType::f16: return {5, 10, 15, Specials::ieee};
    case DataType::bf16: return {8, 7, 127, Specials::ieee};
    case DataType::e4m3: return {4, 3, 7, Specials::highest_code};
    case DataType::e5m2: return {5, 2, 15, Specials::ieee};
    case DataType::e4m3_fnuz: return {4, 3, 8, Specials::negative_zero};
    case DataType::e5m2_fnuz: return {5, 2, 16, Specials::negative_zero};
    case DataType::e5m3: return {5, 3, 15, Specials::highest_code};
    case DataType::e2m3: return {2, 3, 1, Specials::none};
    case DataType::e3m2: return {3, 2, 3, Specials::none};
    case DataType::e2m1: return {2, 1, 1, Specials::none};
    default: throw InternalError("{} is not a narrow float", name(type));
  }
}

// Checks convert every element several times, and ldexp and ilogb would take most of that time.
double two_to_the(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + kDoubleBias) << kDoubleMantissaBits);
}
int exponent_of(double magnitude) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> kDoubleMantissaBits) - kDoubleBias;
}

double decode_float(const FloatFormat& format, std::uint64_t code) {
  const std::uint64_t magnitude = code & (format.sign() - 1);
  const double sign = (code & format.sign()) != 0 ? -1 : 1;
  if (format.specials == Specials::negative_zero && code == format.sign()) return kNaN;
  if (format.specials == Specials::ieee && magnitude == format.infinity()) return sign * HUGE_VAL;
  if (magnitude > format.largest()) return kNaN;
  // Subnormals share the lowest exponent, and differ only in lacking the leading 1.
  const std::uint64_t step = std::max<std::uint64_t>(magnitude >> format.mantissa_bits, 1) - 1;
  const auto significand = static_cast<double>(magnitude - (step << format.mantissa_bits));
  return sign * significand * two_to_the(static_cast<int>(step) + 1 - format.bias - format.mantissa_bits);
}

std::uint64_t encode_float(const FloatFormat& format, double value, bool saturate) {
  if (std::isnan(value)) {
    if (format.specials == Specials::none) return 0;
    return format.specials == Specials::negative_zero ? format.sign() : format.sign() - 1;
  }
  const double magnitude = std::min(std::abs(value), std::numeric_limits<double>::max());
  const int exponent = std::max(exponent_of(magnitude), 1 - format.bias);
  const auto significand =
      static_cast<std::uint64_t>(std::rint(magnitude * two_to_the(format.mantissa_bits - exponent)));
  // A significand that was rounded up to the next power of two carries into the exponent.
  std::uint64_t code =
      (static_cast<std::uint64_t>(exponent + format.bias - 1) << format.mantissa_bits) + significand;
  if (code > format.largest()) code = saturate ? format.largest() : format.infinity();
  const bool unsigned_zero = code == 0 && format.specials == Specials::negative_zero;
  return std::signbit(value) && !unsigned_zero ? code | format.sign() : code;
}

template <typename T>
std::uint64_t encode_integer(double value) {
  using Limits = std::numeric_limits<T>;
  const double whole =
      std::isnan(value) ? 0 : std::clamp<double>(std::nearbyint(value), Limits::min(), Limits::max());
  return static_cast<std::make_unsigned_t<T>>(static_cast<T>(whole));
}

constexpr int kScaleBias = 127;
constexpr int kScaleNaN = 255;
constexpr int kXf32UnusedBits = 13;

std::uint64_t low_bits(int count) { return ~std::uint64_t{0} >> (64 - count); }

// Copies the bytes that an element at `bit` touches. The usual sizes have cases of their own, since a memcpy
// of a constant size compiles to one move.
void copy_element(void* to, const void* from, int width, std::size_t bit) {
  switch (const std::size_t bytes = (bit % 8 + width + 7) / 8) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, bytes);
  }
}

}  // namespace

double decode(DataType type, std::uint64_t code) {
  switch (part_type(type)) {
    case DataType::f64: return std::bit_cast<double>(code);
    case DataType::f32:
    case DataType::xf32: return std::bit_cast<float>(static_cast<std::uint32_t>(code));
    case DataType::i32: return static_cast<std::int32_t>(code);
    case DataType::i8: return static_cast<std::int8_t>(code);
    case DataType::e8m0: return code == kScaleNaN ? kNaN : std::ldexp(1, static_cast<int>(code) - kScaleBias);
    default: return decode_float(float_format(type), code);
  }
}

std::uint64_t encode(DataType type, double value) {
  switch (part_type(type)) {
    case DataType::f64: return std::bit_cast<std::uint64_t>(value);
    case DataType::f32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DataType::xf32: return encode_float(float_format(type), value, false) << kXf32UnusedBits;
    case DataType::i32: return encode_integer<std::int32_t>(value);
    case DataType::i8: return encode_integer<std::int8_t>(value);
    case DataType::e8m0:
      if (!(value >= 0)) return kScaleNaN;
      return std::clamp(std::ilogb(value * 4 / 3), -kScaleBias, kScaleBias) + kScaleBias;  // halfway is 1.5
    case DataType::e5m3: return encode_float(float_format(type), std::abs(value), true);
    default: return encode_float(float_format(type), value, bits(type) < 16);
  }
}

std::uint8_t poison_byte(DataType type) {
  if (is_integer(type)) return 0x55;
  return type == DataType::e4m3_fnuz || type == DataType::e5m2_fnuz ? 0x80 : 0xff;
}

std::uint64_t load_element(DataType type, std::string_view bytes, std::size_t bit) {
  const int width = bits(type);
  std::uint64_t word = 0;
  copy_element(&word, &bytes[bit / 8], width, bit);
  return (word >> bit % 8) & low_bits(width);
}

void store_element(DataType type, std::string& bytes, std::size_t bit, std::uint64_t code) {
  const int width = bits(type);
  std::uint64_t word = 0;
  if (width < 8) copy_element(&word, &bytes[bit / 8], width, bit);
  word = (word & ~(low_bits(width) << bit % 8)) | (code << bit % 8);
  copy_element(&bytes[bit / 8], &word, width, bit);
}

}  // namespace heddle
