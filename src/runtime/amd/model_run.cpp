#include "runtime/amd/model_run.h"

#include <algorithm>
#include <numeric>

#include "problem/test_data.h"
#include "runtime/amd/emulator_device.h"
#include "runtime/scale_layout.h"
#include "support/math.h"

namespace heddle::runtime {
namespace {

constexpr int kModelTiles = 64;  // along M and N
constexpr int kModelTrips = 12;
constexpr int kModelAlignment = 256;  // of leading dimensions, so that rows start on cache lines

Shape model_shape(const AmdKernel& kernel) {
  const Solution& solution = kernel.solution;
  const auto rows = [&](Side side) {
    return round_up(std::int64_t{kModelTiles} * kernel.macro_tile[side],
                    std::lcm(kModelAlignment, solution.operands[side].assert_free_multiple));
  };
  const int depth = kModelTrips * kernel.plan().trip_depth * std::max(solution.global_split_u, 1);
  return with_least_strides(
      kernel.type, {.m = rows(kA),
                    .n = rows(kB),
                    .k = round_up(depth, std::lcm(kModelAlignment, solution.assert_summation_multiple))});
}

}  // namespace

std::shared_ptr<const emulator::Run> model_run(const AmdKernel& kernel, const KernelCode& code,
                                               const emulator::timing::Options& options) {
  const std::unique_ptr<Device> device = open_emulator_device();
  Call call{.shape = model_shape(kernel), .arguments = test_arguments(kernel.type)};
  const Shape& shape = call.shape;
  // Memory that is never written costs nothing, so one size of buffer serves every input.
  const std::uint64_t bytes = sizeof(double) * std::max(shape.m, shape.k) * std::max(shape.n, shape.k) +
                              sizeof(double) * std::max(shape.m, shape.n) * shape.k;
  const Address zeros = device->allocate("zeros", bytes, 0, Access::read_only);
  call.d = device->allocate("D", bytes, 0, Access::read_write);
  call.e = device->allocate("E", bytes, 0, Access::read_write);
  call.amax = device->allocate("amax", bytes, 0, Access::read_write);
  call.c = call.metadata = zeros;
  call.operands.fill(zeros);
  call.block_scales.fill(zeros);
  call.epilogue_inputs.fill(zeros);
  for (const Side side : kSides) {
    const OperandType& operand = kernel.type.operands[side];
    if (operand.sparse)
      call.metadata_strides = {operand.metadata_k_contiguous ? shape.k / 8 : shape.rows(side), 0};
    if (operand.scale_block == 0) continue;
    call.block_scale_strides[side] =
        ScaleLayout(kernel.solution.mx_scale_format, operand, shape.rows(side), shape.k).strides();
  }
  const Patch tile{.size = {kernel.macro_tile[kA], kernel.macro_tile[kB]}};
  return device->run(kernel, code, call, {.patches = {&tile, 1}, .threads = 1, .timing = options}).run;
}

}  // namespace heddle::runtime
