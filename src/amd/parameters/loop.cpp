// The parameters that shape and order the main loop.
#include "amd/parameters/rows.h"

namespace heddle::amd {
namespace {

// Steering for the classic scheduler. The subtile scheduler makes these choices itself.
void add_classic_steering(ParameterTable& table) {
  const auto add = [&](const char* name, const Domain& domain, auto field, const char* meaning) {
    table.add(name, domain, meaning).field(field).superseded_on(kSubtile);
  };
  add("ClusterLocalRead", Domain::range(0, 1), &Solution::cluster_local_read,
      "Give each k step its own registers, so that LDS reads can move early");
  add("ScheduleGlobalRead", Domain::range(0, 1), &Solution::schedule_global_read,
      "Spread the loads over the iteration");
  add("ScheduleLocalWrite", Domain::range(0, 1), &Solution::schedule_local_write,
      "Spread the LDS writes over the iteration");
  add("GlobalReadPerMfma", Domain::number(-1, 32), &Solution::global_read_per_mfma,
      "Loads for each matrix instruction");
  add("LocalWritePerMfma", Domain::number(-1, 32), &Solution::local_write_per_mfma,
      "LDS writes for each matrix instruction");
  add("ScheduleGROverBarrier", Domain::range(-1, 1), &Solution::schedule_gr_over_barrier,
      "Let loads cross the barrier");
  add("ExtraLatencyForLR", Domain::range(-256, 256), &Solution::extra_latency_for_lr,
      "Quad-cycles added to the modelled latency of an LDS read");
  add("ForceUnrollSubIter", Domain::flag(), &Solution::force_unroll_sub_iter,
      "Run the wave's tile in quarters");
  add("InnerUnroll", Domain::range(1, 64), &Solution::inner_unroll, "Instruction depths in one k step");
  add("SwapGlobalReadOrder", Domain::range(0, 1), &Solution::swap_global_read_order, "Load B before A");
  table.add("MinGRIncPerMfma", Domain::range(-1, 64), "The fewest address-advance instructions in one gap")
      .superseded(-1);
  table
      .add("ExtraMiLatencyLeft", Domain::range(-1, 256),
           "Issue cycles added to the gap after a matrix instruction")
      .superseded(-1);
  table.add("UsePLRPack", Domain::range(-1, 1), "Pack operands a k step ahead").superseded(0);
  table.add("HalfPLR", Domain::range(0, 3), "Read only half of an operand ahead").superseded(0);
}

}  // namespace

void add_loop_parameters(ParameterTable& table) {
  table.subject("Main loop");
  table.add("UseSubtileImpl", Domain::flag(), "Use the subtile pipeline instead of the classic one")
      .field(&Solution::use_subtile_impl);
  table
      .add("ScheduleIterAlg", Domain::range(0, 4),
           "How an iteration is ordered: 0 not at all, 1 and 2 by k step, 3 between matrix instructions, 4 "
           "likewise but by dependencies and latencies alone")
      .field(&Solution::schedule_iter_alg);
  table
      .add("PrefetchGlobalRead", Domain::range(0, 16), "Blocks of K loaded ahead of the one being multiplied")
      .field(&Solution::prefetch_global_read);
  table
      .add("PrefetchLocalRead", Domain::range(0, 128),
           "k steps read from LDS ahead of the one being multiplied")
      .field(&Solution::prefetch_local_read)
      .superseded_on(kSubtile);
  table
      .add("PrefetchGL2", Domain::range(0, 8), "Blocks of K requested into the L2 cache ahead of their loads")
      .field(&Solution::prefetch_gl2);
  table
      .add("PartialBlockFirst", Domain::flag(),
           "Heddle's own: a launch may multiply the block that K ends in first, where the loop hides its "
           "latency")
      .field(&Solution::partial_block_first);
  table
      .add("SliceBySlice", Domain::range(-1, 1),
           "Heddle's own: in multi-DU, 1 finishes each slice of K before the next and refills its buffer at "
           "once; 0 takes each partition through the whole block")
      .field(&Solution::slice_by_slice)
      .superseded_on(kClassic);
  add_classic_steering(table);
  table
      .add("UnrollLoopSwapGlobalReadOrder", Domain::range(0, 1),
           "Add a copy of the iteration that loads B before A")
      .superseded(0);
  table
      .add("UseCustomMainLoopSchedule", Domain::range(-1, 1),
           "1 searches for a better order of the main loop, unless a file gives one")
      .field(&Solution::use_custom_schedule)
      .also_neutral(0);
  table
      .add("MainLoopScheduleFile", Domain::text(),
           "Heddle's own: a table that orders the main loop, relative to the file that names it")
      .field(&Solution::schedule_file);
  table
      .add("ExpertSchedulingMode", Domain::range(-1, 2),
           "Turn off the hardware's dependency checks, which Heddle leaves on")
      .superseded(0);
  table.add("ClusterBarrier", Domain::flag(), "Keep the workgroups of a cluster in step").superseded(false);
  table
      .add("ExpandPointerSwap", Domain::flag(), "Write the loop out twice, so that LDS offsets are constants")
      .superseded(true);
  table.add("OptNoLoadLoop", Domain::range(0, 2), "Add a copy of the last iteration with a faster store")
      .superseded(1);
  table.add("SuppressNoLoadLoop", Domain::flag(), "Run the last iteration in the main loop")
      .superseded(false);
  table.add("TailloopInNll", Domain::flag(), "Fold the K tail into the last iteration").superseded(false);
  table.add("ForceDisableShadowInit", Domain::flag(), "Zero the accumulators before the first loads")
      .superseded(false);
  table.add("InitCIterWmma", Domain::range(-1, 1), "Zero the accumulators with the first matrix instructions")
      .superseded(-1);
  table.add("LdsInitCVgprs", Domain::flag(), "Zero the accumulators with LDS reads").superseded(false);
  table.add("SwInstructionPrefetch", Domain::range(-1, 2), "Prefetch the kernel's own code").superseded(1);
  for (const Side side : kSides)
    table
        .add("PrefetchGlobalRead" + letter(side), Domain::range(-1, 16),
             "A depth of its own for " + letter(side) + ", in place of PrefetchGlobalRead")
        .superseded(-1);
  table.add("PrefetchGL2Inc64Bit", Domain::flag(), "Advance PrefetchGL2's addresses in 64 bits")
      .superseded(false);
  table.add("PrefetchGL2SAddr", Domain::flag(), "Keep their base in scalar registers").superseded(false);
  table.add("PostLoopStoreInNll", Domain::flag(), "Begin to store in the last iteration").superseded(true);
  table
      .add("AdaptiveGemmNTAB", Domain::range(0, 1),
           "Add copies of the loop, so that a launch chooses NonTemporalA and B")
      .superseded(0);
  table.add("UseDualFMAC", Domain::flag(), "Pair the products of a kernel without matrix instructions")
      .superseded(false);
  table.add("StinkyTofuParameters", Domain::text(), "A map of options for TensileLite's optimiser")
      .superseded("");
  table.add("StinkyTofuRegisterAllocation", Domain::text(), "How that optimiser allocates registers")
      .superseded("0");
}

}  // namespace heddle::amd
