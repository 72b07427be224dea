// The record of a launch that the cycle model works from.
#pragma once

#include <vector>

#include "emulator/decode/bits.h"

namespace heddle::emulator {

// One executed instruction.
struct Step {
  u32 instruction = 0;  // index into Kernel::instructions
  // Unit::lds: the cycles for which it holds the LDS, from timing::lds_cost.
  // Unit::vector_memory and Unit::tensor: the 128-byte lines of global memory that it touches.
  u32 amount = 0;
};

using WaveTrace = std::vector<Step>;

// One workgroup's waves, standing for all the workgroups that ran about as many instructions and touched
// about as much memory.
struct WorkgroupTrace {
  std::vector<WaveTrace> waves;
  u64 workgroups = 0;  // how many it stands for
};

struct Profile {
  std::vector<WorkgroupTrace> traces;  // the most instructions first; none unless Launch::model_cycles
  // By instruction, summed over all the waves that were run.
  std::vector<u64> executions;
  std::vector<u64> lds_conflict_cycles;
  int workgroups_per_unit = 1;  // how many fit on a compute unit at once, by registers, LDS and waves
};

}  // namespace heddle::emulator
