// One kernel of a code object: what its descriptor declares, and its instructions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "emulator/instruction.h"

namespace heddle::emulator {

struct Resources {
  int vgprs = 0;  // as allocated, so rounded up
  int agprs = 0;
  int sgprs = 0;
  std::uint32_t lds_bytes = 0;  // the static part
  std::uint32_t scratch_bytes = 0;
  std::uint32_t argument_bytes = 0;
};

struct Kernel {
  std::string name;
  Arch arch = Arch::gfx950;
  Resources resources;
  std::vector<Instruction> instructions;  // by rising offset
  std::uint32_t entry = 0;                // an index into them
};

}  // namespace heddle::emulator
