// What `check` cannot tell from one launch: that stochastic rounding is random, and that it has no bias.
#include "problem/rounding.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "backend/backend.h"
#include "problem/number.h"
#include "problem/plain_type.h"
#include "runtime/device_matrix.h"

namespace heddle {
namespace {

constexpr int kEdge = 32;
constexpr int kDepth = 128;

// D of a product whose A is `a` throughout and whose B is 1.
PatchValues constant_product(Arch arch, const ProblemType& type, double a, double alpha, std::uint32_t seed,
                             double scale_a = 0) {
  Settings settings;
  settings.put("MatrixInstruction", std::vector{16, 16, arch == Arch::gfx1250 ? 64 : 32, 1, 1, 1, 1, 1, 1});
  const auto kernel = plan_kernel(arch, type, settings);
  const auto device = backend_for(arch).open_emulator();
  Call call{.shape = with_least_strides(type, {.m = kEdge, .n = kEdge, .k = kDepth}),
            .arguments = {.alpha = alpha},
            .rounding_seed = seed};
  const auto filled = [&](DataType element, int count, double value) {
    DeviceMatrix matrix{.type = element};
    matrix.allocate(*device, "input", Access::read_only, count, 1, 1);
    matrix.write(*device, 0, std::vector(count, encode(element, value)));
    return matrix.address;
  };
  for (const Side side : kSides)
    call.operands[side] = filled(type.operands[side].stored, kEdge * kDepth, side == kA ? a : 1);
  if (scale_a != 0) call.epilogue_input(EpilogueInput::scale_a) = filled(DataType::f32, 1, scale_a);
  DeviceMatrix d{.type = type.output, .strides = call.shape.d};
  d.allocate(*device, "D", Access::read_write, kEdge, kEdge, 1);
  call.d = d.address;
  EXPECT_TRUE(device->run(*kernel, kernel->generate({}), call, {.threads = 1}).findings.empty());
  return d.read_patch(*device, {0, {0, 0}, {kEdge, kEdge}});
}

double mean_of(const PatchValues& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

DataType fp8_of(Arch arch) { return has_fnuz_floats(arch) ? DataType::e4m3_fnuz : DataType::e4m3; }

ProblemType narrowing_a(Arch arch) {
  ProblemType type = plain_type({fp8_of(arch), fp8_of(arch)}, DataType::f32, {true, true});
  type.operands[kA].stored = DataType::f16;
  return type;
}

class Narrowing : public testing::TestWithParam<Arch> {};

// Between 1 and 2 a step of e4m3 is 1/8, so rounding to the nearest would be off by 1/32.
constexpr double kOffGrid = 1 + 1.0 / 32;
constexpr double kChance = 0.006;  // over three standard errors of the mean of 1,024 independent roundings

TEST_P(Narrowing, KeepsTheMeanOfAnOperand) {
  ProblemType type = narrowing_a(GetParam());
  EXPECT_EQ(mean_of(constant_product(GetParam(), type, kOffGrid, 1.0 / kDepth, 1)), 1);
  type.stochastic_rounding = true;
  const PatchValues first = constant_product(GetParam(), type, kOffGrid, 1.0 / kDepth, 1);
  const PatchValues second = constant_product(GetParam(), type, kOffGrid, 1.0 / kDepth, 2);
  EXPECT_NEAR(mean_of(first), kOffGrid, kChance);
  EXPECT_NEAR(mean_of(second), kOffGrid, kChance);
  EXPECT_NE(first, second);
}

TEST_P(Narrowing, KeepsTheMeanOfD) {
  const DataType fp8 = fp8_of(GetParam());
  ProblemType type = plain_type({fp8, fp8}, fp8, {true, true});
  type.stochastic_rounding = true;
  const PatchValues first = constant_product(GetParam(), type, -1, kOffGrid / kDepth, 1);
  EXPECT_NEAR(mean_of(first), -kOffGrid, kChance);
  EXPECT_EQ(first, constant_product(GetParam(), type, -1, kOffGrid / kDepth, 1));
  EXPECT_NE(first, constant_product(GetParam(), type, -1, kOffGrid / kDepth, 2));
}

TEST_P(Narrowing, ScalesAnOperandIntoRangeFirst) {
  ProblemType type = narrowing_a(GetParam());
  type.epilogue.scale_a = type.epilogue.scale_b = Scaling::scalar;
  EXPECT_EQ(mean_of(constant_product(GetParam(), type, 4096, 1.0 / kDepth, 0, 1.0 / 64)), 64);
}

INSTANTIATE_TEST_SUITE_P(EachTarget, Narrowing, testing::Values(Arch::gfx942, Arch::gfx950, Arch::gfx1250));

TEST(Neighbours, EncloseAValueUnlessItSaturates) {
  const auto expect = [](double value, double least, double most) {
    EXPECT_EQ(neighbours(DataType::e4m3, value).least, least) << value;
    EXPECT_EQ(neighbours(DataType::e4m3, value).most, most) << value;
  };
  expect(1.01, 1, 1.125);
  expect(-1.99, -2, -1.875);
  expect(1.5, 1.5, 1.5);
  expect(1e-9, 0, 0x1p-9);
  expect(1000, 448, 448);
}

}  // namespace
}  // namespace heddle
