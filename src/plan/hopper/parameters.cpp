// The parameters that only sm_90a has, and how it treats the shared ones.
#include "plan/parameters.h"

namespace heddle {
namespace {

// What AMD's pipelines honour and Hopper does not describes AMD's instructions and cannot change a
// result, so a config written for an AMD GPU still gives a Hopper kernel.
void state_shared_parameters(ParameterTable& table) {
  for (const Parameter& row : table.rows()) {
    if (row.set) table.row(row.name).on(Pipeline::hopper, Support::superseded);
  }
  for (const char* name : {"DepthU", "SourceSwap", "ClusterDim", "WorkGroupMapping", "GlobalSplitU",
                           "StreamK", "NonTemporalA", "NonTemporalB", "NonTemporalD"}) {
    table.row(name).on(Pipeline::hopper, Support::honoured);
  }
}

void add_block_parameters(ParameterTable& table) {
  table
      .add("BlockTile", Domain::list(kAuto, 512, {2}),
           "The tile's M and N. M is a multiple of 64 and N of 8, or with SourceSwap the other way round")
      .field(&HopperTuning::block_tile);
  table
      .add("FitTiles", Domain::flag(),
           "Each launch narrows the tiles, by up to 56 columns, so that they fill whole waves")
      .field(&HopperTuning::fit_tiles);
  table.add("Consumers", Domain::one_of({kAuto, 1, 2, 3}), "Warpgroups that multiply")
      .field(&HopperTuning::consumers);
  table.add("PingPong", Domain::flag(), "Consumers take whole tiles in turn, in place of a part of each")
      .field(&HopperTuning::ping_pong);
  table.add("Stages", Domain::range(kAuto, 24), "Steps of K that shared memory holds; -1 is as many as fit")
      .field(&HopperTuning::stages);
  table
      .add("FirstLoads", Domain::range(kAuto, 24),
           "Steps that a block asks for before the first has arrived; -1 is all Stages")
      .field(&HopperTuning::first_loads);
  table
      .add("BlocksPerSM", Domain::range(1, 2),
           "Blocks that must fit on an SM; with 2 the next kernel starts beside this one")
      .field(&HopperTuning::blocks_per_sm);
  table
      .add("PromoteSums", Domain::flag(),
           "Add 8-bit products into f32 registers every 128 of K; without it wgmma's short sums lose bits")
      .field(&HopperTuning::promote_sums);
}

void add_route_parameters(ParameterTable& table) {
  const Domain loads = Domain::choice({"Auto", "TMA", "Repack"});
  table.add("LoadRouteA", loads, "A is read in place, or first copied into aligned rows")
      .field(&HopperTuning::load_route_a);
  table.add("LoadRouteB", loads, "B is read in place, or first copied into aligned rows")
      .field(&HopperTuning::load_route_b);
  table
      .add("StoreRoute", Domain::choice({"Auto", "TMA", "Staged", "Direct"}),
           "D leaves shared memory by TMA or by ordinary stores, or goes straight from registers")
      .field(&HopperTuning::store_route);
  table
      .add("StoreAlignment", Domain::one_of({kAuto, 1, 2, 4}),
           "Elements that one ordinary store writes; M, D's address and its strides are multiples of it")
      .field(&HopperTuning::store_alignment);
  table
      .add("StoreBuffers", Domain::range(kAuto, 8),
           "Buffers for 64x64 outputs that each consumer has; with 0 a block has one tile, and uses its "
           "stages")
      .field(&HopperTuning::store_buffers);
  table
      .add("DeferredStores", Domain::range(kAuto, 8),
           "Chunks of 64x64 outputs that wait in registers, to be stored during the next tile")
      .field(&HopperTuning::deferred_stores);
}

void add_grid_parameters(ParameterTable& table) {
  table
      .add("ClusterSplitU", Domain::range(1, 8),
           "Blocks of a cluster that share a tile's range of K and add it up through shared memory")
      .field(&HopperTuning::cluster_split_u);
  table
      .add("StreamKWaves", Domain::range(0, 4),
           "Whole waves of tiles that StreamK 3 shares, besides the rest")
      .field(&HopperTuning::stream_k_waves);
  table.add("StreamKParts", Domain::range(1, 256), "The most blocks that StreamK starts for each shared tile")
      .field(&HopperTuning::stream_k_parts);
  table
      .add("PersistentBlocks", Domain::range(kAuto, 65536),
           "The most blocks to launch; -1 is one for each SM, 0 the fewest that need no more waves than that")
      .field(&HopperTuning::persistent_blocks);
  table
      .add("DependentLaunch", Domain::flag(),
           "The kernel may start before the one ahead of it ends, and waits for it before it reads or writes")
      .field(&HopperTuning::dependent_launch);
  table
      .add("PrefetchSteps", Domain::range(0, 1024),
           "Steps of K that are fetched into L2 while the kernel ahead still runs")
      .field(&HopperTuning::prefetch_steps);
  table.add("LookAhead", Domain::range(0, 64), "Steps of K by which fetches into L2 run ahead of the loads")
      .field(&HopperTuning::look_ahead);
}

}  // namespace

void add_hopper_parameters(ParameterTable& table) {
  state_shared_parameters(table);
  table.subject("Hopper");
  add_block_parameters(table);
  add_route_parameters(table);
  add_grid_parameters(table);
}

}  // namespace heddle
