#include "problem/error_bound.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "problem/complex_reference.h"
#include "problem/number.h"

namespace heddle {
namespace {

// The epilogue rounds at most 12 times, and a term's allowance is worth four roundings.
constexpr double kEpilogueTerms = 4;
// A GPU's matrix unit may keep only 14 bits of a sum of 8-bit products.
constexpr double kReducedPrecisionErrorPerTerm = 0x1p-12;
// The relative error of an activation that is built from approximate exponentials and reciprocals.
constexpr double kApproximationError = 2e-5;

// Whether multiplying by `factor` leaves the sums of integer data exact.
bool is_exact_factor(double factor) { return std::abs(factor) <= 16 && factor * 8 == std::round(factor * 8); }

bool is_piecewise_linear(Activation activation) {
  constexpr std::array kLinear = {Activation::none,       Activation::abs,  Activation::clipped_relu,
                                  Activation::leaky_relu, Activation::relu, Activation::clamp,
                                  Activation::drelu};
  return std::ranges::count(kLinear, activation) != 0;
}

// The steepest slope at any input of at most the magnitude `reach`.
double steepest_slope(Activation activation, const std::array<double, 2>& arguments, double reach) {
  constexpr double kOfGelu =
      1.13;  // which also bounds the slopes of gelu_erf, silu, swish, sigmoid and dgelu
  const auto [p, q] = arguments;
  if (activation == Activation::leaky_relu) return std::max(std::abs(p), 1.0);
  if (activation == Activation::drelu) return 0;
  if (activation == Activation::squared_relu) return 2 * reach;
  if (activation == Activation::tanh) return std::abs(p * q);
  if (activation == Activation::scaled_gelu) return std::abs(p) * kOfGelu;
  return is_piecewise_linear(activation) ? 1 : kOfGelu;
}

// The absolute values of other inputs. On them, the reference adds up the magnitudes of a result's terms.
class Magnitudes final : public Inputs {
 public:
  explicit Magnitudes(const Inputs& inputs) : inputs_(inputs) {}
  // Each element that `type` rounds at random is raised by the most that this can change it.
  Magnitudes(const Inputs& inputs, const ProblemType& type) : inputs_(inputs) {
    for (const Side side : kSides) {
      if (rounds_at_random(type, side)) rounded_to_[side] = type.operands[side].multiplied;
    }
  }

  void operand_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                   std::span<double> values) const override {
    inputs_.operand_row(side, batch, row, first_k, values);
    for (double& value : values) {
      value = std::abs(value);
      if (!rounded_to_[side]) continue;
      const auto [least, most] = neighbours(*rounded_to_[side], value);
      value += std::max(value - least, most - value);
    }
  }
  [[nodiscard]] double block_scale(Side side, std::int64_t batch, std::int64_t row,
                                   std::int64_t block) const override {
    return inputs_.block_scale(side, batch, row, block);
  }
  [[nodiscard]] double c(std::int64_t batch, std::int64_t m, std::int64_t n) const override {
    return std::abs(inputs_.c(batch, m, n));
  }
  [[nodiscard]] double e(std::int64_t batch, std::int64_t m, std::int64_t n) const override {
    return std::abs(inputs_.e(batch, m, n));
  }
  [[nodiscard]] double epilogue_input(EpilogueInput input, std::int64_t index) const override {
    return std::abs(inputs_.epilogue_input(input, index));
  }

 private:
  const Inputs& inputs_;
  PerSide<std::optional<DataType>> rounded_to_;
};

// Widens each element's range to the values of `type` on either side of it.
void allow_either_neighbour(DataType type, Expected& expected) {
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    const double least = neighbours(type, expected.values[i] - expected.errors[i]).least;
    const double most = neighbours(type, expected.values[i] + expected.errors[i]).most;
    expected.values[i] = (least + most) / 2;
    expected.errors[i] = (most - least) / 2;
  }
}

}  // namespace

bool is_within(DataType type, double expected, double error, double actual) {
  if (actual == rounded(type, expected)) return true;
  // An integer of more than 24 bits reaches a narrow float by way of f32.
  if (error == 0) return bits(type) < 32 && actual == rounded(type, static_cast<float>(expected));
  return actual >= rounded(type, expected - error) && actual <= rounded(type, expected + error);
}

// A matrix unit may truncate where it aligns a term, and again where it normalises the sum: twice the last
// place. In f64 the reference errs as much as the kernel.
double error_per_term(const ProblemType& type) {
  return part_type(accumulator_type(type)) == DataType::f64 ? 0x1p-50 : 0x1p-22;
}

ErrorBound::ErrorBound(const TestData& data, const EpilogueArguments& arguments, const Summation& summation)
    : data_(data),
      type_(data.problem().type),
      arguments_(arguments),
      summation_(summation),
      activation_(activation_of(type_.epilogue, arguments)),
      is_approximated_(!is_piecewise_linear(activation_)),
      has_exact_sums_(data.choice().values == Values::integers || is_integer(accumulator_type(type_))) {
  const Epilogue& epilogue = type_.epilogue;
  // An exact sum times alpha is rounded once, so there is one right answer.
  const bool rounds_once = arguments.beta == 0 && (!epilogue.adds_bias() || data.choice().omits_vectors) &&
                           activation_ == Activation::none && summation.atomic_parts == 0 &&
                           type_.output == accumulator_type(type_) && !is_integer(type_.output) &&
                           !epilogue.auxiliary && !epilogue.has_gate() && !is_complex(type_.output) &&
                           std::abs(std::log2(std::abs(arguments.alpha))) < 64;
  is_exact_up_to_activation_ =
      is_integer(type_.compute) ||
      (data.choice().values == Values::integers &&
       (rounds_once ||
        (is_exact_factor(arguments.alpha) && is_exact_factor(arguments.beta) &&
         is_exact_factor(arguments.alpha_imaginary) && is_exact_factor(arguments.beta_imaginary))));
}

PatchValues ErrorBound::errors_before_activation(const Patch& patch, const PatchValues& product) const {
  if (is_exact_up_to_activation_) return PatchValues(product.size());
  const Magnitudes magnitudes(data_);
  PatchValues sums = product;
  for (double& sum : sums) sum = std::abs(sum);
  if (arguments_.alpha != 0 && (!has_exact_sums_ || summation_.atomic_parts != 0))
    sums = reference_product(data_.problem(), magnitudes, patch);
  EpilogueArguments positive = arguments_;
  positive.alpha = std::abs(positive.alpha);
  positive.beta = std::abs(positive.beta);
  const auto scaled = [&](PatchValues values) {
    return apply_epilogue(type_, positive, magnitudes, patch, std::move(values), EpilogueStage::summed);
  };
  const PatchValues sizes = scaled(std::move(sums));
  const bool has_random_operand = rounds_at_random(type_, kA) || rounds_at_random(type_, kB);
  const PatchValues largest =
      has_random_operand && !has_exact_sums_ && arguments_.alpha != 0
          ? scaled(reference_product(data_.problem(), Magnitudes(data_, type_), patch))
          : sizes;

  const double unit = error_per_term(type_);
  const bool has_reduced_precision =
      summation_.is_on_gpu && !has_exact_sums_ && bits(type_.operands[kA].multiplied) <= 8;
  const double per_term = arguments_.alpha == 0   ? 0
                          : has_reduced_precision ? kReducedPrecisionErrorPerTerm
                                                  : unit;
  const double flushed = accumulator_type(type_) == DataType::f64 ? std::numeric_limits<double>::min()
                                                                  : std::numeric_limits<float>::min();
  PatchValues errors(sizes.size());
  std::size_t i = 0;
  for (std::int64_t n = patch.first[kB]; n < patch.first[kB] + patch.size[kB]; ++n) {
    for (std::int64_t m = patch.first[kA]; m < patch.first[kA] + patch.size[kA]; ++m, ++i) {
      const std::int64_t terms =
          has_exact_sums_ ? summation_.atomic_parts : std::min(data_.terms(m), data_.terms(n));
      errors[i] = largest[i] - sizes[i] +
                  largest[i] * (static_cast<double>(terms) * per_term + kEpilogueTerms * unit) + flushed;
    }
  }
  return errors;
}

// `scale` is the magnitude of what the activation's result is multiplied by.
void ErrorBound::pass_through_activation(const Patch& patch, const PatchValues& inputs, double scale,
                                         Expected& expected) const {
  const Epilogue& epilogue = type_.epilogue;
  const double threshold = arguments_.activation_arguments[0];
  for (std::int64_t i = 0; i < std::ssize(inputs); ++i) {
    double& error = expected.errors[i];
    if (epilogue.gradient) {
      const double e = epilogue.auxiliary ? data_.e(patch.batch, patch.first[kA] + i % patch.size[kA],
                                                    patch.first[kB] + i / patch.size[kA])
                                          : 0;
      error *= std::abs(activated(epilogue, arguments_, e)) + 1;
    } else if (activation_ == Activation::clipped_relu && std::abs(inputs[i] - threshold) < error) {
      error += std::abs(threshold);  // either side of the step
    } else if (activation_ == Activation::drelu && std::abs(inputs[i]) < error) {
      error = 1;
    } else {
      error *= steepest_slope(activation_, arguments_.activation_arguments, std::abs(inputs[i]) + error);
    }
    error *= scale;
    if (is_approximated_) {
      error += kApproximationError *
               (std::abs(expected.values[i]) + scale * (epilogue.gradient ? std::abs(inputs[i]) : 1));
    }
  }
}

// G * D + G is one fused operation, or two on integers, so only a D that is inexact already gains an error.
void ErrorBound::pass_through_gate(const Patch& patch, Expected& expected) const {
  for (std::int64_t i = 0; i < std::ssize(expected.values); ++i) {
    const double gate =
        data_.gate(patch.batch, patch.first[kA] + i % patch.size[kA], patch.first[kB] + i / patch.size[kA]);
    expected.errors[i] =
        expected.errors[i] * std::abs(gate) + error_per_term(type_) * std::abs(expected.values[i]);
  }
}

Expected ErrorBound::expected(const Patch& patch, EpilogueStage stage) const {
  if (is_complex(type_.output)) return expected_complex(data_, arguments_, patch, is_exact());
  const PatchValues product = arguments_.alpha == 0 ? PatchValues(patch.size[kA] * patch.size[kB])
                                                    : reference_product(data_.problem(), data_, patch);
  const auto values_at = [&](EpilogueStage end) {
    return apply_epilogue(type_, arguments_, data_, patch, product, end);
  };
  Expected expected{values_at(stage), errors_before_activation(patch, product)};
  if (stage == EpilogueStage::summed) return expected;
  const double scale = stage == EpilogueStage::scaled && type_.epilogue.scale_cd
                           ? std::abs(data_.epilogue_input(EpilogueInput::scale_d, 0))
                           : 1;
  if (activation_ == Activation::none) {
    for (double& error : expected.errors) error *= scale;
  } else if (!has_exact_value()) {
    pass_through_activation(patch, values_at(EpilogueStage::summed), scale, expected);
  }
  if (stage != EpilogueStage::scaled) return expected;
  if (type_.epilogue.has_gate() && !has_exact_value()) pass_through_gate(patch, expected);
  if (rounds_d_at_random(type_)) allow_either_neighbour(type_.output, expected);
  return expected;
}

}  // namespace heddle
