// The emulator as a Device.
#pragma once

#include "runtime/device.h"

namespace heddle::runtime {

std::unique_ptr<Device> open_emulator_device();

}  // namespace heddle::runtime
