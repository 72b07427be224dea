#include "problem/test_data.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "problem/number.h"
#include "problem/rounding.h"
#include "support/math.h"

namespace heddle {
namespace {

enum Stream : std::uint8_t {
  kOperand = 0,
  kBlockScale = 2,
  kC = 4,
  kEpilogue = 5,
  kE = kEpilogue + kEpilogueInputCount,
  kSparsity,
  kGate
};

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// A hash gives the integers of 16 neighbours along K.
constexpr int kIntegersPerHash = 16;

int integer_from(std::uint64_t hash, std::int64_t k) {
  constexpr std::array<int, 16> kValues = {-3, -3, -2, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 2, 3, 3};
  return kValues[(hash >> (k % kIntegersPerHash * 4)) % kValues.size()];
}

int mantissa_bits(DataType type) {
  static const auto counts = [] {
    std::array<int, kDataTypeCount> all{};
    for (int i = 0; i < kDataTypeCount; ++i) {
      const auto holds = [&](double value) { return rounded(static_cast<DataType>(i), value) == value; };
      while (all[i] < kDoubleMantissaBits && holds(1 + std::ldexp(0.5, -all[i]))) ++all[i];
    }
    return all;
  }();
  return counts[static_cast<int>(type)];
}

// A value of `type`. Floats lie between 1/4 and 4 in magnitude, far from the denormals that a matrix unit may
// flush. Types narrower than a byte have too few values for that and take any code. Integers use up to 8
// bits.
double real_from(DataType type, std::uint64_t random) {
  if (is_integer(type)) return static_cast<std::int8_t>(random) >> (random >> 8) % 6;
  if (bits(type) < 8) return decode(type, random % (1U << bits(type)));
  const std::uint64_t sign = random >> 63 << 63;
  const std::uint64_t exponent = kDoubleBias - 2 + (random >> kDoubleMantissaBits) % 4;
  const int unused = kDoubleMantissaBits - mantissa_bits(type);
  const std::uint64_t mantissa = random % (std::uint64_t{1} << kDoubleMantissaBits) >> unused << unused;
  return std::bit_cast<double>(sign | exponent << kDoubleMantissaBits | mantissa);
}

// The pattern of spacings repeats every five rows, so that it never lines up with registers and lanes, which
// repeat in powers of two.
constexpr std::int64_t kSpacingPeriod = 5;

// The distance along K between the elements of a row of real data that are not zero.
std::int64_t spacing_of(std::int64_t row, std::int64_t k) {
  constexpr std::int64_t kSparseSpacing = 8;
  return row % kSpacingPeriod == 1   ? kSparseSpacing
         : row % kSpacingPeriod == 3 ? std::max<std::int64_t>(k, 1)
                                     : 1;
}

// With a batch stride of 0, every batch is the same matrix.
std::int64_t distinct_batch(const Strides& strides, std::int64_t batch) {
  return strides.batch == 0 ? 0 : batch;
}

// A kernel may sum an operand for the gradient of the bias before it converts it, or after.
bool is_summed(const Epilogue& epilogue, Side side) {
  return epilogue.sums_bias() && epilogue.bias_source == (side == kA ? BiasSource::a : BiasSource::b);
}

}  // namespace

TestData::TestData(const Problem& problem, std::uint64_t seed, const DataChoice& choice)
    : problem_(problem), seed_(seed), choice_(choice) {}

TestData TestData::part(int which) const {
  return TestData(problem_, which == 0 ? seed_ : mix(~seed_), choice_);
}

std::uint64_t TestData::hash(int stream, std::int64_t batch, std::int64_t row, std::int64_t column) const {
  return mix(mix(mix(seed_ + 0x9e3779b97f4a7c15 * (stream + 1)) ^ (batch << 32 | row)) + column);
}

void TestData::real_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                        std::span<double> values) const {
  const OperandType& operand = problem_.type.operands[side];
  // Nothing says how f32 is rounded to xf32, so such an operand gets values that need no rounding.
  const bool may_round = operand.multiplied != DataType::xf32 && !is_summed(problem_.type.epilogue, side);
  const DataType drawn = may_round || mantissa_bits(operand.stored) < mantissa_bits(operand.multiplied)
                             ? operand.stored
                             : operand.multiplied;
  const std::int64_t spacing = spacing_of(row, problem_.shape.k);
  const bool is_lone = spacing >= problem_.shape.k;
  const std::uint64_t of_row = hash(kOperand + int{side}, batch, row, -1);
  const std::int64_t phase = (is_lone ? of_row >> 1 : row / kSpacingPeriod) % spacing;
  // If the operand is converted to 8 bits, half of the rows with a single element test that type's limit.
  const bool overflows =
      is_lone && of_row % 2 == 0 && may_round && bits(operand.multiplied) == 8 && bits(operand.stored) > 8;
  const auto largest = [](DataType type) { return rounded(type, std::numeric_limits<float>::max()); };
  std::int64_t k = first_k;
  for (double& value : values) {
    value = spacing == 1 || k % spacing == phase ? real_from(drawn, mix(of_row + k)) : 0;
    if (overflows && value != 0) {
      constexpr double kHeldByEveryWideType = 65280;
      value = rounded(operand.stored, std::clamp(value * largest(operand.multiplied), -kHeldByEveryWideType,
                                                 kHeldByEveryWideType));
    }
    ++k;
  }
}

void TestData::stored_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                          std::span<double> values) const {
  batch = distinct_batch(problem_.shape.operands[side], batch);
  const std::int64_t end = first_k + std::ssize(values);
  if (choice_.values == Values::reals) {
    real_row(side, batch, row, first_k, values);
  } else {
    std::uint64_t random = 0;
    for (std::int64_t k = first_k; k < end; ++k) {
      if (k == first_k || k % kIntegersPerHash == 0)
        random = hash(kOperand + int{side}, batch, row, k / kIntegersPerHash);
      values[k - first_k] = integer_from(random, k);
    }
  }
  for (std::int64_t k = first_k; problem_.type.operands[side].sparse && k < end; ++k) {
    if (std::ranges::count(kept(batch, row, k / 4), k % 4) == 0) values[k - first_k] = 0;
  }
}

void TestData::operand_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                           std::span<double> values) const {
  stored_row(side, batch, row, first_k, values);
  const OperandType& operand = problem_.type.operands[side];
  if (scales_before_narrowing(problem_.type, side)) {
    const double scale = epilogue_input(side == kA ? EpilogueInput::scale_a : EpilogueInput::scale_b, 0);
    for (double& value : values) value = static_cast<float>(value * scale);
  }
  if (choice_.values == Values::integers || operand.stored == operand.multiplied) return;
  if (rounds_at_random(problem_.type, side)) {
    const double largest = rounded(operand.multiplied, HUGE_VAL);
    for (double& value : values) value = std::clamp(value, -largest, largest);
    return;
  }
  for (double& value : values) value = rounded(operand.multiplied, value);
}

std::int64_t TestData::terms(std::int64_t row) const {
  const std::int64_t k = problem_.shape.k;
  return choice_.values == Values::reals ? ceil_div(k, spacing_of(row, k)) : k;
}

std::array<int, 2> TestData::kept(std::int64_t batch, std::int64_t row, std::int64_t group) const {
  constexpr std::array<std::array<int, 2>, 6> kPairs = {{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}};
  return kPairs[hash(kSparsity, batch, row, group) % kPairs.size()];
}

double TestData::block_scale(Side side, std::int64_t batch, std::int64_t row, std::int64_t block) const {
  constexpr std::array<double, 6> kScales = {0.5, 1, 2, 0.125, 0.25, 4};
  const std::uint64_t random = hash(kBlockScale + int{side}, batch, row, block);
  if (choice_.values == Values::integers) return kScales[random % 3];
  const bool has_mantissa = problem_.type.operands[side].scale_type != DataType::e8m0;
  return kScales[random % kScales.size()] * (has_mantissa ? 1 + static_cast<double>(random >> 61) / 8 : 1);
}

// An epilogue in integers is given whole numbers, whatever type they come in.
double TestData::real_addend(DataType type, std::uint64_t random) const {
  return is_integer(problem_.type.compute) ? rounded(type, real_from(DataType::i8, random))
                                           : real_from(type, random);
}

double TestData::c(std::int64_t batch, std::int64_t m, std::int64_t n) const {
  constexpr std::array<double, 12> kValues = {-8, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 8};
  const std::uint64_t random = hash(kC, distinct_batch(problem_.shape.c, batch), m, n);
  return choice_.values == Values::reals ? real_addend(problem_.type.output, random)
                                         : kValues[random % kValues.size()];
}

double TestData::e(std::int64_t batch, std::int64_t m, std::int64_t n) const {
  const std::uint64_t random = hash(kE, batch, m, n);
  return choice_.values == Values::reals && !is_integer(problem_.type.compute)
             ? real_from(*problem_.type.epilogue.auxiliary, random)
             : integer_from(random, 0);
}

double TestData::gate(std::int64_t batch, std::int64_t m, std::int64_t n) const {
  const std::uint64_t random = hash(kGate, distinct_batch(problem_.shape.gate, batch), m, n);
  return choice_.values == Values::reals ? real_addend(choice_.gate_type, random) : integer_from(random, 0);
}

double TestData::epilogue_input(EpilogueInput input, std::int64_t index) const {
  if (choice_.omits_vectors) return input == EpilogueInput::bias ? 0 : 1;
  const std::uint64_t random = hash(kEpilogue + static_cast<int>(input), 0, index, 0);
  const bool is_real = choice_.values == Values::reals;
  if (input == EpilogueInput::bias)
    return is_real ? real_addend(choice_.bias_type, random) : integer_from(random, 0) * 2;
  // The scalars differ from each other and from 1, so that none can be dropped or swapped unseen.
  constexpr std::array<double, 5> kFactors = {-2, 0.25, 2, 0.5, -1};
  constexpr std::array<double, 5> kIntegerFactors = {-2, 2, 4, -4, -1};
  constexpr std::array<double, 5> kRealFactors = {-7.0 / 6, 5.0 / 6, 13.0 / 12, 11.0 / 12, -17.0 / 12};
  const DataType compute = problem_.type.compute;
  const std::size_t which = (index == 0 ? static_cast<std::uint64_t>(input) : random) % kFactors.size();
  if (is_integer(compute)) return kIntegerFactors[which];
  if (!is_real) return kFactors[which];
  return compute == DataType::f32 ? static_cast<float>(kRealFactors[which])
                                  : rounded(compute, kRealFactors[which]);
}

double typical_product(const ProblemType& type) { return is_integer(type.operands[kA].stored) ? 1024 : 2; }

// Real factors are thirds, whose bits repeat 0101..., so a kernel that narrows one loses at least a third of
// the last place.
EpilogueArguments test_arguments(const ProblemType& type, Values values) {
  EpilogueArguments arguments;
  const bool narrow = bits(type.output) <= 8;  // a smaller alpha keeps most results short of saturating
  arguments.alpha = is_integer(type.compute) ? (narrow ? -1 : 3) : (narrow ? 0.375 : 1.5);
  arguments.beta = -2;
  if (values == Values::reals && !is_integer(type.compute)) {
    arguments.alpha = rounded(type.compute, 4.0 / 3 / typical_product(type));
    arguments.beta = rounded(type.compute, -5.0 / 3);
  }
  if (!type.use_beta) arguments.beta = 0;
  if (!type.epilogue.bias_types.empty()) arguments.bias_type = type.epilogue.bias_types.front();
  if (type.epilogue.has_gate()) arguments.gate_type = type.epilogue.gate_types.front();
  arguments.activation = type.epilogue.any_activation ? Activation::leaky_relu : type.epilogue.activation;
  arguments.activation_arguments = test_activation_arguments(type, arguments.activation, values);
  return arguments;
}

std::array<double, 2> test_activation_arguments(const ProblemType& type, Activation activation,
                                                Values values) {
  if (values == Values::reals && !is_integer(type.compute))
    return {rounded(type.compute, 1.0 / 3), rounded(type.compute, 7.0 / 3)};
  if (activation == Activation::clipped_relu || activation == Activation::clamp) return {2, 40};
  if (is_integer(type.compute)) return {2, 2};
  return {activation == Activation::tanh ? 0.03125 : 0.5, 2};
}

}  // namespace heddle
