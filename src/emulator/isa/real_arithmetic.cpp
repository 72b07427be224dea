// Floating-point arithmetic, of the vector ALU and of a scalar unit that has it. It is done in double and
// rounded once to the result's type, which gives the IEEE result; only an f32 fused multiply-add needs
// a function of its own. The hardware's transcendentals are approximate, to about one unit in the last
// place; these are not.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "emulator/isa/vector_alu.h"

namespace heddle::emulator {
namespace {

constexpr std::string_view kReals = "f16 bf16 f32 f64";

// These two ignore a NaN, and take -0 to be less than +0.
double lesser(double a, double b) { return std::isnan(a) || b < a || (b == a && std::signbit(b)) ? b : a; }
double greater(double a, double b) { return std::isnan(a) || b > a || (b == a && !std::signbit(b)) ? b : a; }
// These two return NaN if either input is one.
double minimum(double a, double b) { return std::isunordered(a, b) ? NAN : lesser(a, b); }
double maximum(double a, double b) { return std::isunordered(a, b) ? NAN : greater(a, b); }

double median(double a, double b, double c) {
  if (std::isunordered(a, b) || std::isnan(c)) return lesser(lesser(a, b), c);
  return greater(lesser(a, b), lesser(greater(a, b), c));
}

float fused(double a, double b, double c) {
  return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
}

constexpr Function kFused32 = [](double a, double b, double c) { return fused(a, b, c); };
constexpr Function kFused = [](double a, double b, double c) { return std::fma(a, b, c); };

void add_sums_and_products(AluTable& table) {
  constexpr std::string_view kFusedNames = "v_fma_T v_fma_legacy_T v_fmaak_T v_fmamk_T s_fmaak_T s_fmamk_T";
  constexpr Function kUnfused16 = [](double a, double b, double c) {
    return decode(kF16, encode(kF16, a * b)) + c;
  };
  constexpr Function kUnfused32 = [](double a, double b, double c) { return static_cast<float>(a * b) + c; };
  table.add({
      {"v_add_T s_add_T", kReals, "T = T T", [](double a, double b) { return a + b; }},
      {"v_sub_T s_sub_T", kReals, "T = T T", [](double a, double b) { return a - b; }},
      {"v_subrev_T", kReals, "T = T T", [](double a, double b) { return b - a; }},
      {"v_mul_T s_mul_T", kReals, "T = T T", [](double a, double b) { return a * b; }},
      {"v_mul_legacy_T v_mul_dx9_zero_T", "f32", "T = T T",
       [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }},
      {kFusedNames, "f32", "T = T T T", kFused32},
      {kFusedNames, "f16 bf16 f64", "T = T T T", kFused},
      {"v_fmac_T s_fmac_T", "f32", "T = T T D", kFused32},
      {"v_fmac_T s_fmac_T", "f16 f64", "T = T T D", kFused},
      {"v_mad_T v_mad_legacy_T v_madak_T v_madmk_T", "f16", "T = T T T", kUnfused16},
      {"v_mac_T", "f16", "T = T T D", kUnfused16},
      {"v_mad_T v_madak_T v_madmk_T", "f32", "T = T T T", kUnfused32},
      {"v_mac_T", "f32", "T = T T D", kUnfused32},
  });
}

template <const FloatFormat& format>
constexpr Function kRealDot = [](u64 a, u64 b, double sum) {
  return decode(format, a) * decode(format, b) + decode(format, a >> 16) * decode(format, b >> 16) + sum;
};

// op_sel_hi makes a source 16 bits wide, and op_sel then picks its half.
void bind_mixed(Binding& binding) {
  const Instruction& instruction = binding.instruction;
  const std::string_view name = instruction.mnemonic;
  const Type narrow = type_named(name.ends_with("bf16") ? "bf16" : "f16", binding.gpu);
  const Type wide = type_named("f32", binding.gpu);
  const bool is_wide = name.starts_with("v_fma_mix_");
  Part part{kFused32.lanes, Field(binding.resolve(0, Slot::dst), is_wide ? wide : narrow,
                                  name.starts_with("v_fma_mixhi") ? 16 : 0)};
  for (int i = 0; i < 3; ++i) {
    const bool is_narrow = bit(instruction.number("op_sel_hi"), i);
    part.sources.emplace_back(binding.resolve(1 + i, source_slot(i)), is_narrow ? narrow : wide,
                              is_narrow && bit(instruction.number("op_sel"), i) ? 16 : 0);
  }
  add_output_modifiers(binding, part);
  bind_parts(binding, {part});
}

void add_mixed_precision(AluTable& table) {
  table.add({
      {"v_dot2_f32_f16", "", "f32 = b32 b32 f32", kRealDot<kF16>},
      {"v_dot2c_f32_f16 v_dot2acc_f32_f16", "", "f32 = b32 b32 D", kRealDot<kF16>},
      {"v_dot2_f32_bf16", "", "f32 = b32 b32 f32", kRealDot<kBf16>},
      {"v_dot2c_f32_bf16 v_dot2acc_f32_bf16", "", "f32 = b32 b32 D", kRealDot<kBf16>},
      {"v_dot2_f16_f16", "", "f16 = b32 b32 f16", kRealDot<kF16>},
      {"v_dot2_bf16_bf16", "", "bf16 = b32 b32 bf16", kRealDot<kBf16>},
  });
  table.opcodes.add("v_fma_mix_* v_fma_mixlo_* v_fma_mixhi_*", bind_mixed);
}

template <auto first>
constexpr Function kOfTwo = [](double a, double b) { return first(a, b); };
template <auto first, auto second>
constexpr Function kOfThree = [](double a, double b, double c) { return second(first(a, b), c); };

void add_real_extremes(AluTable& table) {
  table.add({
      {"v_min_T v_min_num_T s_min_T s_min_num_T", kReals, "T = T T", kOfTwo<lesser>},
      {"v_max_T v_max_num_T s_max_T s_max_num_T", kReals, "T = T T", kOfTwo<greater>},
      {"v_minimum_T s_minimum_T", kReals, "T = T T", kOfTwo<minimum>},
      {"v_maximum_T s_maximum_T", kReals, "T = T T", kOfTwo<maximum>},
      {"v_min3_T v_min3_num_T", "f16 f32", "T = T T T", kOfThree<lesser, lesser>},
      {"v_max3_T v_max3_num_T", "f16 f32", "T = T T T", kOfThree<greater, greater>},
      {"v_med3_T v_med3_num_T", "f16 f32", "T = T T T",
       [](double a, double b, double c) { return median(a, b, c); }},
      {"v_minmax_T v_minmax_num_T", "f16 f32", "T = T T T", kOfThree<lesser, greater>},
      {"v_maxmin_T v_maxmin_num_T", "f16 f32", "T = T T T", kOfThree<greater, lesser>},
      {"v_minimum3_T", "f16 f32", "T = T T T", kOfThree<minimum, minimum>},
      {"v_maximum3_T", "f16 f32", "T = T T T", kOfThree<maximum, maximum>},
      {"v_minimummaximum_T", "f16 f32", "T = T T T", kOfThree<minimum, maximum>},
      {"v_maximumminimum_T", "f16 f32", "T = T T T", kOfThree<maximum, minimum>},
  });
}

template <int precision>
constexpr Function kFraction =
    [](double a) { return std::min(a - std::floor(a), 1 - std::ldexp(1, -precision)); };

int frexp_exponent(double a) { return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0; }

void add_roundings(AluTable& table) {
  constexpr Function kScale = [](double a, i64 exponent) {
    return std::ldexp(a, static_cast<int>(exponent));
  };
  constexpr Function kExponent = [](double a) { return frexp_exponent(a); };
  table.add({
      {"v_floor_T s_floor_T", kReals, "T = T", [](double a) { return std::floor(a); }},
      {"v_ceil_T s_ceil_T", kReals, "T = T", [](double a) { return std::ceil(a); }},
      {"v_trunc_T s_trunc_T", kReals, "T = T", [](double a) { return std::trunc(a); }},
      {"v_rndne_T s_rndne_T", kReals, "T = T", [](double a) { return std::nearbyint(a); }},
      {"v_fract_T", "f16", "T = T", kFraction<11>},
      {"v_fract_T", "f32", "T = T", kFraction<24>},
      {"v_fract_T", "f64", "T = T", kFraction<53>},
      {"v_ldexp_T", "f16", "T = T i16", kScale},
      {"v_ldexp_T", "f32 f64", "T = T i32", kScale},
      {"v_frexp_mant_T", kReals, "T = T", [](double a) { return std::ldexp(a, -frexp_exponent(a)); }},
      {"v_frexp_exp_i16_T", "f16", "i16 = T", kExponent},
      {"v_frexp_exp_i32_T", "f32 f64", "i32 = T", kExponent},
  });
}

// A division is v_div_scale of each operand, Newton's steps, v_div_fmas and v_div_fixup. The first scales
// the operands by powers of two so that no step meets a denormal; where that changes the quotient, it sets
// the flag that makes v_div_fmas scale it back.
template <typename T>
struct Division {
  static constexpr int kShift = sizeof(T) == 4 ? 64 : 128;

  struct Scaling {
    int denominator = 0;
    int numerator = 0;
  };

  static Scaling scaling(double denominator, double numerator) {
    using Limits = std::numeric_limits<T>;
    const auto exponent = [](double x) { return std::max(frexp_exponent(x), Limits::min_exponent - 1); };
    const auto is_tiny = [](double x) { return std::abs(x) < Limits::min(); };
    if (exponent(numerator) - exponent(denominator) >= Limits::max_exponent * 3 / 4) return {kShift, 0};
    if (is_tiny(denominator)) return {kShift, kShift};
    if (is_tiny(1 / denominator)) return {-kShift, is_tiny(numerator / denominator) ? 0 : -kShift};
    if (is_tiny(numerator / denominator)) return {0, kShift};
    return exponent(numerator) < Limits::min_exponent + Limits::digits - 1 ? Scaling{kShift, kShift}
                                                                           : Scaling{};
  }

  static constexpr Function kScaled = [](double a, double denominator, double numerator) {
    if (denominator == 0 || numerator == 0) return double{NAN};
    const Scaling by = scaling(denominator, numerator);
    return std::ldexp(a, a == denominator ? by.denominator : by.numerator);
  };
  static constexpr Function kFlag = [](double /*a*/, double denominator, double numerator) {
    const Scaling by = scaling(denominator, numerator);
    return denominator != 0 && numerator != 0 && by.denominator != by.numerator;
  };
  static constexpr Function kLastStep = [](double a, double b, double c, u64 flag) {
    if (flag == 0) return double{std::fma(static_cast<T>(a), static_cast<T>(b), static_cast<T>(c))};
    return static_cast<double>(
        std::ldexp(std::fma(static_cast<long double>(a), b, c), std::abs(c) >= 2 ? kShift : -kShift));
  };
};

double fixed_quotient(double quotient, double denominator, double numerator) {
  const auto is_ordinary = [](double x) { return std::isfinite(x) && x != 0; };
  const double exact = numerator / denominator;
  return is_ordinary(denominator) && is_ordinary(numerator) && !std::isnan(quotient)
             ? std::copysign(quotient, exact)
             : exact;
}

void add_division(AluTable& table) {
  table.add({
      {"v_div_scale_T", "f32", "T mask = T T T", Division<float>::kScaled, Division<float>::kFlag},
      {"v_div_scale_T", "f64", "T mask = T T T", Division<double>::kScaled, Division<double>::kFlag},
      {"v_div_fmas_T", "f32", "T = T T T mask", Division<float>::kLastStep},
      {"v_div_fmas_T", "f64", "T = T T T mask", Division<double>::kLastStep},
      {"v_div_fixup_T v_div_fixup_legacy_T", kReals, "T = T T T",
       [](double a, double b, double c) { return fixed_quotient(a, b, c); }},
  });
}

// The angle is in whole turns, so that a multiple of a quarter is exact.
double sine(double turns) {
  const double near = std::remainder(turns, 1);
  return std::sin(2 * std::numbers::pi * (std::abs(near) > 0.25 ? std::copysign(0.5, near) - near : near));
}

void add_transcendentals(AluTable& table) {
  const std::initializer_list<AluRow> rows = {
      {"v_rcp_T v_rcp_iflag_T v_s_rcp_T", kReals, "T = T", [](double a) { return 1 / a; }},
      {"v_sqrt_T v_s_sqrt_T", kReals, "T = T", [](double a) { return std::sqrt(a); }},
      {"v_rsq_T v_s_rsq_T", kReals, "T = T", [](double a) { return 1 / std::sqrt(a); }},
      {"v_exp_T v_exp_legacy_T v_s_exp_T", kReals, "T = T", [](double a) { return std::exp2(a); }},
      {"v_log_T v_log_legacy_T v_s_log_T", kReals, "T = T", [](double a) { return std::log2(a); }},
      {"v_sin_T", kReals, "T = T", [](double a) { return sine(a); }},
      {"v_cos_T", kReals, "T = T", [](double a) { return sine(std::remainder(a, 1) + 0.25); }},
      {"v_tanh_T", kReals, "T = T", [](double a) { return std::tanh(a); }},
  };
  table.add(rows, Unit::transcendental);
}

}  // namespace

void add_real_arithmetic(AluTable& table) {
  for (const auto add : {add_sums_and_products, add_mixed_precision, add_real_extremes, add_roundings,
                         add_division, add_transcendentals}) {
    add(table);
  }
}

}  // namespace heddle::emulator
