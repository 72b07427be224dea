#include "amd/search/model_run.h"

#include <algorithm>
#include <numeric>

#include "amd/launch/emulator_device.h"
#include "amd/launch/launch.h"
#include "emulator/timing/timing.h"
#include "problem/scale_layout.h"
#include "problem/test_data.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kModelTiles = 64;       // along M and N
constexpr int kModelIterations = 6;   // beyond those of the exit loops: two of each copy of an unrolled loop
constexpr int kModelAlignment = 256;  // of leading dimensions, so that rows start on cache lines
constexpr int kModelSplits = 2;       // every part of K runs the same loop, so a few serve as well as many

Shape model_shape(const Kernel& kernel) {
  const Solution& solution = kernel.solution;
  const auto rows = [&](Side side) {
    return round_up(std::int64_t{kModelTiles} * kernel.macro_tile[side],
                    std::lcm(kModelAlignment, solution.operands[side].assert_free_multiple));
  };
  const int depth = (solution.prefetch_global_read + kModelIterations) * kernel.plan().iteration_depth *
                    std::clamp(solution.global_split_u, 1, kModelSplits);
  return with_least_strides(
      kernel.type, {.m = rows(kA),
                    .n = rows(kB),
                    .k = round_up(depth, std::lcm(kModelAlignment, solution.assert_summation_multiple))});
}

// A worker of Stream-K runs all its tiles, so this leaves each one or two, the first of them whole. The
// strides stay.
void fit_tiles_to_workers(const Kernel& kernel, Call& call) {
  const Solution& solution = kernel.solution;
  const auto [most_m, most_n] = count_clusters(kernel.plan(), call.shape);
  const std::int64_t workers = std::min(work_split(kernel.plan(), call, 0).stream.workers, most_m * most_n);
  call.work_split.put("StreamKGrid", static_cast<int>(workers));
  const auto rows = [&](Side side, std::int64_t clusters) {
    const std::int64_t wanted = clusters * solution.cluster_dim[side] * kernel.macro_tile[side];
    return std::min(call.shape.rows(side), round_up(wanted, solution.operands[side].assert_free_multiple));
  };
  const std::int64_t along_n = ceil_div(workers, most_m);
  call.shape.m = rows(kA, ceil_div(workers, along_n));
  call.shape.n = rows(kB, along_n);
}

}  // namespace

std::shared_ptr<const emulator::Run> model_run(const Kernel& kernel, const KernelCode& code,
                                               const emulator::timing::Options& options) {
  const auto run = std::make_shared<emulator::Run>();
  const std::unique_ptr<Device> device = open_emulator_device(
      {.timing = options, .after_run = [&](emulator::Run made) { *run = std::move(made); }});
  Call call{.shape = model_shape(kernel), .arguments = test_arguments(kernel.type)};
  if (kernel.solution.global_split_u > kModelSplits) call.work_split.put("GlobalSplitU", kModelSplits);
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
  if (kernel.solution.stream_k != 0) fit_tiles_to_workers(kernel, call);
  const Patch tile{.size = {kernel.macro_tile[kA], kernel.macro_tile[kB]}};
  device->run(kernel, code, call, {.patches = {&tile, 1}, .threads = 1});
  return run;
}

int model_residents(const Kernel& kernel, const emulator::Run& run) {
  const int share = ceil_div(kModelTiles * kModelTiles, kernel.plan().target->compute_units);
  return kernel.is_stream_k ? 1 : std::clamp(run.profile.workgroups_per_unit, 1, share);
}

std::array<double, kLatencyCases.size()> loop_cycles(const emulator::Program& program,
                                                     const emulator::Run& run, int residents) {
  emulator::Launch launch;
  launch.grid = {static_cast<std::uint32_t>(residents), 1, 1};
  std::array<double, kLatencyCases.size()> cycles{};
  for (std::size_t i = 0; i < cycles.size(); ++i) {
    launch.timing = kLatencyCases[i];
    launch.timing.compute_units = 1;
    emulator::Run timed;
    emulator::timing::estimate(program.kernel(), launch, run.profile, timed);
    cycles[i] = timed.main_loop_cycles;
  }
  return cycles;
}

}  // namespace heddle::amd
