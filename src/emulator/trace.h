// What a launch leaves behind for the cycle model (timing/).
#pragma once

#include <cstdint>
#include <vector>

namespace heddle::emulator {

// One executed instruction.
struct Step {
  std::uint32_t instruction = 0;  // index into Kernel::instructions
  // Unit::lds: the cycles for which it holds the LDS, from timing::lds_cost.
  // Unit::vector_memory and Unit::tensor: the 128-byte lines of global memory that it touches.
  std::uint32_t amount = 0;
};

using WaveTrace = std::vector<Step>;

// One workgroup's waves, standing for all the workgroups that ran about as many instructions.
struct WorkgroupTrace {
  std::vector<WaveTrace> waves;
  std::uint64_t workgroups = 0;  // of those that were run
};

struct Profile {
  std::vector<WorkgroupTrace> traces;  // a few at most, the longest first; none unless Launch::model_cycles
  // By instruction, summed over all the waves that were run.
  std::vector<std::uint64_t> executions;
  std::vector<std::uint64_t> lds_conflict_cycles;
  int workgroups_per_unit = 1;  // that fit on a compute unit at once, by registers, LDS and waves
};

}  // namespace heddle::emulator
