// Rejects the problem types that Hopper kernels do not serve.
#include "nvidia/plan/plan.h"
#include "support/error.h"

namespace heddle::nvidia {
namespace {

bool is_half(DataType type) { return type == DataType::bf16 || type == DataType::f16; }
bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }
bool is_output(DataType type) { return is_half(type) || type == DataType::f32; }

void check_inputs(const ProblemType& type) {
  for (const OperandType& operand : type.operands) {
    if (!is_half(operand.stored) && !is_fp8(operand.stored)) {
      reject_unsupported("{} inputs are not supported on sm_90a; bf16, f16, e4m3 and e5m2 are",
                         name(operand.stored));
    }
    if (operand.stored != operand.multiplied) {
      reject_unsupported("converting {} inputs to {} is not supported on sm_90a", name(operand.stored),
                         name(operand.multiplied));
    }
    if (operand.sparse) reject_unsupported("Sparse operands are not supported on sm_90a");
    if (operand.swizzled) reject_unsupported("SwizzleTensorA and SwizzleTensorB are not supported on sm_90a");
    if (operand.scale_block != 0 && !operand.is_packed())
      reject_unsupported("block scales are not supported on sm_90a");
  }
  const DataType a = type.operands[kA].stored;
  const DataType b = type.operands[kB].stored;
  if (type.operands[kB].is_packed() || (type.operands[kA].is_packed() && !is_half(a)))
    reject_unsupported("only A can be packed on sm_90a, and it decodes to bf16 or f16");
  if (a != b && !(is_fp8(a) && is_fp8(b))) reject_invalid("wgmma cannot multiply {} by {}", name(a), name(b));
}

void check_epilogue(const Epilogue& epilogue) {
  if (epilogue.auxiliary || epilogue.amax || epilogue.gradient) {
    reject_unsupported("UseE, OutputAmaxD and Gradient are not supported on sm_90a");
  }
  if (epilogue.any_activation || epilogue.bias == VectorAxis::either ||
      epilogue.alpha_vector == VectorAxis::either ||
      (epilogue.bias != VectorAxis::none && epilogue.bias_types.size() != 1)) {
    reject_unsupported("an sm_90a kernel is generated for one activation, one bias type and one bias axis");
  }
  if (epilogue.bias != VectorAxis::none && !is_output(epilogue.bias_types.front())) {
    reject_unsupported("a {} bias is not supported on sm_90a; bf16, f16 and f32 are",
                       name(epilogue.bias_types.front()));
  }
}

}  // namespace

void check_problem_type(const ProblemType& type) {
  if (type.grouped) reject_unsupported("GroupedGemm is not supported on sm_90a");
  if (type.stochastic_rounding) reject_unsupported("StochasticRounding is not supported on sm_90a");
  if (type.epilogue.has_gate()) reject_unsupported("UseGateResidual is not supported on sm_90a");
  check_inputs(type);
  if (!is_output(type.output)) {
    reject_unsupported("{} output is not supported on sm_90a; bf16, f16 and f32 are", name(type.output));
  }
  if (type.compute != DataType::f32) {
    reject_unsupported("ComputeDataType {} is not supported on sm_90a; f32 is", name(type.compute));
  }
  check_epilogue(type.epilogue);
}

}  // namespace heddle::nvidia
