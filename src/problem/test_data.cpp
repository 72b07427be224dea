#include "problem/test_data.h"

#include <algorithm>
#include <cmath>

#include "problem/number.h"

namespace heddle {
namespace {

enum Stream : std::uint8_t {
  kOperand = 0,
  kBlockScale = 2,
  kC = 4,
  kEpilogue = 5,
  kE = kEpilogue + kEpilogueInputCount,
  kSparsity
};

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// A hash gives the elements of 16 neighbours along K.
constexpr int kElementsPerHash = 16;

int element_from(std::uint64_t hash, std::int64_t k) {
  constexpr std::array<int, 16> kValues = {-3, -3, -2, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 2, 3, 3};
  return kValues[(hash >> (k % kElementsPerHash * 4)) % kValues.size()];
}

// With a batch stride of 0, every batch is the same matrix.
std::int64_t distinct_batch(const Strides& strides, std::int64_t batch) {
  return strides.batch == 0 ? 0 : batch;
}

// Whether multiplying by `factor` leaves the test data's sums exact.
bool is_short(double factor) { return std::abs(factor) <= 16 && factor * 8 == std::round(factor * 8); }

}  // namespace

std::uint64_t TestData::hash(int stream, std::int64_t batch, std::int64_t row, std::int64_t column) const {
  return mix(mix(mix(seed_ + 0x9e3779b97f4a7c15 * (stream + 1)) ^ (batch << 32 | row)) + column);
}

int TestData::element(Side side, std::int64_t batch, std::int64_t row, std::int64_t k) const {
  batch = distinct_batch(problem_.shape.operands[side], batch);
  return element_from(hash(kOperand + int{side}, batch, row, k / kElementsPerHash), k);
}

void TestData::operand_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                           std::span<double> values) const {
  batch = distinct_batch(problem_.shape.operands[side], batch);
  std::uint64_t bits = 0;
  std::int64_t k = first_k;
  for (double& value : values) {
    if (k == first_k || k % kElementsPerHash == 0)
      bits = hash(kOperand + int{side}, batch, row, k / kElementsPerHash);
    const bool dropped =
        problem_.type.operands[side].sparse && std::ranges::count(kept(batch, row, k / 4), k % 4) == 0;
    value = dropped ? 0 : element_from(bits, k);
    ++k;
  }
}

std::array<int, 2> TestData::kept(std::int64_t batch, std::int64_t row, std::int64_t group) const {
  constexpr std::array<std::array<int, 2>, 6> kPairs = {{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}};
  return kPairs[hash(kSparsity, batch, row, group) % kPairs.size()];
}

double TestData::block_scale(Side side, std::int64_t batch, std::int64_t row, std::int64_t block) const {
  constexpr std::array<double, 3> kScales = {0.5, 1, 2};
  return kScales[hash(kBlockScale + int{side}, batch, row, block) % kScales.size()];
}

double TestData::c(std::int64_t batch, std::int64_t m, std::int64_t n) const {
  constexpr std::array<double, 12> kValues = {-8, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 8};
  return kValues[hash(kC, distinct_batch(problem_.shape.c, batch), m, n) % kValues.size()];
}

double TestData::e(std::int64_t batch, std::int64_t m, std::int64_t n) const {
  return element_from(hash(kE, batch, m, n), 0);
}

double TestData::epilogue_input(EpilogueInput input, std::int64_t index) const {
  const std::uint64_t bits = hash(kEpilogue + static_cast<int>(input), 0, index, 0);
  if (input == EpilogueInput::bias) return element_from(bits, 0) * 2;
  // The scalars differ from each other and from 1, so that none can be dropped or swapped unseen.
  constexpr std::array<double, 5> kFactors = {-2, 0.25, 2, 0.5, -1};
  constexpr std::array<double, 5> kIntegerFactors = {-2, 2, 4, -4, -1};
  const auto& factors = is_integer(problem_.type.compute) ? kIntegerFactors : kFactors;
  return factors[(index == 0 ? static_cast<std::uint64_t>(input) : bits) % factors.size()];
}

EpilogueArguments test_arguments(const ProblemType& type) {
  EpilogueArguments arguments;
  const bool narrow = bits(type.output) <= 8;  // a smaller alpha keeps most results short of saturating
  arguments.alpha = is_integer(type.compute) ? (narrow ? -1 : 3) : (narrow ? 0.375 : 1.5);
  arguments.beta = type.use_beta ? -2 : 0;
  if (!type.epilogue.bias_types.empty()) arguments.bias_type = type.epilogue.bias_types.front();
  arguments.activation = type.epilogue.any_activation ? Activation::leaky_relu : type.epilogue.activation;
  arguments.activation_arguments = test_activation_arguments(type, arguments.activation);
  return arguments;
}

std::array<double, 2> test_activation_arguments(const ProblemType& type, Activation activation) {
  if (activation == Activation::clipped_relu) return {2, 40};
  if (is_integer(type.compute)) return {2, 2};
  return {activation == Activation::tanh ? 0.03125 : 0.5, 2};
}

Tolerance::Tolerance(const ProblemType& type, const EpilogueArguments& arguments) : output_(type.output) {
  constexpr std::array kExact = {Activation::none, Activation::abs, Activation::clipped_relu,
                                 Activation::leaky_relu, Activation::relu};
  if (std::ranges::count(kExact, activation_of(type.epilogue, arguments)) == 0) relative_ = 2e-5;
  if (!is_integer(type.compute) && !(is_short(arguments.alpha) && is_short(arguments.beta))) {
    relative_ = std::max(relative_, type.compute == DataType::f64 ? 1e-14 : 1e-6);
    const bool adds_vectors = type.epilogue.bias != VectorAxis::none;
    floor_ = 16 * std::abs(arguments.beta) + (adds_vectors || relative_ > 1e-6 ? 8 : 0);
  }
}

bool Tolerance::accepts(double expected, double actual) const {
  if (is_exact()) return actual == rounded(output_, expected);
  const double slack = relative_ * (std::abs(expected) + floor_);
  return actual >= rounded(output_, expected - slack) && actual <= rounded(output_, expected + slack);
}

}  // namespace heddle
