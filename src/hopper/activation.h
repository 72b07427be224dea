#pragma once

#include "hopper/kernel.h"

namespace heddle::hopper {

Reg activate(Kernel& kernel, Activation activation, const Reg& x);

}  // namespace heddle::hopper
