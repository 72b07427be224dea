#include "plan/amd/helpers.h"

#include "plan/amd/stages.h"

namespace heddle {
namespace {

AmdPlan helper_plan(Arch arch, const ProblemType& type, DataType bias_type) {
  AmdPlan plan{.target = &amd_target(arch), .type = type};
  if (type.epilogue.bias != VectorAxis::none) plan.type.epilogue.bias_types = {bias_type};
  plan.type.grouped = false;
  check_problem(plan);
  plan.solution.preload_kern_args = false;
  plan.tile.lanes = plan.target->lanes;
  plan.tile.waves = {kHelperThreads / plan.tile.lanes, 1};
  return plan;
}

}  // namespace

AmdPlan plan_reduction(Arch arch, const ProblemType& type, DataType bias_type) {
  constexpr int kWidth = 4;
  constexpr int kThreadsAlongM = kReductionTile[kA] / kWidth;
  AmdPlan plan = helper_plan(arch, type, bias_type);
  const Index thread = Index::thread(kHelperThreads);
  plan.output.extent = kReductionTile;
  plan.output.shape = {
      {thread % kThreadsAlongM * kWidth, thread / kThreadsAlongM}, {{{0, 1, 2, 3}, {0}}}, kWidth};
  place_vectors(plan, plan.lds_bytes);
  plan.output.uses_lds = plan.lds_bytes > 0;
  plan.arguments = reduction_arguments(type);
  return plan;
}

RowSource row_source(const ProblemType& type) {
  const BiasSource source = type.epilogue.bias_source;
  if (source == BiasSource::d) return {type.output, true};
  const OperandType& operand = type.operands[source == BiasSource::a ? kA : kB];
  return {operand.stored, !operand.k_contiguous};
}

AmdPlan plan_row_sums(Arch arch, const ProblemType& type, DataType bias_type) {
  AmdPlan plan = helper_plan(arch, type, bias_type);
  plan.lds_bytes = kHelperThreads * bits(working_type(type)) / 8;
  plan.arguments = row_sum_arguments();
  return plan;
}

}  // namespace heddle
