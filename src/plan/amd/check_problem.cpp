// Refuses the problem types that the AMD generator has no code for.
#include "plan/amd/stages.h"
#include "support/error.h"

namespace heddle {

void check_problem(const AmdPlan& plan) {
  const ProblemType& type = plan.type;
  for (const OperandType& operand : type.operands) {
    if (operand.scale_block != 0 && operand.scale_block != kScaleBlock) {
      reject_unsupported("MXBlock {}: Heddle has block scales for {} elements only", operand.scale_block,
                         kScaleBlock);
    }
  }
  if (type.compute != DataType::f32)
    reject_unsupported("ComputeDataType {}: Heddle has f32 only", name(type.compute));
  if (type.output != DataType::f32 && type.output != DataType::f16 && type.output != DataType::bf16) {
    reject_unsupported("DestDataType {}: Heddle writes f32, f16 and bf16", name(type.output));
  }
  if (type.epilogue != Epilogue{}) {
    reject_unsupported(
        "UseBias, Activation, UseScaleAB, UseScaleCD and UseScaleAlphaVec: Heddle lacks them on {}",
        name(plan.target->arch));
  }
}

}  // namespace heddle
