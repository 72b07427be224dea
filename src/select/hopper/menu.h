// The solutions that the cost model chooses among.
#pragma once

#include <vector>

#include "plan/solution.h"
#include "target/hopper.h"

namespace heddle::hopper {

// Those that could be the fastest for the problem. Planning may still reject some of them.
std::vector<Solution> menu(const Problem& problem, const DeviceProperties& device);

}  // namespace heddle::hopper
