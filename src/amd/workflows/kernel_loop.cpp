#include "amd/workflows/kernel_loop.h"

#include "amd/codegen/loop/subtile.h"
#include "amd/search/model_run.h"
#include "backend/hand_written.h"

namespace heddle::amd {

std::optional<schedule::Input> scheduler_input(const BuiltKernel& built) {
  const Kernel& kernel = Kernel::of(*built.kernel);
  Plan plan = kernel.plan();
  plan.solution = solution_of(kernel, built.code);
  return plan.solution.use_subtile_impl ? std::optional(subtile_input(plan)) : std::nullopt;
}

std::vector<LoopEstimate> estimate_loop(const BuiltKernel& built) {
  std::vector<LoopEstimate> estimates;
  for (const emulator::timing::Options& options : kLatencyCases) {
    const auto run = model_run(Kernel::of(*built.kernel), built.code, options);
    estimates.push_back({options.memory_latency_scale, options.lds_latency_scale, run->main_loop_cycles,
                         run->main_loop_matrix_busy});
  }
  return estimates;
}

std::array<std::vector<std::string>, kLoopParts.size()> loop_listings(const BuiltKernel& built) {
  if (names_hand_written(built.given)) return {};
  const Compiled code = Kernel::of(*built.kernel).compile({});
  const auto lines = [&](auto... regions) { return code.lines_in(std::array{regions...}); };
  return {lines(Region::preloop), lines(Region::main_loop, Region::main_loop_end), lines(Region::ngll),
          lines(Region::nll), lines(Region::tail)};
}

}  // namespace heddle::amd
