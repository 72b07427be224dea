#include "amd/launch/kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "amd/launch/dispatch.h"
#include "amd/plan/helpers.h"
#include "amd/plan/launch_limits.h"
#include "amd/plan/occupancy.h"
#include "amd/plan/split.h"
#include "parameters/fields.h"
#include "problem/type_name.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::amd {

KernelCode code_of(Compiled compiled) {
  return {std::move(compiled.assembly),
          std::move(compiled.code_object),
          honoured_settings(compiled.solution),
          compiled.vgprs,
          compiled.agprs,
          compiled.sgprs,
          compiled.code_bytes};
}

Solution solution_of(const Kernel& kernel, const KernelCode& code) {
  return make_solution(code.parameters, kernel.solution);
}

int resident_workgroups(const Kernel& kernel, const KernelCode& code) {
  const Target& target = target_of(kernel.arch);
  return resident_workgroups(target, kernel.threads / target.lanes, round_up(code.vgprs, 4) + code.agprs,
                             kernel.lds_bytes);
}

Kernel::Kernel(const ProblemType& problem_type, Plan plan) : solution(plan.solution), plan_(std::move(plan)) {
  arch = plan_.target->arch;
  type = problem_type;
  pipeline = &solution.pipeline();
  superseded = plan_.superseded;
  macro_tile = plan_.macro_tile();
  for (const Side side : kSides) {
    size_multiples[side] = solution.operands[side].assert_free_multiple;
    cluster[side] = solution.cluster_dim[side];
  }
  size_multiples[2] = solution.assert_summation_multiple;
  split_k = std::max(solution.global_split_u, 1);
  is_stream_k = solution.stream_k != 0;
  scale_format = solution.mx_scale_format;
  threads = plan_.threads();
  lds_bytes = plan_.lds_bytes;
  const std::vector<int>& instruction = solution.matrix_instruction;
  // Every stride below one iteration starts workgroups one iteration apart, so they share a name.
  const int iteration_bytes = plan_.iteration_depth * bits(plan_.type.operands[kA].stored) / 8;
  Solution named = solution;
  if (named.stagger_u_stride != 0 && named.stagger_u_stride < iteration_bytes)
    named.stagger_u_stride = std::min(Solution{}.stagger_u_stride, iteration_bytes);
  name = make_name(honoured_settings(named, Defaults::left_out),
                   fmt::format("_MI{}x{}x{}", instruction.at(0), instruction.at(1), instruction.at(3)));
}

const Kernel& Kernel::of(const heddle::Kernel& kernel) {
  if (const auto* ours = dynamic_cast<const Kernel*>(&kernel)) return *ours;
  throw InputError("only AMD kernels have this kind of schedule, and the target is {}",
                   heddle::name(kernel.arch));
}

Settings Kernel::parameters() const { return honoured_settings(solution); }

Compiled Kernel::compile(const Options& options) const { return amd::generate(plan_, name, options); }

KernelCode Kernel::generate(const GenerateOptions& options) const {
  return code_of(compile({.full_waits = options.full_waits,
                          .interleave = !options.no_interleave,
                          .after_pass = options.after_pass}));
}

std::string Kernel::name_of(const Helper& helper) const {
  return fmt::format("{}_{}{}{}_{}", problem_type_name(type),
                     helper.kind == Helper::Kind::reduction ? "Reduction" : "RowSums",
                     type.epilogue.bias == VectorAxis::none ? "" : tensile_letters(helper.bias_type),
                     type.epilogue.follows_pytorch() ? "_PyTorch" : "", heddle::name(arch));
}

KernelCode Kernel::generate_helper(const Helper& helper) const {
  return code_of(helper.kind == Helper::Kind::reduction
                     ? generate_reduction(plan_reduction(arch, type, helper.bias_type), 0, name_of(helper))
                     : generate_row_sums(plan_row_sums(arch, type, helper.bias_type), 0, name_of(helper)));
}

std::vector<std::pair<std::string, KernelCode>> Kernel::generate_helpers() const {
  std::vector<Helper::Kind> kinds;
  if (solution.stream_k_atomic != 0 || (solution.global_split_u > 1 && !sums_own_parts(solution)))
    kinds.push_back(Helper::Kind::reduction);
  if (type.epilogue.sums_bias()) kinds.push_back(Helper::Kind::row_sums);
  std::vector<std::pair<std::string, KernelCode>> helpers;
  for (const Helper::Kind kind : kinds) {
    for (const DataType bias :
         type.epilogue.bias == VectorAxis::none ? std::vector{type.compute} : type.epilogue.bias_types) {
      helpers.emplace_back(name_of({kind, bias}), generate_helper({kind, bias}));
    }
  }
  return helpers;
}

// The owner of a tile spins until the others have run.
std::optional<std::string> Kernel::why_not_resident(std::int64_t workgroups, int compute_units) const {
  if (workgroups <= compute_units) return std::nullopt;
  const int each = resident_workgroups(*this, generate(GenerateOptions{}));
  if (workgroups <= std::int64_t{each} * compute_units) return std::nullopt;
  return fmt::format(
      "StreamKGrid: {} workgroups wait for each other, and only {} on each of {} compute units can be "
      "resident",
      workgroups, each, compute_units);
}

std::optional<std::string> Kernel::why_not_applicable(const Call& call, int compute_units) const {
  if (compute_units == 0) compute_units = plan_.target->compute_units;
  for (const Call& problem : call.group) {
    if (auto reason = why_not_applicable(problem, compute_units)) return reason;
  }
  if (!type.grouped && (!call.group.empty() || call.as_records))
    return "the ProblemType is not a GroupedGemm";
  if (!type.batched && call.shape.batch != 1) return "the ProblemType is not Batched";
  if (call.as_records && call.arguments.axis == VectorAxis::n)
    return "an argument record cannot choose the vectors' axis";
  if (auto reason = call.as_records ? why_not_in_records(type) : std::nullopt) return reason;
  if (working_type(type) != DataType::f32 &&
      is_transcendental(activation_of(type.epilogue, call.arguments))) {
    return fmt::format("{} needs a ComputeDataType of f32", heddle::name(call.arguments.activation));
  }
  if (auto reason = amd::why_not_applicable(plan_, call.shape)) return reason;
  const Solution launched = make_solution(call.work_split, solution);
  if (auto reason = why_not_in_arguments(launched)) return reason;
  if (launched.global_split_u > 1 && solution.global_split_u == 0)
    return "a kernel with GlobalSplitU 0 cannot split K";
  if (auto reason = why_not_launchable(plan_, call.shape, launched.global_split_u)) return reason;

  const Launches launches(*this, call, compute_units);
  if (type.grouped) {
    if (auto reason = why_not_one_row(static_cast<double>(launches.workgroups()), threads)) return reason;
  }
  if (const std::uint64_t needed = launches.bytes().workspace; needed > call.workspace_limit) {
    return fmt::format("it needs a workspace of {} bytes, and may have {}", needed, call.workspace_limit);
  }
  return shares_tiles_in_slots(solution) ? why_not_resident(launches.workgroups(), compute_units)
                                         : std::nullopt;
}

CheckHints Kernel::check_hints() const {
  CheckHints hints{
      .adds_atomically =
          solution.stream_k_atomic != 0 || solution.global_split_u_algorithm == SplitAlgorithm::single_buffer,
      .takes_null_vectors = true,
      .sums_bias_over_batches = solution.launcher == Launcher::heddle,  // hipBLASLt gives it one batch only
      .tiles_per_sample = is_stream_k ? 3 : 1};                         // about what a tile's workers compute
  if (is_stream_k) hints.few_workers.put("StreamKGrid", 2);
  hints.other_tile_order.put("WorkGroupMapping", solution.work_group_mapping == 2 ? 1 : 2);
  if (solution.stagger_u != 0) {
    hints.other_tile_order.put("StaggerU", 2);
    hints.other_tile_order.put("StaggerUStride", 0);
  }
  if (!is_stream_k && solution.global_split_u != 0)
    hints.other_split_k.put("GlobalSplitU", solution.global_split_u == 1 ? 2 : 1);
  return hints;
}

std::string Kernel::describe_resources(const KernelCode& code) const {
  return fmt::format("{} VGPRs, {} AGPRs, {} SGPRs, {} bytes of LDS, {} of code", code.vgprs, code.agprs,
                     code.sgprs, lds_bytes, code.code_bytes);
}

void Kernel::add_derived_values(Json& parameters) const {
  const auto& [a, b] = solution.operands;
  if (a.local_read_vector_width == b.local_read_vector_width)
    parameters["LocalReadVectorWidth"] = a.local_read_vector_width;
  parameters["LocalSplitU"] = solution.work_group[2];
  if (const std::vector<int>& instruction = solution.matrix_instruction; instruction.size() == 9) {
    parameters["MIWaveTile"] = {instruction[5], instruction[6]};
    parameters["MIWaveGroup"] = {instruction[7], instruction[8]};
  }
}

}  // namespace heddle::amd
