// The solutions that the cost model chooses among: a few dozen tiles, each in a few clusters and with a few
// ways to split K. Those that cannot be the fastest for a problem are left out.
#pragma once

#include <vector>

#include "nvidia/plan/launch.h"

namespace heddle::nvidia {

// Planning may still reject some. The parameters that launch_settings.h chooses are left at their defaults.
std::vector<Solution> search_space(const Problem& problem, const GpuProperties& device,
                                   bool fast_accumulation);

// The factor on a solution's cost when candidates are ranked. Near ties go to the kernels that
// serve the most sizes, so that a model compiles few; the cost model cannot tell such costs apart anyway.
// They also go to those whose time varies least.
double ranking_penalty(const Plan& plan, const Launch& launch);

}  // namespace heddle::nvidia
