// The parameters of the kernel's interface and resources.
#include "amd/parameters/rows.h"

namespace heddle::amd {

void add_launch_parameters(ParameterTable& table) {
  table.subject("Launch");
  table.add("PreloadKernArgs", Domain::flag(), "The hardware puts the first arguments in scalar registers")
      .field(&Solution::preload_kern_args);
  table.add("KernArgsVersion", Domain::range(0, 3), "The layout of the kernel's arguments")
      .field(&Solution::kern_args_version);
  table
      .add("Launcher", Domain::choice({kLauncherNames.begin(), kLauncherNames.end()}),
           "Whose host code the kernel and its work split are fitted to; `heddle library` sets it")
      .field(&Solution::launcher);
  table
      .add("MaxOccupancy", Domain::range(1, 64),
           "The most workgroups on a compute unit, enforced by claiming LDS")
      .field(&Solution::max_occupancy);
  table.add("KernelLanguage", Domain::choice({"Assembly", "Source"}), "What the kernel is written in")
      .refused("Assembly");
  table
      .add("CustomKernelName", Domain::text(),
           "A hand-written kernel to use instead, on AMD targets: see `--custom-kernels`")
      .refused("");
  table
      .add("CustomKernel", Domain::text(),
           "A map that describes a hand-written kernel with arguments of its own")
      .refused("");
  table.add("UseUniversalArgs", Domain::flag(), "The arguments open with a count of problems").refused(true);
  table.add("SupportUserGSU", Domain::flag(), "The kernel obeys the GlobalSplitU in its arguments")
      .superseded(true);
  table.add("SupportCustomWGM", Domain::flag(), "The kernel obeys the WorkGroupMapping in its arguments")
      .superseded(true);
  table.add("SupportCustomStaggerU", Domain::flag(), "The kernel obeys the StaggerU in its arguments")
      .superseded(true);
  table.add("UseSFC", Domain::flag(), "The arguments describe a space-filling curve").refused(false);
  table.add("AssertAIGreaterThanEqual", Domain::number(-1, 1 << 30), "The least arithmetic intensity served")
      .refused(-1);
  table.add("AssertAILessThanEqual", Domain::number(-1, 1 << 30), "The most arithmetic intensity served")
      .refused(-1);
  for (const char* subject : {"SizeEqual", "SizeGreaterThan", "SizeLessThan", "StrideAEqual", "StrideBEqual",
                              "StrideCEqual", "StrideDEqual"})
    table
        .add(std::string("Assert") + subject, Domain::text(),
             "A map from indices to the sizes or strides served")
        .refused("");
  for (const char* name : {"AssertFree1DivByMT1LowbitGT1", "AssertKRingShiftTailWrapOnly"})
    table
        .add(name, Domain::text(),
             "A limit of BAddrInterleave or KRingShift, which Heddle's kernels do not have")
        .superseded("0");
  table
      .add("ISA", Domain::list(0, 99, {3}),
           "The target, which a config or --arch gives for all its solutions")
      .superseded(std::vector{0, 0, 0});
  table.add("MinVgprNumber", Domain::range(0, 1024), "The fewest vector registers to claim").refused(0);
  table.add("MaxVgprNumber", Domain::range(0, 1024), "The most vector registers to use").refused(256);
  table.add("TotalVgprNumber", Domain::range(0, 1024), "The same, accumulators included").refused(512);
  table.add("NoReject", Domain::flag(), "Skip validation, which Heddle never does").superseded(false);
}

}  // namespace heddle::amd
