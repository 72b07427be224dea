#include "amd/plan/cache_policy.h"

#include <algorithm>
#include <string>

#include "amd/plan/plan.h"
#include "support/error.h"

namespace heddle::amd {

void settle_cache_hints(Plan& plan) {
  constexpr int kOnlyForStores = 7;
  const bool takes_hints = plan.target->encoding.cache_control == CacheControl::scope_and_hint;
  const auto settle = [&](const std::string& tensor, CacheHints& hints, bool is_used, bool is_loaded = true) {
    if (!takes_hints || !is_used) hints = {};
    if (is_loaded && hints.temporal == kOnlyForStores)
      reject_invalid("TemporalHint{} {}: only stores have that hint", tensor, kOnlyForStores);
  };
  const ProblemType& type = plan.type;
  const Epilogue& epilogue = type.epilogue;
  Solution& solution = plan.solution;
  for (const Side side : kSides) {
    settle(letter(side), solution.operands[side].hints, true);
    settle("MXS" + letter(side), solution.scales[side].hints, type.operands[side].scale_block != 0);
  }
  settle("Metadata", solution.metadata.hints, std::ranges::any_of(type.operands, &OperandType::sparse));
  const bool finishes = solution.stream_k_atomic == 0;
  settle("C", solution.hints_c, finishes && type.use_beta);
  settle("D", solution.hints_d, finishes, false);
  settle("E", solution.hints_e, epilogue.auxiliary.has_value(), epilogue.gradient);
  settle("Gate", solution.hints_gate, epilogue.has_gate());
  if (!epilogue.has_gate()) solution.non_temporal_gate = 0;
}

}  // namespace heddle::amd
