// Applies the rules of hazards and replays to a running wave, and reports multicast loads that can hang.
#pragma once

#include "emulator/decode/instruction.h"

namespace heddle::emulator {

// Reports the rules that the instruction violates. It must be the latest in the wave's HazardWindow.
void check_hazards(Wave& wave, const Instruction& instruction);

// A replay risk is only a warning, because memory that never faults hides it.
void check_replays(Wave& wave, const Instruction& instruction);

// Only a warning, because AMD has shipped kernels without the waits.
void check_sgpr_rewrites(Wave& wave, const Instruction& instruction);

// Stepping A0 has no multicast, so a mask that names any workgroup is a finding there. On B0 it is a warning,
// because the same code object also loads on A0.
void check_multicast(Wave& wave, const Instruction& load, u32 mask);

}  // namespace heddle::emulator
