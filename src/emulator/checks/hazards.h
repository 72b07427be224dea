// Pairs of instructions that the hardware does not keep apart by itself (docs/emulator.md).
#pragma once

#include <array>

#include "emulator/emulator.h"
#include "emulator/instruction.h"
#include "emulator/machine/bits.h"

namespace heddle::emulator {

// Holds each instruction of a wave against those shortly before it.
class HazardWindow {
 public:
  void check(Wave& wave, const Instruction& instruction);

 private:
  static constexpr u32 kSize = 32;  // more than any rule asks for
  struct Entry {
    const Instruction* instruction = nullptr;
    u32 end = 0;  // the clock just after it
  };

  bool report_hazards(Wave& wave, const Instruction& instruction) const;

  std::array<Entry, kSize> recent_;
  u32 count_ = 0;
  u32 clock_ = 0;            // in wait states
  u32 others_in_a_row_ = 0;  // gfx1250: instructions since the last one of the vector ALU
  u64 path_ = 0;             // a hash of `recent_`
};

}  // namespace heddle::emulator
