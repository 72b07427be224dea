#include "emulator/checks/waits.h"

#include <fmt/core.h>

#include "emulator/machine/wave.h"

namespace heddle::emulator {
namespace {

// A full counter holds up the next operation, so the ones before it must have finished.
u32 capacity(Arch arch, Queue queue) {
  if (queue == Queue::scalar) return UINT32_MAX;  // in any order, so a full counter proves nothing
  return queue == Queue::lds && arch != Arch::gfx1250 ? 15 : 63;
}

}  // namespace

Ticket Waits::issue(Wave& wave, const Instruction& instruction, Queue queue) {
  const Ticket ticket{queue, ++issued_[queue]};
  if (queue == Queue::load && wave.arch != Arch::gfx1250)
    wave.retired()[Queue::issued_vector] = ticket.number;
  retire(wave, queue, capacity(wave.arch, queue));
  for (const Registers& registers : instruction.writes) {
    if (!registers.is_vector && registers.first == kNull) continue;
    std::fill_n(loads_of(registers), registers.count, Load{ticket, instruction.index});
  }
  return ticket;
}

void Waits::wait(Wave& wave, Counter counter, u32 outstanding) {
  if (counter == Counter::scalar && outstanding > 0) return;
  retire(wave, static_cast<Queue>(counter), outstanding);
  if (counter == Counter::async) retire(wave, Queue::async_store, outstanding);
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
      // gfx1250 counts its loads in order, but may write their registers in any.
      const bool in_order = instruction.counter != Counter::scalar &&
                            (instruction.counter != Counter::load || wave.arch != Arch::gfx1250);
      const bool arrives_later = in_order && ticket.queue == static_cast<Queue>(instruction.counter);
      if (!arrives_later) report(wave, instruction, registers, i, true);
    }
  }
}

void Waits::report(Wave& wave, const Instruction& instruction, const Registers& registers, int index,
                   bool overwrites) {
  Load& load = loads_of(registers)[index];
  wave.report(FindingKind::missing_wait, wave.actor(load.instruction), instruction, std::nullopt, [&] {
    return fmt::format("{} is {} before the load into it is known to have finished; {} must come first",
                       wave.kernel.register_name(registers.is_vector, registers.first + index),
                       overwrites ? "overwritten" : "read", wait_needed(wave.arch, issued_, load.ticket));
  });
  load = {};  // its later uses are the same fault
}

std::string wait_needed(Arch arch, const QueueCounts& issued, Ticket ticket) {
  const u32 younger = ticket.queue == Queue::scalar ? 0 : issued[ticket.queue] - ticket.number;
  if (arch != Arch::gfx1250) {
    return fmt::format("s_waitcnt {}({})", ticket.queue == Queue::load ? "vmcnt" : "lgkmcnt", younger);
  }
  constexpr std::array<std::string_view, kQueues> kNames = {"load",  "store",  "ds",   "km",
                                                            "async", "tensor", "async"};
  return fmt::format("s_wait_{}cnt {}", kNames[static_cast<int>(ticket.queue)], younger);
}

}  // namespace heddle::emulator
