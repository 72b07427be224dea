#include "nvidia/launch/kernel.h"

#include "nvidia/plan/routes.h"
#include "nvidia/sm90/generate.h"
#include "parameters/fields.h"
#include "parameters/settings.h"
#include "support/error.h"

namespace heddle::nvidia {

Kernel::Kernel(const ProblemType& problem_type, const Solution& wanted)
    : wanted_(wanted), plan_(make_plan(problem_type, wanted)), solution_(derived_solution(plan_, wanted)) {
  arch = kArch;
  type = problem_type;
  pipeline = &kHopper;
  macro_tile = plan_.macro_tile();
  cluster = plan_.cluster;
  split_k = solution_.global_split_u;
  is_stream_k = solution_.stream_k != 0;
  threads = plan_.threads;
  lds_bytes = plan_.shared_bytes;
  name = make_name(honoured_settings(solution_, Defaults::left_out));
  // A parameter that was given but has no effect on this kernel is reported as superseded.
  for (const auto& [parameter, acts] :
       {std::pair("NonTemporalD", plan_.store.route == StoreRoute::tma),
        {"PromoteSums", bits(type.operands[kA].stored) == 8},
        {"StreamKWaves", solution_.stream_k == 3},
        {"StreamKParts", solution_.stream_k != 0},
        {"PersistentBlocks", plan_.is_persistent()},
        {"PrefetchSteps", solution_.dependent_launch},
        {"FirstLoads", solution_.first_loads >= 1 && solution_.first_loads <= plan_.stage_barriers()}}) {
    if (!acts && differs_from_default(parameter, wanted)) superseded.emplace_back(parameter);
  }
}

Settings Kernel::parameters() const { return honoured_settings(solution_); }

KernelCode Kernel::generate(const GenerateOptions& /*options*/) const {
  KernelCode code{
      .assembly = generate_ptx(plan_, name), .parameters = parameters(), .vgprs = plan_.consumer_registers};
  code.code_bytes = static_cast<int>(code.assembly.size());
  return code;
}

std::optional<std::string> Kernel::why_not_applicable(const Call& call) const {
  if (!type.batched && call.shape.batch != 1) return "the ProblemType is not Batched";
  try {
    make_plan(type, with_routes(make_solution(call.work_split, wanted_), {type, call.shape}, {}));
  } catch (const Rejection& rejection) {
    return rejection.what();
  }
  return std::nullopt;
}

std::string Kernel::describe_resources(const KernelCode& /*code*/) const {
  return fmt::format("{} bytes of shared memory", lds_bytes);
}

}  // namespace heddle::nvidia
