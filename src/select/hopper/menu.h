// The solutions that the cost model chooses among.
#pragma once

#include <vector>

#include "plan/hopper/plan.h"
#include "target/hopper.h"

namespace heddle::hopper {

// Those that could be the fastest for the problem. Planning may still reject some of them.
std::vector<Solution> menu(const Problem& problem, const DeviceProperties& device);

// What a plan's cost is multiplied by before it is compared. Near ties go to the kernels that serve the most
// sizes, so that a server compiles few; the model cannot tell such costs apart anyway.
double handicap(const Plan& plan);

}  // namespace heddle::hopper
