#include "problem/problem.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>

#include "problem/error_bound.h"
#include "problem/number.h"
#include "problem/plain_type.h"
#include "problem/test_data.h"
#include "support/error.h"

namespace heddle {
namespace {

using enum DataType;
using testing::ElementsAre;

constexpr std::array kNarrowFloats = {f16, bf16, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, e2m3, e3m2, e2m1};

// The largest and the least positive value of each format, from the IEEE, OCP and AMD definitions.
TEST(Number, HasEachFormatsRange) {
  const std::array<std::pair<double, double>, 9> ranges = {{{65504, 0x1p-24},
                                                            {0x1.fep127, 0x1p-133},
                                                            {448, 0x1p-9},
                                                            {57344, 0x1p-16},
                                                            {240, 0x1p-10},
                                                            {57344, 0x1p-17},
                                                            {7.5, 0.125},
                                                            {28, 0.0625},
                                                            {6, 0.5}}};
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const DataType type = kNarrowFloats[i];
    double largest = 0;
    for (std::uint64_t code = 0; code >> bits(type) == 0; ++code) {
      if (std::isfinite(decode(type, code))) largest = std::max(largest, decode(type, code));
    }
    EXPECT_EQ(std::pair(largest, decode(type, 1)), ranges[i]) << name(type);
  }
}

TEST(Number, EncodesEveryValueToItselfAndTiesToEven) {
  for (const DataType type : kNarrowFloats) {
    for (std::uint64_t code = 0; code >> bits(type) == 0; ++code) {
      const double value = decode(type, code);
      if (!std::isfinite(value)) continue;
      ASSERT_EQ(encode(type, value), code) << name(type);
      const double next = decode(type, code + 1);
      if (code + 1 >= 1U << (bits(type) - 1) || !std::isfinite(next)) continue;
      const double tie = (value + next) / 2;
      ASSERT_EQ(encode(type, tie), code + code % 2) << name(type);
      ASSERT_EQ(encode(type, std::nextafter(tie, 0)), code) << name(type);
      ASSERT_EQ(encode(type, std::nextafter(tie, next)), code + 1) << name(type);
    }
  }
}

TEST(Number, OverflowsAndKeepsNaN) {
  EXPECT_EQ(rounded(f16, 65520), HUGE_VAL);
  EXPECT_EQ(rounded(e4m3, 1e9), 448);
  EXPECT_EQ(rounded(e5m2, -HUGE_VAL), -57344);
  EXPECT_EQ(rounded(i8, 300), 127);
  EXPECT_EQ(rounded(i32, -2.5), -2);
  EXPECT_EQ(rounded(xf32, 1 + 0x1p-11), 1);
  EXPECT_EQ(encode(e4m3_fnuz, -0.0), 0U);
  EXPECT_EQ(decode(e8m0, 130), 8);
  for (const DataType type : {f64, f32, f16, bf16, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, e8m0}) {
    EXPECT_TRUE(std::isnan(rounded(type, NAN))) << name(type);
    EXPECT_TRUE(
        std::isnan(decode(type, load_element(type, std::string(8, static_cast<char>(poison_byte(type))), 0))))
        << name(type);
  }
}

TEST(Number, PacksNarrowElementsLittleEndian) {
  std::string bytes(3, '\0');
  for (const std::size_t i : {3, 0, 2, 1}) store_element(e2m3, bytes, 6 * i, 0x21 + i);
  EXPECT_EQ(bytes, "\xa1\x38\x92");
  EXPECT_EQ(load_element(e2m3, bytes, 6), 0x22U);
}

TEST(Size, IsReadBackOrRefused) {
  for (const char* text : {"263x520x333", "0x1x2x3", "2147483647x1x1"})
    EXPECT_EQ(size_text(parse_size(text)), text);
  for (const char* text :
       {"", "4x4", "4x4x", "4x4x4x4x4", "-1x2x3", "2147483648x1x1", "1.5x2x3", "4 x 4 x 4"}) {
    EXPECT_THROW(parse_size(text), InputError) << text;
  }
}

TEST(Reference, IsThePlainTripleLoop) {
  EXPECT_TRUE(rc::check([] {
    Problem problem{plain_type({e4m3, e4m3}, f32, {true, true}), {40, 40, *rc::gen::inRange(0, 600), 3}};
    problem.type.operands[kA].scale_block = *rc::gen::element(0, 32);
    problem.shape = with_least_strides(problem.type, problem.shape);
    const TestData data(problem);
    const Patch patch{2, {*rc::gen::inRange(0, 30), 5}, {*rc::gen::inRange(1, 10), *rc::gen::inRange(1, 10)}};
    const PatchValues product = reference_product(problem, data, patch);
    for (std::int64_t i = 0; i < std::ssize(product); ++i) {
      const std::int64_t m = patch.first[kA] + i % patch.size[kA];
      double sum = 0;
      for (std::int64_t k = 0; k < problem.shape.k; ++k) {
        const double scale =
            problem.type.operands[kA].scale_block != 0 ? data.block_scale(kA, 2, m, k / 32) : 1;
        PerSide<double> factors = {};
        data.operand_row(kA, 2, m, k, {&factors[kA], 1});
        data.operand_row(kB, 2, 5 + i / patch.size[kA], k, {&factors[kB], 1});
        sum += scale * factors[kA] * factors[kB];
      }
      RC_ASSERT(product[i] == sum);
    }
  }));
}

struct Primes final : EpilogueInputs {
  [[nodiscard]] double e(std::int64_t /*batch*/, std::int64_t /*m*/, std::int64_t /*n*/) const override {
    return NAN;
  }
  [[nodiscard]] double c(std::int64_t /*batch*/, std::int64_t m, std::int64_t /*n*/) const override {
    return m == 0 ? 17 : NAN;
  }
  [[nodiscard]] double epilogue_input(EpilogueInput input, std::int64_t index) const override {
    return std::array{2, 3, 5, 7, 11, 13}.at(static_cast<int>(input)) + 100.0 * static_cast<double>(index);
  }
};

TEST(Reference, AppliesTheEpilogueInOrder) {
  const ProblemType type{.epilogue = {.scale_a = Scaling::scalar,
                                      .scale_b = Scaling::vector,
                                      .scale_cd = true,
                                      .alpha_vector = VectorAxis::m,
                                      .bias = VectorAxis::n,
                                      .activation = Activation::relu}};
  EXPECT_THAT(apply_epilogue(type, {.alpha = 0.5, .beta = 4}, Primes(), {0, {0, 0}, {1, 2}}, {10, -10}),
              ElementsAre(7 * (0.5 * 11 * 2 * 3 * 10 + 4 * 5 * 17 + 13), 0));
  EXPECT_THAT(apply_epilogue({}, {.alpha = 2, .beta = 0}, Primes(), {0, {1, 0}, {1, 1}}, {10}),
              ElementsAre(20));  // C is NaN
}

// PyTorch's values at 1.
TEST(Reference, HasTheUsualActivations) {
  for (const auto& [activation, value] : {std::pair(Activation::gelu, 0.8411920),
                                          {Activation::silu, 0.7310586},
                                          {Activation::sigmoid, 0.7310586},
                                          {Activation::tanh, 0.7615942},
                                          {Activation::dgelu, 1.0829641},
                                          {Activation::gelu_erf, 0.8413447}}) {
    EXPECT_NEAR(
        apply_epilogue({.epilogue = {.activation = activation}}, {}, Primes(), {0, {0, 0}, {1, 1}}, {1})[0],
        value, 1e-6);
  }
}

TEST(ErrorBound, RefusesTheNeighbourOfAnExactResult) {
  EXPECT_TRUE(is_within(bf16, 257, 0, 256));
  EXPECT_FALSE(is_within(bf16, 257, 0, 258));
  EXPECT_TRUE(is_within(bf16, 257, 0.001, 258));
  EXPECT_FALSE(is_within(bf16, 257, 0.001, NAN));
}

// Whether all of a patch is within the bound, if each addition goes through `add`.
template <typename Add>
bool accepts_sums(DataType input, const Summation& summation, Add add) {
  Problem problem{plain_type({input, input}, f32, {true, true}), {20, 20, 128}};
  problem.shape = with_least_strides(problem.type, problem.shape);
  const TestData data(problem, 0, {Values::reals});
  const auto [values, errors] = ErrorBound(data, {}, summation).expected({0, {0, 0}, {20, 20}});
  PerSide<std::array<double, 128>> rows;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    data.operand_row(kA, 0, i % 20, 0, rows[kA]);
    data.operand_row(kB, 0, i / 20, 0, rows[kB]);
    double sum = 0;
    for (std::size_t k = 0; k < rows[kA].size(); ++k) sum = add(sum, rows[kA][k], rows[kB][k]);
    if (!is_within(f32, values[i], errors[i], sum)) return false;
  }
  return true;
}

double truncated(double value, int digits) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::trunc(std::ldexp(fraction, digits)), exponent - digits);
}

TEST(ErrorBound, AllowsTruncatedSumsButNotTruncatedInputs) {
  const auto keeping = [](int sum_digits, int input_digits) {
    return [=](double sum, double a, double b) {
      return truncated(sum + truncated(a, input_digits) * b, sum_digits);
    };
  };
  EXPECT_TRUE(accepts_sums(f32, {}, keeping(24, 24)));
  EXPECT_FALSE(accepts_sums(f32, {}, keeping(24, 18)));
  EXPECT_TRUE(accepts_sums(e4m3, {.is_on_gpu = true}, keeping(14, 4)));
  EXPECT_FALSE(accepts_sums(e4m3, {.is_on_gpu = true}, keeping(14, 3)));
}

}  // namespace
}  // namespace heddle
