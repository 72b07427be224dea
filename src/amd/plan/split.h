// Says what a solution's split-K or Stream-K asks of its kernel and its launch. A part is one workgroup's
// partial sums for a tile.
#pragma once

#include <optional>
#include <string>

#include "amd/plan/output.h"
#include "amd/plan/release.h"

namespace heddle::amd {

// Why the solution's KernArgsVersion cannot express its work split, if it cannot.
std::optional<std::string> why_not_in_arguments(const Solution& solution);

// Whether the last workgroup of a tile to finish adds its parts, so that no reduction kernel follows.
inline bool sums_own_parts(const Solution& solution) {
  return solution.global_split_u != 0 &&
         solution.global_split_u_algorithm == SplitAlgorithm::multiple_buffer_single_kernel;
}

// Whether parts of a tile can be scaled and added to D one by one, once D holds beta C and the bias.
inline bool can_add_into_d(const ProblemType& type) {
  const Epilogue& epilogue = type.epilogue;
  return type.output == accumulator_type(type) && type.output == working_type(type) &&
         !epilogue.activates() && !epilogue.scale_cd && !epilogue.auxiliary && !epilogue.amax &&
         !epilogue.has_gate();
}

// Whether the solution does add them to D, by atomics, and so needs no workspace.
inline bool adds_into_d(const ProblemType& type, const Solution& solution) {
  if (solution.stream_k != 0) return solution.stream_k_atomic != 0;
  return solution.global_split_u_algorithm == SplitAlgorithm::single_buffer && can_add_into_d(type);
}

// Whether Stream-K's partial tiles pass through slots of the workspace.
inline bool shares_tiles_in_slots(const Solution& solution) {
  return solution.stream_k != 0 && solution.stream_k_atomic == 0 && solution.stream_k_whole_tiles == 0;
}

// Whether hipBLASLt may pass the Stream-K kernel null flags. Each workgroup then stores one part of
// one tile, as GlobalSplitU does, and a reduction kernel follows. The arguments of StreamK 1 and 4 have no
// word that counts parts.
inline bool may_leave_parts(const Solution& solution) {
  return release_of(solution.launcher).asks_for_parts && shares_tiles_in_slots(solution) &&
         solution.stream_k != 1 && solution.stream_k != 4;
}

// Whether the GEMM kernel itself sums A or B into the bias gradient, as hipBLASLt expects.
inline bool sums_own_operand(const ProblemType& type, const Solution& solution) {
  return solution.launcher != Launcher::heddle && type.epilogue.sums_bias() &&
         type.epilogue.bias_source != BiasSource::d;
}

// Whether the GEMM kernel leaves D unrounded in the workspace, for hipBLASLt to sum the bias gradient.
inline bool keeps_unrounded(const ProblemType& type, const Solution& solution) {
  return solution.launcher != Launcher::heddle && type.epilogue.sums_bias() &&
         type.epilogue.bias_source == BiasSource::d;
}

}  // namespace heddle::amd
