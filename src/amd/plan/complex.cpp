// Says what a kernel on complex numbers can do. To its loads, its LDS and its stores, a complex number is one
// wide element. Only the products and the epilogue's arithmetic know the parts.
#include <algorithm>
#include <array>
#include <utility>

#include "amd/plan/stages.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

void refuse_beside_complex(const Plan& plan) {
  const ProblemType& type = plan.type;
  const Epilogue& epilogue = type.epilogue;
  const auto& [a, b] = type.operands;
  const auto features = std::to_array<std::pair<const char*, bool>>({
      {"UseBias", epilogue.bias != VectorAxis::none},
      {"Activation", epilogue.activates()},
      {"UseScaleAB", epilogue.scale_a != Scaling::none || epilogue.scale_b != Scaling::none},
      {"UseScaleCD", epilogue.scale_cd},
      {"UseScaleAlphaVec", epilogue.alpha_vector != VectorAxis::none},
      {"UseE", epilogue.auxiliary.has_value()},
      {"OutputAmaxD", epilogue.amax},
      {"Gradient", epilogue.gradient},
      {"UseGateResidual", epilogue.has_gate()},
      {"GroupedGemm", type.grouped},
      {"Sparse", a.sparse || b.sparse},
      {"MXBlockA or MXBlockB", plan.scale_block() != 0},
      {"SwizzleTensorA or SwizzleTensorB", a.swizzled || b.swizzled},
      {"UseSubtileImpl", plan.solution.use_subtile_impl},
      {"MainLoopScheduleFile", !plan.solution.schedule_file.empty()},
  });
  for (const auto& [feature, is_asked] : features) {
    if (is_asked) reject_unsupported("{} is not supported with a complex DataType", feature);
  }
}

}  // namespace

void fit_to_complex(Plan& plan) {
  const ProblemType& type = plan.type;
  const auto& [a, b] = type.operands;
  const std::array types = {a.stored, a.multiplied, b.stored, b.multiplied, type.output, type.compute};
  if (std::ranges::none_of(types, is_complex)) return;
  if (std::ranges::count(types, type.compute) != std::ssize(types))
    reject_unsupported(
        "DataType, DestDataType and ComputeDataType must be the same if one of them is complex");
  refuse_beside_complex(plan);

  Solution& solution = plan.solution;
  const auto replace = [&](const char* name, auto& value, auto by) {
    if (std::exchange(value, by) != by) plan.superseded.emplace_back(name);
  };
  // No atomic adds a complex number.
  replace("StreamKAtomic", solution.stream_k_atomic, 0);
  if (solution.global_split_u_algorithm == SplitAlgorithm::single_buffer)
    replace("GlobalSplitUAlgorithm", solution.global_split_u_algorithm, SplitAlgorithm::multiple_buffer);
  // A schedule counts one instruction for each product.
  if (solution.use_custom_schedule == 1)
    replace("UseCustomMainLoopSchedule", solution.use_custom_schedule, 0);
  // One element fills the widest store.
  if (bits(type.output) == 8 * kWidestAccess)
    replace("StoreRemapVectorWidth", solution.store_remap_vector_width, 0);
}

}  // namespace heddle::amd
