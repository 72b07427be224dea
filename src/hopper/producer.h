#pragma once

#include "hopper/kernel.h"

namespace heddle::hopper {

// The code of the warps that load.
void emit_producer(Kernel& kernel, const Thread& thread);

}  // namespace heddle::hopper
