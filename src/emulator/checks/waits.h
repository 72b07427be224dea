// A wave's wait counters, and the registers whose loads they still count. Loaded data arrives at once in
// the emulator, so it is only these books that show a missing wait.
#pragma once

#include <algorithm>
#include <functional>

#include "emulator/checks/ordering.h"

namespace heddle::emulator {

struct Wave;

class Waits {
 public:
  explicit Waits(int vector_registers) : vectors_(vector_registers) {}

  // Counts an operation, and marks the registers that it writes as in flight.
  Ticket issue(Wave& wave, const Instruction& instruction, Queue queue);
  // Until at most `outstanding` operations are left on the counter.
  void wait(Wave& wave, Counter counter, u32 outstanding);
  // Runs `action` once the operation is known to have finished.
  void after(Ticket ticket, std::function<void(Wave&)> action) {
    actions_.emplace_back(ticket, std::move(action));
  }
  // For a result that something other than a wait shows to have arrived.
  void settle(const Registers& registers) { std::fill_n(loads_of(registers), registers.count, Load{}); }
  [[nodiscard]] const QueueCounts& issued() const { return issued_; }

  // Reports the registers that the instruction uses while a load may still write them.
  void check(Wave& wave, const Instruction& instruction);

 private:
  struct Load {
    Ticket ticket;
    u32 instruction = 0;
  };

  Load* loads_of(const Registers& registers) {
    return (registers.is_vector ? vectors_.data() : scalars_.data()) + registers.first;
  }
  void retire(Wave& wave, Queue queue, u32 outstanding);
  void report(Wave& wave, const Instruction& instruction, const Registers& registers, int index,
              bool overwrites);

  QueueCounts issued_;
  std::vector<Load> vectors_;  // the latest load into each register
  std::array<Load, kScalarRegisters> scalars_;
  std::vector<std::pair<Ticket, std::function<void(Wave&)>>> actions_;
};

// The wait that would prove an operation finished, as assembly: "s_waitcnt vmcnt(2)".
std::string wait_needed(Arch arch, const QueueCounts& issued, Ticket ticket);

}  // namespace heddle::emulator
