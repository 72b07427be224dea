// Lets a kernel start before the one ahead of it in its stream has finished (DependentLaunch).
//
// A dependent launch starts when every block of the kernel ahead has released it, or has exited. Few kernels
// release the next, so after most of them little is gained. A graph also has an edge that starts a kernel as
// soon as every block of the one ahead has started, which needs nothing of that kernel.
#pragma once

#include "nvidia/launch/driver.h"
#include "nvidia/plan/launch.h"

namespace heddle::nvidia::cuda {

// Whether the grid is up to a third slower unless its blocks start together, on an empty GPU.
bool must_start_together(const Plan& plan, const Launch& launch);

// Call this right before launching, on `stream`, a kernel that waits for the previous one before it reads or
// writes. Returns whether the launch should have the attribute `dependent_launch`.
bool prepare_early_start(Stream stream);

}  // namespace heddle::nvidia::cuda
