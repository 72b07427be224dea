// The walk over a worker's pieces: plan/work_split.h and plan/tile_order.h, in PTX.
#pragma once

#include <functional>

#include "hopper/kernel.h"

namespace heddle::hopper {

struct WorkPiece {
  Reg tile;  // its index in the tile order
  Reg part;
  Reg first_step;
  Reg steps;  // at least 1
};

struct TileOrigin {
  PerSide<Reg> tile;   // the cluster's, counted along M and N
  PerSide<Reg> first;  // the block's first M and N
  Reg batch;
};

// Emits `body` once, in a loop over the pieces. Every worker has at least one.
void for_each_piece(Kernel& kernel, const Thread& thread, const std::function<void(const WorkPiece&)>& body);

TileOrigin locate_tile(Kernel& kernel, const Thread& thread, const Reg& index);

}  // namespace heddle::hopper
