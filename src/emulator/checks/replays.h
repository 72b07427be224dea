// After a page fault, a wave runs its latest memory instructions again. This warns of code that would then go
// wrong (docs/emulator.md). Memory that never faults hides it, so it is no finding.
#pragma once

#include <vector>

#include "emulator/checks/ordering.h"

namespace heddle::emulator {

struct Wave;

class Replays {
 public:
  void check(Wave& wave, const Instruction& instruction) {
    if (!open_.empty() || is_access(instruction)) follow(wave, instruction);
  }

 private:
  struct Access {
    const Instruction* instruction;
    Ticket ticket;
  };

  static bool is_access(const Instruction& instruction) {
    return instruction.unit == Unit::vector_memory || instruction.unit == Unit::scalar_memory;
  }
  void follow(Wave& wave, const Instruction& instruction);
  void follow_one_row(Wave& wave, const Instruction& instruction);
  void follow_many_rows(Wave& wave, const Instruction& instruction);
  void check_sources(Wave& wave, const Instruction& instruction) const;

  std::vector<Access> open_;  // that may yet be replayed: all scalar or all vector, the oldest first
  const Instruction* bank_switch_ = nullptr;  // an s_set_vgpr_msb since the last of them
};

}  // namespace heddle::emulator
