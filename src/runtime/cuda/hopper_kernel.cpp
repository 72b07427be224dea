#include "runtime/cuda/hopper_kernel.h"

#include "hopper/generate.h"
#include "plan/hopper/routes.h"
#include "runtime/call.h"
#include "support/error.h"

namespace heddle::runtime {

HopperKernel::HopperKernel(const ProblemType& problem_type, const Solution& wanted)
    : wanted_(wanted), plan_(hopper::make_plan(problem_type, wanted)) {
  arch = Arch::sm_90a;
  type = problem_type;
  solution = hopper::derived_solution(plan_, wanted);
  macro_tile = plan_.macro_tile();
  threads = plan_.threads;
  lds_bytes = plan_.shared_bytes;
}

KernelCode HopperKernel::generate(const GenerateOptions& /*options*/) const {
  KernelCode code{
      .assembly = hopper::generate_ptx(plan_, name), .solution = solution, .vgprs = plan_.consumer_registers};
  code.code_bytes = static_cast<int>(code.assembly.size());
  return code;
}

std::optional<std::string> HopperKernel::why_not_applicable(const Call& call) const {
  if (!type.batched && call.shape.batch != 1) return "the ProblemType is not Batched";
  try {
    hopper::make_plan(
        type, hopper::with_routes(make_solution(arch, call.work_split, wanted_), {type, call.shape}, {}));
  } catch (const Rejection& rejection) {
    return rejection.what();
  }
  return std::nullopt;
}

}  // namespace heddle::runtime
