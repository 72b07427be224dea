#pragma once

#include "hopper/kernel.h"

namespace heddle::hopper {

// The code of the warpgroups that multiply.
void emit_consumer(Kernel& kernel, const Thread& thread);

}  // namespace heddle::hopper
