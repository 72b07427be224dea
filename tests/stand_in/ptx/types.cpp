#include "types.h"

#include <algorithm>
#include <cmath>

#include "problem/number.h"

namespace heddle::stand_in::ptx {

const Type* find_type(std::string_view name) {
  using enum Type::Kind;
  using enum DataType;
  static constexpr auto kTypes = std::to_array<Type>({
      {"pred", 1},
      {"b8", 8},
      {"b16", 16},
      {"b32", 32},
      {"b64", 64},
      {"u8", 8},
      {"u16", 16},
      {"u32", 32},
      {"u64", 64},
      {"s8", 8, signed_integer},
      {"s16", 16, signed_integer},
      {"s32", 32, signed_integer},
      {"s64", 64, signed_integer},
      {"f64", 64, floating, f64},
      {"f32", 32, floating, f32},
      {"f16", 16, floating, f16},
      {"bf16", 16, floating, bf16},
      {"e4m3", 8, floating, e4m3},
      {"e5m2", 8, floating, e5m2},
      {"f16x2", 16, floating, f16, 2},
      {"bf16x2", 16, floating, bf16, 2},
      {"e4m3x2", 8, floating, e4m3, 2},
      {"e5m2x2", 8, floating, e5m2, 2},
  });
  const auto* const found = std::ranges::find(kTypes, name, &Type::name);
  return found != kTypes.end() ? found : nullptr;
}

const Type& type_named(std::string_view name) {
  if (const Type* type = find_type(name)) return *type;
  throw Fault("unknown type {}", name);
}

Word Type::saturate(long double whole) const {
  if (std::isnan(whole)) return 0;
  if (whole <= -static_cast<long double>(sign())) return -sign();
  if (whole >= static_cast<long double>(mask() - sign())) return mask() - sign();
  return whole < 0 ? -static_cast<Word>(-whole) : static_cast<Word>(whole);
}

double Type::value(Word word, int element) const {
  word = word >> (element * bits) & mask();
  if (!is_float()) return is_signed() ? static_cast<double>(static_cast<std::int64_t>(extend(word))) : word;
  if (format == DataType::f32) return as_float(word);
  return format == DataType::bf16 ? as_float(word << 16) : decode(format, word);
}

Word Type::code(double value) const {
  if (std::isnan(value)) return mask() >> 1;
  return format == DataType::f32 ? as_word(static_cast<float>(value)) : encode(format, value);
}

Combine combination(std::string_view operation, const Type& type) {
  const auto on_floats = [type](double (*function)(double, double)) -> Combine {
    return [=](Word a, Word b) {
      Word result = 0;
      for (int i = 0; i < type.count; ++i)
        result |= type.code(function(type.value(a, i), type.value(b, i))) << (i * type.bits);
      return result;
    };
  };
  if (type.is_float()) {
    if (operation == "add") return on_floats([](double a, double b) { return a + b; });
    if (operation == "min") return on_floats([](double a, double b) { return std::fmin(a, b); });
    if (operation == "max") return on_floats([](double a, double b) { return std::fmax(a, b); });
  }
  if (operation == "add") return std::plus<>();
  if (operation == "and") return std::bit_and<>();
  if (operation == "or") return std::bit_or<>();
  if (operation == "xor") return std::bit_xor<>();
  if (operation == "exch") return [](Word, Word b) { return b; };
  if (operation == "min") return [=](Word a, Word b) { return type.rank(a) < type.rank(b) ? a : b; };
  if (operation == "max") return [=](Word a, Word b) { return type.rank(a) > type.rank(b) ? a : b; };
  if (operation == "inc") return [=](Word a, Word b) { return type.rank(a) >= type.rank(b) ? 0 : a + 1; };
  if (operation == "dec")
    return [=](Word a, Word b) { return type.rank(a) == 0 || type.rank(a) > type.rank(b) ? b : a - 1; };
  throw Fault("the operation is missing");
}

}  // namespace heddle::stand_in::ptx
