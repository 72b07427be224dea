#include "plan/amd/plan.h"

#include <algorithm>

#include "plan/amd/stages.h"
#include "support/math.h"

namespace heddle {

int AmdPlan::vector_register_budget() const {
  const int share = target->simd_file / ceil_div(tile.wave_count(), kSimdsPerComputeUnit);
  const int nameable = target->vgprs + (solution.mi_arch_vgpr ? 0 : target->agprs);
  return std::min(nameable, share / target->vgpr_unit * target->vgpr_unit);
}

AmdPlan plan_amd(Arch arch, const ProblemType& type, const Solution& solution) {
  AmdPlan plan{.target = &amd_target(arch), .type = type, .solution = solution};
  check_problem(plan);
  plan_tile(plan);
  list_tensors(plan);
  solution.use_subtile_impl ? plan_subtile(plan) : plan_classic(plan);
  plan.has_tail = solution.assert_summation_multiple % plan.trip_depth != 0 ||
                  std::ranges::any_of(plan.tensors, &TensorPlan::can_be_ragged);
  plan_lds(plan);
  plan_launch(plan);
  return plan;
}

}  // namespace heddle
