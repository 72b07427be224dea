// The work splits that each of hipBLASLt's loaders can launch (docs/reference/rocm-releases.md).
#pragma once

#include <string>
#include <vector>

#include "amd/parameters/solution.h"
#include "problem/problem.h"

namespace heddle::amd {

// Changes a work split that `solution.launcher` cannot launch to the nearest one that it can. Returns the
// names of the parameters that changed.
std::vector<std::string> fit_to_launcher(const ProblemType& type, Solution& solution,
                                         bool has_helpers = true);

// The parameters of a hand-written kernel that its launcher cannot serve.
std::vector<std::string> beyond_launcher(const ProblemType& type, Solution hand_written);

}  // namespace heddle::amd
