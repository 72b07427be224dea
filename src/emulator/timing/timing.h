// LDS bank conflicts and the cycle model (docs/cycle-model.md).
#pragma once

#include <cstdint>

#include "emulator/emulator.h"
#include "emulator/instruction.h"
#include "emulator/kernel.h"
#include "emulator/trace.h"

namespace heddle::emulator::timing {

struct LdsCost {
  std::uint32_t cycles = 0;           // for which the access holds the banks
  std::uint32_t conflict_cycles = 0;  // those of them that other addresses would have saved
};

// `addresses` has one for each lane, in bytes.
LdsCost lds_cost(Arch arch, const Instruction& instruction, const std::uint32_t* addresses,
                 std::uint64_t exec);

// Fills in the run's cycles, stalls and timeline, and all that concerns its main loop. Nothing is
// executed, so trying other options on the same profile is cheap.
void estimate(const Kernel& kernel, const Launch& launch, const Profile& profile, Run& run);

}  // namespace heddle::emulator::timing
