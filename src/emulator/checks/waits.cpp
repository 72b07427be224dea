#include "emulator/checks/waits.h"

#include <fmt/core.h>

#include "emulator/machine/wave.h"
#include "emulator/rules/registers.h"

namespace heddle::emulator {

Ticket Waits::issue(Wave& wave, const Instruction& instruction, Queue queue) {
  const Ticket ticket{queue, ++issued_[queue]};
  if (queue == Queue::load && (wave.gpu.workgroup_sees_issue_order || wave.kernel.resources.cu_mode))
    wave.retired()[Queue::issued_vector] = ticket.number;
  retire(wave, queue, rules::most_unfinished(wave.gpu, queue));
  for (const Registers& registers : instruction.writes) {
    if (registers.is_null()) continue;
    std::fill_n(loads_of(registers), registers.count, Load{ticket, instruction.index});
  }
  return ticket;
}

void Waits::wait(Wave& wave, const Instruction& instruction) {
  using enum Queue;
  for (const Queue queue : {load, store, lds, scalar, async_load, async_store, tensor}) {
    const u32 unfinished = rules::unfinished_after(instruction, queue);
    if (unfinished != rules::kAnyNumber) retire(wave, queue, unfinished);
  }
}

void Waits::retire(Wave& wave, Queue queue, u32 outstanding) {
  u32& retired = wave.retired()[queue];
  if (issued_[queue] - retired <= outstanding) return;
  retired = issued_[queue] - outstanding;
  std::erase_if(actions_, [&](const auto& entry) {
    const bool due = wave.retired().covers(entry.first);
    if (due) entry.second(wave);
    return due;
  });
}

void Waits::check(Wave& wave, const Instruction& instruction) {
  const QueueCounts& retired = wave.retired();
  for (const Registers& registers : instruction.reads) {
    const Load* loads = loads_of(registers);
    for (int i = 0; i < registers.count; ++i) {
      if (!retired.covers(loads[i].ticket)) report(wave, instruction, registers, i, false);
    }
  }
  for (const Registers& registers : instruction.writes) {
    const Load* loads = loads_of(registers);
    for (int i = 0; i < registers.count; ++i) {
      const Ticket& ticket = loads[i].ticket;
      if (retired.covers(ticket)) continue;
      const Instruction& load = wave.kernel.instructions[loads[i].instruction];
      if (!rules::writes_after_load(wave.gpu, instruction, load, ticket.queue))
        report(wave, instruction, registers, i, true);
    }
  }
}

void Waits::report(Wave& wave, const Instruction& instruction, const Registers& registers, int index,
                   bool overwrites) {
  Load& load = loads_of(registers)[index];
  wave.report(FindingKind::missing_wait, wave.actor(load.instruction), instruction, std::nullopt, [&] {
    return fmt::format("{} is {} before the load into it is known to have finished; {} must come first",
                       rules::register_name(wave.gpu, registers.is_vector, registers.first + index),
                       overwrites ? "overwritten" : "read",
                       rules::wait_needed(wave.gpu, issued_, load.ticket));
  });
  load = {};  // its later uses are the same fault
}

}  // namespace heddle::emulator
