#include "nvidia/parameters/rows.h"

#include "nvidia/parameters/solution.h"

namespace heddle::nvidia {
namespace {

// Hopper honours a few of TensileLite's parameters. The others that AMD honours describe its instructions and
// cannot change a result, so they are superseded, and a config written for AMD still gives a Hopper kernel.
void state_shared_parameters(ParameterTable& table) {
  for (const Parameter& row : table.rows()) {
    if (!row.treatments.empty()) table.row(row.name).superseded_on(kHopper);
  }
  table.row("DepthU").field(&Solution::depth_u);
  table.row("SourceSwap").field(&Solution::source_swap);
  table.row("ClusterDim").field(&Solution::cluster_dim);
  table.row("WorkGroupMapping").field(&Solution::work_group_mapping);
  table.row("GlobalSplitU").field(&Solution::global_split_u);
  table.row("StreamK").field(&Solution::stream_k);
  for (const Side side : kSides) {
    table.row("NonTemporal" + letter(side)).field<Solution>([side](Solution& solution) -> int& {
      return solution.non_temporal[side];
    });
  }
  table.row("NonTemporalD").field(&Solution::non_temporal_d);
}

void add_block_parameters(ParameterTable& table) {
  table
      .add("BlockTile", Domain::list(kAuto, 512, {2}),
           "The tile's M and N. M is a multiple of 64 and N of 8, or with SourceSwap the other way round")
      .field(&Solution::block_tile);
  table
      .add("FitTiles", Domain::flag(),
           "Each launch narrows the tiles, by up to 56 columns, so that they fill whole waves")
      .field(&Solution::fit_tiles);
  table.add("Consumers", Domain::one_of({kAuto, 1, 2, 3}), "Warpgroups that multiply")
      .field(&Solution::consumers);
  table.add("PingPong", Domain::flag(), "Consumers take whole tiles in turn, in place of a part of each")
      .field(&Solution::ping_pong);
  table
      .add("Stages", Domain::range(kAuto, 24),
           "K tiles that shared memory holds; -1 is as many as fit, of the narrowed ones with FitTiles")
      .field(&Solution::stages);
  table
      .add("FirstLoads", Domain::range(kAuto, 24),
           "K tiles that a block requests before the first has arrived; -1 is all Stages")
      .field(&Solution::first_loads);
  table
      .add("BlocksPerSM", Domain::range(1, 2),
           "Blocks that must fit on an SM; with 2 the next kernel starts beside this one")
      .field(&Solution::blocks_per_sm);
  table
      .add("PromoteSums", Domain::flag(),
           "Add 8-bit products into f32 registers every 128 of K; without it wgmma's accumulators lose bits")
      .field(&Solution::promote_sums);
}

void add_route_parameters(ParameterTable& table) {
  for (const Side side : kSides) {
    table
        .add("LoadRoute" + letter(side), Domain::choice({"Auto", "TMA", "Repack"}),
             letter(side) + " is read in place, or first copied into aligned rows")
        .field<Solution>([side](Solution& solution) -> LoadRoute& { return solution.load_route[side]; });
  }
  table
      .add("StoreRoute", Domain::choice({"Auto", "TMA", "Staged", "Direct"}),
           "D leaves shared memory by TMA or by ordinary stores, or goes straight from registers")
      .field(&Solution::store_route);
  table
      .add("StoreAlignment", Domain::one_of({kAuto, 1, 2, 4}),
           "Elements that one ordinary store writes; M, D's address and its strides are multiples of it")
      .field(&Solution::store_alignment);
  table
      .add("StoreBuffers", Domain::range(kAuto, 8),
           "Buffers for 64x64 outputs that each consumer has; with 0 a block has one tile, and uses its "
           "stages")
      .field(&Solution::store_buffers);
  table
      .add("DeferredStores", Domain::range(kAuto, 8),
           "Chunks of 64x64 outputs that wait in registers, to be stored during the next tile")
      .field(&Solution::deferred_stores);
}

void add_grid_parameters(ParameterTable& table) {
  table
      .add("ClusterSplitU", Domain::range(1, 8),
           "Blocks of a cluster that share a tile's range of K and add it up through shared memory")
      .field(&Solution::cluster_split_u);
  table
      .add("SumParts", Domain::range(1, 8),
           "Parts of K that are summed apart and added in order, with the same bits in one block as in as "
           "many")
      .field(&Solution::sum_parts);
  table
      .add("StreamKWaves", Domain::range(0, 4),
           "Whole waves of tiles that StreamK 3 splits, besides the last")
      .field(&Solution::stream_k_waves);
  table.add("StreamKParts", Domain::range(1, 256), "The most blocks that StreamK starts for each split tile")
      .field(&Solution::stream_k_parts);
  table
      .add("PersistentBlocks", Domain::range(kAuto, 65536),
           "The most blocks to launch; -1 is one for each SM, 0 the fewest that need no more waves than that")
      .field(&Solution::persistent_blocks);
  table
      .add("DependentLaunch", Domain::flag(),
           "The kernel may start before the previous one ends, and waits for it before it reads or writes")
      .field(&Solution::dependent_launch);
  table
      .add("PrefetchSteps", Domain::range(0, 1024),
           "K tiles that are prefetched into L2 while the previous kernel still runs")
      .field(&Solution::prefetch_steps);
  table.add("LookAhead", Domain::range(0, 64), "K tiles by which L2 prefetches run ahead of the loads")
      .field(&Solution::look_ahead);
}

}  // namespace

void add_parameters(ParameterTable& table) {
  table.pipelines.push_back(&kHopper);
  state_shared_parameters(table);
  table.subject("Hopper");
  add_block_parameters(table);
  add_route_parameters(table);
  add_grid_parameters(table);
}

}  // namespace heddle::nvidia
