// Kernels give their waves different work by shifting the thread's number into a scalar register. Only a few
// values can result, and a path that needs another is no wave's.
#pragma once

#include "emulator/lint/graph.h"

namespace heddle::emulator::lint {

// Sets `largest_result` of the steps that read such a number in the kernel's first block. Returns whether
// there are any. That holds only as a wave starts, and not if it comes back to the block.
bool bound_wave_numbers(const Kernel& kernel, Block& entry);

}  // namespace heddle::emulator::lint
