// UseCustomMainLoopSchedule 1: a better order for a kernel's main loop, by the cycle model.
#pragma once

#include "amd/custom/generated.h"
#include "runtime/amd/amd_kernel.h"

namespace heddle::runtime {

// The generated order itself if nothing gains on it. The result is kept in the user's cache.
schedule::custom::Table searched_table(const AmdKernel& kernel, const amd::custom::Generated& generated);

}  // namespace heddle::runtime
