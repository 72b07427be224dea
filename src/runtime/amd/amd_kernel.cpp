#include "runtime/amd/amd_kernel.h"

#include <fmt/core.h>

#include <algorithm>

#include "amd/generate.h"
#include "runtime/amd/launch.h"

namespace heddle::runtime {

AmdKernel::AmdKernel(Arch target, const ProblemType& problem_type, const Solution& wanted)
    : plan_(plan_amd(target, problem_type, wanted)) {
  arch = target;
  type = problem_type;
  solution = plan_.solution;
  macro_tile = plan_.macro_tile();
  threads = plan_.threads();
  lds_bytes = plan_.lds_bytes;
  superseded = plan_.superseded;
}

KernelCode AmdKernel::generate(const GenerateOptions& options) const {
  amd::Kernel made = amd::generate(plan_, name,
                                   {.full_waits = options.full_waits,
                                    .interleave = !options.no_interleave,
                                    .after_pass = options.after_pass});
  return {std::move(made.assembly),
          std::move(made.code_object),
          std::move(made.solution),
          made.vgprs,
          made.agprs,
          made.sgprs,
          made.code_bytes};
}

std::optional<std::string> AmdKernel::why_not_applicable(const Call& call) const {
  const WorkSplit split = work_split(plan_, call.work_split);
  if (split.splits > 1 && solution.global_split_u == 0) return "a kernel with GlobalSplitU 0 cannot split K";
  if (!type.batched && call.shape.batch != 1) return "the ProblemType is not Batched";
  if (auto reason = heddle::why_not_applicable(plan_, call.shape)) return reason;
  if (split.splits > 1 && call.shape.batch > 1 && (call.shape.m * call.shape.n) >> 32 != 0) {
    return "the workspace's batch stride does not fit 32 bits";
  }
  return std::nullopt;
}

}  // namespace heddle::runtime
