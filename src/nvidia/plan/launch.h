// A Launch applies a plan to one shape on one device: it has the grid, the work split and the workspace.
#pragma once

#include <cstdint>

#include "backend/work_split.h"
#include "nvidia/plan/regions.h"
#include "nvidia/plan/tickets.h"
#include "nvidia/plan/tile_order.h"

namespace heddle::nvidia {

// The threads in a block of the helper kernels, which run before and after the GEMM kernel.
inline constexpr int kHelperThreads = 256;
// The adjacent elements along M that one thread of the split-K kernel adds up.
inline constexpr int kSumVector = 4;

// Offsets in bytes. Nothing in the workspace needs a value before a launch or keeps one after it.
struct Workspace {
  PerSide<std::int64_t> repacked = {};
  PerSide<std::int64_t> scales = {};  // of the operands that are quantised as they are repacked
  std::int64_t partial_sums = 0;
  std::int64_t flags = 0;
  std::int64_t counter = 0;  // of the tickets that have been drawn
  std::int64_t bytes = 0;
};

// Narrowed tiles leave room for more stages. So do the store buffers: all of them if each block has only one
// tile, and the second if a tile has time to do without.
struct StageLayout {
  int count = 0;
  int bytes = 0;          // of each
  int store_offset = 0;   // 0 if the buffers take the place of the stages
  int store_buffers = 0;  // of each consumer
};

struct Launch {
  std::vector<Region> regions;
  int mapping = 1;  // of each region's TileOrder
  WorkSplit split;  // whose workers are clusters; it has the most tiles that any groups can make
  TicketPlan tickets;
  StageLayout stages;
  std::int64_t blocks = 0;
  std::int64_t listed_ids = 0;  // the length of the list, if one names the groups
  // Whether the last tile along M or N moves back over its neighbour, so that it ends with the matrix. Both
  // then store the same bits. TMA takes several times as long for a line beyond an operand as for one inside.
  PerSide<bool> overlaps_edge = {};
  PerSide<Strides> operands;  // as TMA reads them, so after repacking
  PerSide<ScaleStrides> scales = {};
  Strides partial_sums;  // of the matrices that a second kernel adds up, one for each batch and split
  Workspace workspace;
};

// The shape as the loads see it. Listed groups that share their rows of B have those of one.
inline Shape loaded_shape(const Plan& plan, Shape shape) {
  if (plan.routing.rows == RowSource::shared) shape.n /= shape.batch;
  return shape;
}

// How many matrices D has.
inline std::int64_t output_batch(const ProblemType& type, const Shape& shape) {
  return type.cuts_output() ? 1 : shape.batch;
}

// M, N and the batch must not be 0. Throws a Rejection for sizes that a kernel's 32-bit indices cannot count.
Launch make_launch(const Plan& plan, const Solution& solution, const Shape& shape,
                   const GpuProperties& device, std::int64_t listed_ids = 0);

// Whether one wave of tiles, without multicast, reads each line of both operands several times. Its speed
// then depends on L2 merging the requests of neighbouring blocks.
bool is_one_wave_of_shared_reads(const Plan& plan, const Launch& launch);

}  // namespace heddle::nvidia
