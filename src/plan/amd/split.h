// What the solution's way of splitting K asks of a kernel and of its launch.
#pragma once

#include <optional>
#include <string>

#include "plan/amd/output.h"

namespace heddle {

// Why the solution's KernArgsVersion cannot express its work split, if it cannot.
std::optional<std::string> why_not_in_arguments(const Solution& solution);

// The last workgroup of a tile to finish sums its parts.
inline bool sums_own_parts(const Solution& solution) {
  return solution.global_split_u != 0 &&
         solution.global_split_u_algorithm == SplitAlgorithm::multiple_buffer_single_kernel;
}

// Whether parts of a tile can be scaled and added to D one by one, once D holds beta C and the bias.
inline bool can_add_into_d(const ProblemType& type) {
  const Epilogue& epilogue = type.epilogue;
  return type.output == accumulator_type(type) && type.output == working_type(type) &&
         !epilogue.activates() && !epilogue.scale_cd && !epilogue.auxiliary && !epilogue.amax;
}

// If so they are, by atomics, and need no workspace.
inline bool adds_into_d(const ProblemType& type, const Solution& solution) {
  if (solution.stream_k != 0) return solution.stream_k_atomic != 0;
  return solution.global_split_u_algorithm == SplitAlgorithm::single_buffer && can_add_into_d(type);
}

// Stream-K's partial tiles pass through slots of the workspace.
inline bool shares_tiles_in_slots(const Solution& solution) {
  return solution.stream_k != 0 && solution.stream_k_atomic == 0 && solution.stream_k_whole_tiles == 0;
}

}  // namespace heddle
