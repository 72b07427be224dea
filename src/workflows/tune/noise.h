// Inputs for timing a kernel. A GPU's clock depends on its data, so these are like a model's: N(0, 1).
#pragma once

#include "runtime/device.h"

namespace heddle::tune {

// Frees the device's memory, and returns a call of this shape whose buffers are filled.
runtime::Call stage_noise(runtime::Device& device, const runtime::Kernel& kernel, const Shape& shape);

}  // namespace heddle::tune
