// Adds up, inside the GEMM kernel, the partial sums of a tile whose K is split. `epilogue` runs only in the
// consumer that owns the result, once its accumulators hold the total.
#pragma once

#include "nvidia/pipeline/tile_scheduler.h"

namespace heddle::nvidia {

// ClusterSplitU. Each consumer's rows are owned by one block of the cluster. The same consumer of the other
// blocks writes its accumulators straight into that block's shared memory.
void reduce_in_cluster(GemmBuilder& code, std::span<const Reg> accumulators,
                       const GemmBuilder::Body& epilogue);

// SumParts in one block. `multiply` leaves the product of the next k tiles in the accumulators. The parts are
// added in the order in which reduce_in_cluster() adds those of its blocks.
void add_parts_in_turn(GemmBuilder& code, std::span<const Reg> accumulators,
                       const std::function<void(const Reg& k_tiles)>& multiply);

// Stream-K. The cluster that has a tile's last k tiles owns it. Each warp of the others writes its sums to
// the workspace and sets a flag to the launch's token; the owner's warp adds them and clears the flag. So the
// workspace needs no initialising, and a captured launch can be replayed.
void fix_up_stream_k(GemmBuilder& code, const WorkTile& work, std::span<const Reg> accumulators,
                     const GemmBuilder::Body& epilogue);

}  // namespace heddle::nvidia
