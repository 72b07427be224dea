// Finds missing waits, by applying rules/waits.h to a running wave. Loaded data arrives at once in the
// emulator, so only this record of the counters and their loads shows that a wait is missing.
#pragma once

#include <algorithm>
#include <functional>

#include "emulator/checks/ordering.h"

namespace heddle::emulator {

class Waits {
 public:
  Waits(int vector_registers, bool halves_load_apart)
      : vectors_(vector_registers), upper_halves_(halves_load_apart ? vector_registers : 0) {}

  // Counts an operation, and marks the registers that it writes as in flight.
  Ticket issue(Wave& wave, const Instruction& instruction, Queue queue);
  // Retires the operations that a wait, or the end of the program, proves finished.
  void wait(Wave& wave, const Instruction& instruction);
  // Runs `action` once the operation is known to have finished.
  void after(Ticket ticket, std::function<void(Wave&)> action) {
    actions_.emplace_back(ticket, std::move(action));
  }
  // Marks registers as loaded when something other than a wait proves it.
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
  // Calls visit(load, is a vector register, register) for each register, or half, that the instruction uses.
  template <typename Visit>
  void for_each_load(const Instruction& instruction, const RegisterList& used, Visit visit);
  void retire(Wave& wave, Queue queue, u32 outstanding);
  void report(Wave& wave, const Instruction& instruction, Load& load, bool is_vector, int reg,
              bool overwrites);

  QueueCounts issued_;
  std::vector<Load> vectors_;       // the latest load into each register
  std::vector<Load> upper_halves_;  // if this is not empty, `vectors_` has only the lower ones
  std::array<Load, kScalarRegisters> scalars_;
  std::vector<std::pair<Ticket, std::function<void(Wave&)>>> actions_;
};

}  // namespace heddle::emulator
