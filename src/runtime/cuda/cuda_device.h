#pragma once

#include "runtime/device.h"

namespace heddle::runtime {

// The first NVIDIA GPU. Throws an InputError if there is none, or it is not Hopper.
std::unique_ptr<Device> open_cuda_device();

}  // namespace heddle::runtime
