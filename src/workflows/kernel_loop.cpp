#include "workflows/kernel_loop.h"

#include <algorithm>
#include <sstream>

#if HEDDLE_AMD
#include "amd/custom/judge.h"
#include "amd/loop/subtile.h"
#include "runtime/amd/custom_schedule.h"
#include "runtime/amd/model_run.h"
#endif

namespace heddle {
namespace {

using schedule::custom::Error;
using schedule::custom::Table;

[[noreturn]] void fail_not_amd(const runtime::Kernel& kernel) {
  throw InputError("only AMD kernels have this kind of schedule, and the target is {}", name(kernel.arch));
}

}  // namespace

#if HEDDLE_AMD

namespace {

const runtime::AmdKernel& as_amd(const runtime::Kernel& kernel) {
  if (!is_amd(kernel.arch)) fail_not_amd(kernel);
  return dynamic_cast<const runtime::AmdKernel&>(kernel);
}

}  // namespace

std::optional<schedule::Input> scheduler_input(const BuiltKernel& built) {
  AmdPlan plan = as_amd(*built.kernel).plan();
  plan.solution = built.code.solution;
  return plan.solution.use_subtile_impl ? std::optional(amd::subtile_input(plan)) : std::nullopt;
}

Table exported_table(const runtime::Kernel& kernel) {
  return runtime::main_loop_table(as_amd(kernel), {as_amd(kernel).plan(), kernel.name});
}

std::vector<Error> validate_for(const runtime::Kernel& kernel, const Table& table) {
  const amd::custom::Generated generated(as_amd(kernel).plan(), kernel.name);
  const amd::custom::Judge judge(generated.loop());
  return validate(table, std::cref(judge));
}

std::vector<LoopEstimate> estimate_loop(const BuiltKernel& built) {
  std::vector<LoopEstimate> estimates;
  for (const emulator::timing::Options& options : runtime::kLatencyCases) {
    const auto run = runtime::model_run(as_amd(*built.kernel), built.code, options);
    estimates.push_back({options.memory_latency_scale, options.lds_latency_scale, run->main_loop_cycles,
                         run->main_loop_matrix_busy});
  }
  return estimates;
}

#else

std::vector<LoopEstimate> estimate_loop(const BuiltKernel& built) { fail_not_amd(*built.kernel); }
std::optional<schedule::Input> scheduler_input(const BuiltKernel& built) { fail_not_amd(*built.kernel); }
Table exported_table(const runtime::Kernel& kernel) { fail_not_amd(kernel); }
std::vector<Error> validate_for(const runtime::Kernel& kernel, const Table& /*table*/) {
  fail_not_amd(kernel);
}

#endif

std::array<std::vector<std::string>, kLoopParts.size()> loop_listings(const std::string& assembly) {
  // The labels that start each part, and then those that start none.
  constexpr std::array<std::string_view, 7> kLabels = {".Lpreloop", ".Lmain_loop",   ".Lngll",    ".Lnll",
                                                       ".Ltail",    ".Lblocks_done", ".Lepilogue"};
  std::array<std::vector<std::string>, kLoopParts.size()> parts;
  std::size_t part = kLabels.size();
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    const auto* label =
        std::ranges::find_if(kLabels, [&](std::string_view start) { return line.starts_with(start); });
    if (label != kLabels.end()) part = label - kLabels.begin();
    if (part < parts.size()) parts[part].push_back(line);
  }
  return parts;
}

}  // namespace heddle
