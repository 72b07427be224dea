// The parameters that deal tiles and ranges of K out to workgroups.
#include "amd/parameters/rows.h"
#include "parameters/settings.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

// Sets a parameter that `spelling` stands for, unless the two disagree.
void imply(Settings& settings, std::string_view spelling, std::string_view name,
           const ParameterValue& value) {
  if (const ParameterValue* given = settings.find(name); given != nullptr && *given != value) {
    reject_invalid("{} {} means {} {}, but that is given as {}", spelling,
                   to_string(*settings.find(spelling)), name, to_string(value), to_string(*given));
  }
  settings.put(name, value);
}

void set_stream_k_mode(const ParameterValue& value, Settings& settings) {
  const auto& strategy = std::get<std::string>(value);
  const ParameterValue* given = settings.find("WorkAssignment");
  const std::string assignment = given != nullptr ? std::get<std::string>(*given) : "StaticGrid";
  const int mode = assignment == "StaticGrid" ? 3 : assignment == "DynamicWorkQueue" ? 4 : 5;
  if (strategy == "DataParallel") {
    if (mode != 3)
      reject_invalid("TileProcessingStrategy DataParallel cannot take WorkAssignment {}", assignment);
    imply(settings, "TileProcessingStrategy", "StreamKForceDPOnly", 1);
  }
  imply(settings, "TileProcessingStrategy", "StreamK", strategy == "None" ? 0 : mode);
}

void add_stream_k(ParameterTable& table) {
  table
      .add("StreamK", Domain::range(0, 5),
           "Persistent workgroups share tiles: 1 all of them, 2 the first, 3 the last, 4 from a queue, 5 as "
           "3 or 4")
      .field(&Solution::stream_k);
  table
      .add("TileProcessingStrategy", Domain::choice({"None", "DataParallel", "StreamK"}),
           "StreamK: 0, or 3 with StreamKForceDPOnly, or as WorkAssignment says")
      .spelling("None", set_stream_k_mode);
  table
      .add("WorkAssignment", Domain::choice({"StaticGrid", "DynamicWorkQueue", "Hybrid"}),
           "With TileProcessingStrategy StreamK: StreamK 3, 4 or 5")
      .spelling("StaticGrid", [](const ParameterValue&, Settings&) { /* read by set_stream_k_mode */ });
  const Domain chiplets = Domain::one_of({0, 2, 3, 4, 5, 6, 7, 8});
  table
      .add("StreamKXCCMapping", chiplets,
           "Chiplets that each get a contiguous range of persistent workgroups")
      .field(&Solution::stream_k_xcc_mapping);
  table.add("PersistentXCCMapping", chiplets, "StreamKXCCMapping")
      .spelling(0, [](const ParameterValue& value, Settings& settings) {
        imply(settings, "PersistentXCCMapping", "StreamKXCCMapping", value);
      });
  table.add("StreamKForceDPOnly", Domain::range(0, 1), "Persistent workgroups take whole tiles only")
      .field(&Solution::stream_k_whole_tiles);
  table.add("StreamKAtomic", Domain::range(0, 1), "Add partial tiles into D with atomics")
      .field(&Solution::stream_k_atomic);
  table.add("StreamKFixupTreeReduction", Domain::range(0, 1), "Add partial tiles in a tree")
      .field(&Solution::stream_k_tree);
  table
      .add("PrefetchAcrossPersistent", Domain::range(0, 1),
           "Load the next tile's first block while this tile is stored")
      .field(&Solution::prefetch_across_persistent);
  table
      .add("StreamKGrid", Domain::range(-1, 1 << 16),
           "Persistent workgroups, or clusters; -1 is up to one for each compute unit")
      .field(&Solution::stream_k_grid);
  table
      .add("StreamKPieces", Domain::range(1, 1024),
           "Items that the queue has for each tile of the last, partial wave")
      .field(&Solution::stream_k_pieces);
  table.add("StreamKQueue", Domain::flag(), "StreamK 5 draws from the queue")
      .field(&Solution::stream_k_queue);
  table
      .add("WorkQueueStealing", Domain::range(0, 1),
           "Draw from another chiplet's queue. Heddle has one queue for all")
      .superseded(0);
  table.add("StreamKWorkStealing", Domain::range(0, 1), "The same").superseded(0);
  table.add("ReuseAcrossPersistent", Domain::range(0, 2), "Keep an operand in registers from tile to tile")
      .superseded(0);
  table.add("DebugStreamK", Domain::range(0, 3), "Leave out parts of the fix-up, which gives wrong results")
      .refused(0);
  table.add("DebugPersistentKernelLoopForever", Domain::flag(), "Never finish").refused(false);
}

}  // namespace

void add_work_split_parameters(ParameterTable& table) {
  table.subject("Work split");
  table
      .add("WorkGroupMapping", Domain::range(-1024, 1024),
           "Width, in tiles along N, of the band that workgroups walk; along M if negative")
      .field(&Solution::work_group_mapping);
  table.add("WorkGroupMappingXCC", Domain::range(-1, 1024), "Chiplets to regroup the workgroups over")
      .field(&Solution::work_group_mapping_xcc);
  table
      .add("WorkGroupMappingXCCGroup", Domain::range(-1, 1023),
           "Workgroups regrouped at a time; -1 is one for each compute unit")
      .field(&Solution::work_group_mapping_xcc_group);
  table
      .add("SpaceFillingAlgo", Domain::list(0, 5, {0, 1, 2, 3}),
           "Walk the tiles along nested curves, innermost first: 0 columns, 1 rows, 2 Hilbert, 3 Z, 4 N, 5 U")
      .field(&Solution::space_filling_curves);
  table
      .add("SFCWGM", Domain::list(0, 1024),
           "For each of those curves but the last, the block that it walks, along M and N")
      .field(&Solution::space_filling_blocks);
  table
      .add("StaggerU", Domain::one_of({0, 1, 2, 4, 8, 16, 32, 64, 128}),
           "Different points in K at which workgroups start; 0 leaves the code out")
      .field(&Solution::stagger_u);
  table.add("StaggerUStride", Domain::range(-1, 16384), "Bytes between those points")
      .field(&Solution::stagger_u_stride);
  table
      .add("StaggerUMapping", Domain::range(0, 4),
           "What picks the point: the tile along 0 M or 1 N, 2 the batch, 3 the serial number, 4 nothing")
      .field(&Solution::stagger_u_mapping);
  table
      .add("GlobalSplitU", Domain::range(-1, 1024),
           "Workgroups that share one tile's range of K; 0 leaves the code out")
      .field(&Solution::global_split_u);
  table
      .add("GlobalSplitUAlgorithm",
           Domain::choice({"MultipleBuffer", "SingleBuffer", "MultipleBufferSingleKernel", "AtomicDest"}),
           "How their partial tiles are added: by a second kernel, with atomics, or by the last to finish. "
           "AtomicDest is refused")
      .field(&Solution::global_split_u_algorithm);
  table
      .add("GlobalSplitUCoalesced", Domain::flag(),
           "Each takes one contiguous range of K, not interleaved blocks")
      .field(&Solution::global_split_u_coalesced);
  table
      .add("GlobalSplitUWorkGroupMappingRoundRobin", Domain::flag(),
           "The launch goes through every tile before the next part of any")
      .field(&Solution::global_split_u_round_robin);
  table.add("AdaptiveGemmGSUA", Domain::range(0, 1), "Choose GlobalSplitUAlgorithm at launch").superseded(0);
  table.add("ClusterAIDMapping", Domain::range(-2, -1), "Give each half of the GPU half of the clusters")
      .superseded(-1);
  table
      .add("A2ASubRounds", Domain::range(1, 1024),
           "Rounds of an all-to-all exchange that is fused with the product")
      .refused(1);
  table.add("WorkGroupReduction", Domain::flag(), "Add partial tiles across a workgroup").refused(false);
  table.add("MbskPrefetchMethod", Domain::range(-1, 1), "How partial tiles are fetched to be added")
      .superseded(-1);
  table.add("MbskPrefetchOpt", Domain::range(-1, 1), "Its earlier name").superseded(0);
  table.add("MagicDivAlg", Domain::range(0, 2), "How indices are divided").superseded(2);
  add_stream_k(table);
}

}  // namespace heddle::amd
