// The tile scheduler tells a cluster which tiles to compute, and which k tiles of each. It is the device's
// side of backend/work_split.h and nvidia/plan/tile_order.h. The producer and the consumers each run it.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "nvidia/pipeline/work_queue.h"

namespace heddle::nvidia {

// A range of K of one output tile.
struct WorkTile {
  Reg index;  // in the tile order
  Reg split;  // which of GlobalSplitU's partial sums it makes
  Reg first_k_tile;
  Reg k_tiles;  // at least 1
  // Of a grouped product, whose index counts in a piece. A split has its share of a group that cuts K.
  GroupItem piece = {};
  Reg requests_next = {};  // whether the next item comes from the work queue, where only some do
};

// Where a block's tile lies in D.
struct TileCoord {
  PerSide<Reg> cluster_tile;  // the cluster's tile, counted along M and N in its region
  PerSide<Reg> first;         // the block's first M and N
  Reg batch;
  Reg region;
  Reg column_tile;  // the block's tile, counted along its strip
  Reg columns;      // the tile's width, which FitTiles may have narrowed
  // Of a grouped product, whose batch is the group: the tile's range of the index that the groups cut.
  Reg begin;
  Reg end;
  Reg first_k;                 // where they cut K, k tile 0 starts here
  PerSide<Reg> is_read_again;  // for a group's weight: whether other pieces read it too
};

class TileScheduler : public KernelPart {
 public:
  using Body = std::function<void(const WorkTile&)>;
  using KernelPart::KernelPart;

  // Emits `body` once, in a loop over the cluster's work. Without groups, it has at least one tile.
  virtual void for_each_tile(Role role, const Body& body) = 0;
  // The body may call this once, where it would otherwise wait, so that the next tile starts sooner.
  virtual void find_next_tile() {}
  // Where groups cut M or N, and are so small that most are one piece, emits `body` for the tile that the
  // cluster would have first if all were.
  virtual void for_likely_tile(const Body& /*body*/) {}
  // Combines the accumulators with those of any other clusters that share the tile, and runs `epilogue` if
  // this cluster is the one to store them.
  virtual void fix_up(const WorkTile&, std::span<const Reg>, const GemmBuilder::Body& epilogue) {
    epilogue();
  }
  virtual TileCoord locate(const WorkTile& work);

 protected:
  // Work on the tile at `index`: all of its K, or else this block's share of one of GlobalSplitU's splits.
  WorkTile split_of(const Reg& index, const Reg& split);
  // Work item number `item`: a whole tile, or with split-K one split of a tile.
  WorkTile data_parallel_tile(const Reg& item);
};

std::unique_ptr<TileScheduler> make_tile_scheduler(GemmBuilder& code);

// The first k tile of one of the ranges that split-K or SumParts cuts K into.
Reg split_k_begin(GemmBuilder& code, const Reg& range);

// The first M and N of this consumer's share of the tile.
PerSide<Reg> consumer_origin(GemmBuilder& code, const TileCoord& tile);

// The M and N before which the block's stores end.
PerSide<Reg> tile_end(GemmBuilder& code, const TileCoord& tile);

// How many boxes of the cut side reach into the tile's group.
Reg boxes_in_group(const Plan& plan, const TileCoord& tile);

// Loads one member of the arguments of the tile's region.
Reg load_of_region(GemmBuilder& code, const TileCoord& tile, std::uint32_t RegionArguments::* member);

}  // namespace heddle::nvidia
