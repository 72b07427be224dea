#pragma once

#include "hopper/epilogue.h"
#include "hopper/work.h"

namespace heddle::hopper {

// Adds up, finishes and stores a tile whose parts the blocks of a cluster have. `partial` counts its M
// and N from the tile's corner.
void sum_in_cluster(Kernel& kernel, const Thread& thread, const Fragment& partial, const TileOrigin& origin,
                    EpilogueEmitter& epilogue);

}  // namespace heddle::hopper
