// An AMD GPU as a Device.
#pragma once

#include "runtime/device.h"

namespace heddle::runtime {

// Throws a NoDevice unless that GPU is an `arch`.
std::unique_ptr<Device> open_hip_device(Arch arch, int ordinal);

}  // namespace heddle::runtime
