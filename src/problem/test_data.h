// Inputs for checking a kernel. Each value is a hash of its position, so a few tiles of a huge problem
// cost only their own rows. The values are small integers and the scales powers of two: every type holds
// them, and their sums are exact in any order, so a right kernel equals the reference bit for bit.
#pragma once

#include <cstdint>

#include "problem/reference.h"

namespace heddle {

class TestData final : public Inputs {
 public:
  // No element of A or B is 0, so no product can go missing unseen.
  static constexpr int kLargestElement = 3;

  explicit TestData(const Problem& problem, std::uint64_t seed = 0) : problem_(problem), seed_(seed) {}

  [[nodiscard]] int element(Side side, std::int64_t batch, std::int64_t row, std::int64_t k) const;

  // Of a sparse operand: the places, in a group of four along K, that operand_row leaves nonzero.
  [[nodiscard]] std::array<int, 2> kept(std::int64_t batch, std::int64_t row, std::int64_t group) const;

  void operand_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                   std::span<double> values) const override;
  [[nodiscard]] double block_scale(Side side, std::int64_t batch, std::int64_t row,
                                   std::int64_t block) const override;
  [[nodiscard]] double c(std::int64_t batch, std::int64_t m, std::int64_t n) const override;
  [[nodiscard]] double e(std::int64_t batch, std::int64_t m, std::int64_t n) const override;
  [[nodiscard]] double epilogue_input(EpilogueInput input, std::int64_t index) const override;

 private:
  [[nodiscard]] std::uint64_t hash(int stream, std::int64_t batch, std::int64_t row,
                                   std::int64_t column) const;

  Problem problem_;
  std::uint64_t seed_;
};

// An alpha and a beta that are neither 0 nor 1, keep the arithmetic exact and make the output round.
EpilogueArguments test_arguments(const ProblemType& type);

// Arguments for `activation` under which each of them matters.
std::array<double, 2> test_activation_arguments(const ProblemType& type, Activation activation);

// Judges the elements of D that a kernel computed from TestData.
class Tolerance {
 public:
  Tolerance(const ProblemType& type, const EpilogueArguments& arguments);

  // False only with a transcendental activation, or an alpha or beta with too many digits.
  [[nodiscard]] bool is_exact() const { return relative_ == 0; }
  // `expected` is not yet rounded to D's type.
  [[nodiscard]] bool accepts(double expected, double actual) const;

 private:
  DataType output_;
  double relative_ = 0;
  double floor_ = 1;  // the size of the terms that may have cancelled
};

}  // namespace heddle
