// Split-K inside a cluster. Each consumer's rows belong to one of the blocks that share the tile. The same
// consumer of the others writes its sums straight from its registers into that block's shared memory.
#pragma once

#include <span>

#include "hopper/kernel.h"

namespace heddle::hopper {

// Runs `finish` if this consumer owns its rows, once it has added the other parts to its accumulators.
void sum_in_cluster(Kernel& kernel, const Thread& thread, std::span<const Reg> accumulators,
                    const Kernel::Body& finish);

}  // namespace heddle::hopper
