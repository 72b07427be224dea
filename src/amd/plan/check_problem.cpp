// Refuses the problem types that the AMD generator has no code for.
#include "amd/plan/stages.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

// Checks the type of a matrix or vector that the epilogue converts from or to its working type.
void check_stored_type(const Plan& plan, std::string_view parameter, DataType type) {
  if (bits(type) < 8 || type == DataType::xf32 || is_only_a_scale(type)) {
    reject_unsupported("{} {}: the epilogue has no conversion for it", parameter, name(type));
  }
  if (bits(type) == 8 && !is_integer(type) && !has_conversion(*plan.target, type)) {
    reject_invalid("{} {}: {} has {} 8-bit floats", parameter, name(type), name(plan.target->arch),
                   plan.target->has_fp8_conversion ? "the other encoding of" : "no");
  }
  if ((type == DataType::f64) != (plan.type.compute == DataType::f64)) {
    reject_unsupported("{} {} with ComputeDataType {}: f64 does not mix with other types", parameter,
                       name(type), name(plan.type.compute));
  }
  if (!is_integer(type) && holds_integers_in_f64(plan.type))
    reject_unsupported("{} {}: an exact integer epilogue takes integers only", parameter, name(type));
}

void check_epilogue(const Plan& plan) {
  const ProblemType& type = plan.type;
  const Epilogue& epilogue = type.epilogue;
  const DataType sums = accumulator_type(type);
  const DataType working = holds_integers_in_f64(type) ? type.compute : working_type(type);
  if (bits(type.compute) < 16 || (working != sums && (sums != DataType::i32 || working != DataType::f32))) {
    reject_invalid("ComputeDataType {} does not suit products that are summed in {}", name(type.compute),
                   name(sums));
  }
  check_stored_type(plan, "DestDataType", type.output);
  for (const DataType bias : epilogue.bias_types) check_stored_type(plan, "BiasDataTypeList", bias);
  if (epilogue.auxiliary) check_stored_type(plan, "DataTypeE", *epilogue.auxiliary);
  if (epilogue.sums_bias() && epilogue.bias_source != BiasSource::d) {
    const OperandType& source = type.operands[epilogue.bias_source == BiasSource::a ? kA : kB];
    if (source.scale_block != 0 || source.sparse)
      reject_unsupported("BiasSrc: Heddle sums no operand that is sparse or has block scales");
    check_stored_type(plan, "BiasSrc of type", source.stored);
  }
  for (const DataType gate : epilogue.gate_types) check_stored_type(plan, "GateResidualDataTypeList", gate);
  if (epilogue.has_gate() && type.grouped)
    reject_unsupported("UseGateResidual with GroupedGemm: an argument record has no place for a gate");
  if (working == DataType::f32) return;
  if (is_transcendental(epilogue.activation)) {
    reject_invalid("ActivationType {} needs a ComputeDataType of f32, not {}", name(epilogue.activation),
                   name(working));
  }
  if (epilogue.activation == Activation::squared_relu && is_integer(working))
    reject_unsupported("ActivationType squared_relu would overflow {}; it needs a ComputeDataType of f32",
                       name(working));
  if (epilogue.amax) reject_unsupported("OutputAmaxD needs a ComputeDataType of f32, not {}", name(working));
}

void check_scale_types(const Plan& plan) {
  const auto& [a, b] = plan.type.operands;
  for (const Side side : kSides) {
    const OperandType& operand = plan.type.operands[side];
    if (operand.scale_type == DataType::e8m0) continue;
    if (!plan.target->matrix.has_float_scales || operand.multiplied != DataType::e2m1 ||
        (operand.scale_type != DataType::e4m3 && operand.scale_type != DataType::e5m3)) {
      reject_invalid("DataTypeMXS{} {}: {} has no such scales for {}", letter(side), name(operand.scale_type),
                     name(plan.target->arch), name(operand.multiplied));
    }
  }
  if (a.multiplied == b.multiplied && a.scale_type != b.scale_type)
    reject_invalid("DataTypeMXSA and DataTypeMXSB differ, and two fp4 operands have one type of scale");
}

// The values that Heddle lacks, of parameters that it honours otherwise.
void refuse_lacked_values(const Solution& solution) {
  if (solution.global_split_u_algorithm == SplitAlgorithm::atomic_dest)
    reject_unsupported(
        "GlobalSplitUAlgorithm AtomicDest: Heddle adds no partial sums that are rounded to D's type");
  if (solution.mx_scale_format == ScaleFormat::host_pre_swizzle_128x4)
    reject_unsupported("MXScaleFormat HostPreSwizzle128x4: only hand-written kernels read that order");
}

}  // namespace

void check_problem(const Plan& plan) {
  const std::string_view arch = name(plan.target->arch);
  if (plan.type.epilogue.has_glu()) reject_unsupported("gated activations are not supported on {}", arch);
  if (plan.type.grouping != Grouping::none)
    reject_unsupported("groups whose ends lie in the GPU's memory are not supported on {}", arch);
  if (plan.type.output_scale_block != 0 || plan.type.power_of_two_scales)
    reject_unsupported("working out block scales is not supported on {}", arch);
  for (const OperandType& operand : plan.type.operands) {
    if (operand.is_packed()) reject_unsupported("packed 4-bit weights are not supported on {}", arch);
    if (operand.scale_block != 0 && (operand.scale_type == DataType::f32 || operand.scale_rows != 1))
      reject_unsupported("block scales in f32, or for several rows, are not supported on {}", arch);
    if (operand.scale_block != 0 && operand.scale_block != kScaleBlock &&
        operand.scale_block != kShortScaleBlock) {
      reject_unsupported("MXBlock {}: Heddle has block scales for {} or {} elements only",
                         operand.scale_block, kShortScaleBlock, kScaleBlock);
    }
    if (operand.scale_block != 0 && operand.scale_block != plan.scale_block())
      reject_unsupported("MXBlockA and MXBlockB differ, and a matrix instruction has one size of block");
    // hipBLASLt's callers may fill in records for any grouped kernel. Heddle's own launch can do without.
    const bool lacks_scales = operand.scale_block != 0 && plan.solution.launcher != Launcher::heddle;
    if (plan.type.grouped && (lacks_scales || operand.sparse || plan.type.epilogue.amax)) {
      reject_unsupported(
          "GroupedGemm with Sparse, OutputAmaxD or, in a library, MXBlock: an argument record has no place "
          "for them");
    }
  }
  check_scale_types(plan);
  check_epilogue(plan);
  refuse_lacked_values(plan.solution);
}

}  // namespace heddle::amd
