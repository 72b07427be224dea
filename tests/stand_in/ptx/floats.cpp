// Floating-point arithmetic and conversions. The approximate instructions are correctly rounded here, and no
// product is fused with a sum, though ptxas may do that.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// The modifiers that change operands and results.
struct Limits {
  explicit Limits(Opcode& opcode)
      : flushes(opcode.take("ftz")), saturates(opcode.take("sat")), rectifies(opcode.take("relu")) {}

  [[nodiscard]] Word flush(const Type& type, Word code) const {
    if (!flushes || !type.is_float() || type.bits == 64) return code;
    const double least = type.format == DataType::f16 ? 0x1p-14 : 0x1p-126;
    return std::abs(type.value(code)) < least ? code & Word{1} << (type.bits - 1) : code;
  }
  [[nodiscard]] double clamp(double value) const {
    if (saturates) return value > 0 ? std::min(value, 1.0) : 0;
    return rectifies && value <= 0 ? 0 : value;
  }

  bool flushes;
  bool saturates;
  bool rectifies;
};

struct Operation {
  std::string_view name;
  std::size_t sources;
  double (*function)(double, double, double);
};

// -0 is less than +0, and a NaN gives way.
double lesser(double a, double b) { return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b; }

// For types narrower than a double, whose product is exact. The sum is rounded to odd, so that rounding it
// again gives what rounding once would.
double narrow_fma(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double of_c = sum - product;
  const double error = (product - (sum - of_c)) + (c - of_c);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<Word>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error * HUGE_VAL);
}

constexpr auto kOperations = std::to_array<Operation>({
    {"add", 2, [](double a, double b, double) { return a + b; }},
    {"sub", 2, [](double a, double b, double) { return a - b; }},
    {"mul", 2, [](double a, double b, double) { return a * b; }},
    {"div", 2, [](double a, double b, double) { return a / b; }},
    {"fma", 3, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"mad", 3, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"min", 2, [](double a, double b, double) { return lesser(a, b); }},
    {"max", 2, [](double a, double b, double) { return -lesser(-a, -b); }},
    {"abs", 1, [](double a, double, double) { return std::abs(a); }},
    {"neg", 1, [](double a, double, double) { return -a; }},
    {"rcp", 1, [](double a, double, double) { return 1 / a; }},
    {"sqrt", 1, [](double a, double, double) { return std::sqrt(a); }},
    {"rsqrt", 1, [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"ex2", 1, [](double a, double, double) { return std::exp2(a); }},
    {"lg2", 1, [](double a, double, double) { return std::log2(a); }},
    {"tanh", 1, [](double a, double, double) { return std::tanh(a); }},
});

// Most of a kernel's arithmetic is one of these.
Action plain_f32(std::string_view name) {
  const auto canonical = [](float value) { return std::isnan(value) ? 0x7FFFFFFF : as_word(value); };
  const auto binary = [=](auto function) -> Action {
    return [=](Step& step) {
      step.compute<2>([=](Word a, Word b) { return canonical(function(as_float(a), as_float(b))); });
    };
  };
  if (name == "add") return binary(std::plus<>());
  if (name == "mul") return binary(std::multiplies<>());
  if (name != "fma" && name != "mad") return {};
  return [=](Step& step) {
    step.compute<3>(
        [=](Word a, Word b, Word c) { return canonical(std::fma(as_float(a), as_float(b), as_float(c))); });
  };
}

using Rounding = double (*)(double);

Rounding take_integer_rounding(Opcode& opcode) {
  if (opcode.take("rni")) return [](double x) { return std::nearbyint(x); };
  if (opcode.take("rzi")) return [](double x) { return std::trunc(x); };
  if (opcode.take("rmi")) return [](double x) { return std::floor(x); };
  if (opcode.take("rpi")) return [](double x) { return std::ceil(x); };
  return [](double x) { return x; };
}

// `direction` is the letter after the r of .rn, .rz, .rm or .rp.
Word round_to(const Type& type, double value, char direction, bool stays_finite) {
  const Word nearest = type.code(value);
  if (direction == 'n' && !stays_finite) return nearest;
  const double got = type.value(nearest);
  if (stays_finite && std::isinf(got)) return nearest - 1;
  if (direction == 'n' || got == value || std::isnan(value)) return nearest;
  const bool inwards = direction == 'z' || (direction == 'm') == (value > 0);
  const bool went_inwards = std::abs(got) < std::abs(value);
  return inwards == went_inwards ? nearest : inwards ? nearest - 1 : nearest + 1;
}

// cvt.pack.sat: two integers, and above them what is left of a third operand.
Action pack_integers(Opcode& opcode) {
  opcode.take("sat");
  const Type to = opcode.take_type();
  const Type from = opcode.take_type();
  opcode.take("b32");
  return [=](Step& step) {
    const auto pair = [&](Word a, Word b) {
      return (to.saturate(from.value(a)) & to.mask()) << to.bits | (to.saturate(from.value(b)) & to.mask());
    };
    if (to.bits == 16) return step.compute<2>(pair);
    step.compute<3>([&](Word a, Word b, Word c) { return pair(a, b) | c << 2 * to.bits; });
  };
}

}  // namespace

Action decode_float(Opcode& opcode) {
  const auto* const operation = std::ranges::find(kOperations, opcode.name, &Operation::name);
  if (operation == kOperations.end() || !opcode.has_float_type()) return {};
  const Type type = opcode.take_type();
  opcode.take_any({"rn", "approx", "full"});
  if (Action plain = plain_f32(opcode.name); plain && type.name == "f32" && opcode.modifiers.empty())
    return plain;
  const Limits limits(opcode);
  const bool keeps_nan = opcode.take("NaN");
  const bool xors_signs = opcode.take("xorsign") && opcode.take("abs");
  const auto function = operation->sources == 3 && type.bits < 64 ? narrow_fma : operation->function;
  const auto element = [=](std::array<double, 3> x) {
    if (keeps_nan && std::isunordered(x[0], x[1])) return kNotANumber;
    if (!xors_signs) return limits.clamp(function(x[0], x[1], x[2]));
    return function(std::abs(x[0]), std::abs(x[1]), 0) * (std::signbit(x[0]) != std::signbit(x[1]) ? -1 : 1);
  };
  return [=](Step& step) {
    std::array<const Lanes*, 3> sources = {};
    for (std::size_t i = 0; i < operation->sources; ++i) sources[i] = &step.read(i + 1);
    step.set(step.operand(0), [&](int lane) {
      Word result = 0;
      for (int shift = 0; shift < type.count * type.bits; shift += type.bits) {
        std::array<double, 3> x = {};
        for (std::size_t i = 0; i < operation->sources; ++i)
          x[i] = type.value(limits.flush(type, (*sources[i])[lane] >> shift));
        result |= limits.flush(type, type.code(element(x))) << shift;
      }
      return result;
    });
  };
}

Action decode_conversion(Opcode& opcode) {
  if (opcode.name != "cvt") return {};
  if (opcode.take("pack")) return pack_integers(opcode);
  const Type to = opcode.take_type();
  const Type from = opcode.take_type();
  if (to.name == "f32" && from.name == "bf16" && opcode.modifiers.empty())  // it keeps a NaN's bits
    return [](Step& step) { step.compute<1>([](Word a) { return a << 16; }); };
  const Limits limits(opcode);
  if (!to.is_float() && !from.is_float() && !limits.saturates)
    return [=](Step& step) { step.compute<1>([&](Word a) { return to.extend(from.extend(a)); }); };
  const Rounding to_whole = take_integer_rounding(opcode);
  const std::string_view rounding = opcode.take_any({"rn", "rz", "rm", "rp"});
  const char direction = rounding.empty() ? 'n' : rounding[1];
  const bool stays_finite = opcode.take("satfinite");
  const auto convert = [=](Word word) {
    const double value = to_whole(from.value(from.bits == 32 ? limits.flush(from, word) : word));
    if (!to.is_float()) return to.saturate(value);
    const Word code = round_to(to, limits.clamp(value), direction, stays_finite);
    return to.bits == 32 ? limits.flush(to, code) : code;
  };
  return [=](Step& step) {
    if (to.count == 1) return step.compute<1>(convert);
    const auto pair = [&](Word high, Word low) { return convert(high) << to.bits | convert(low); };
    if (from.count == 1) return step.compute<2>(pair);
    step.compute<1>([&](Word both) { return pair(both >> from.bits, both); });
  };
}

}  // namespace heddle::stand_in::ptx
