#include "emulator/checks/replays.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "emulator/machine/workgroup.h"

namespace heddle::emulator {
namespace {

constexpr int kManyRowsBit = 25;  // of MODE: REPLAY_MODE
constexpr std::size_t kMostOpen = 63;

bool is_atomic(const Instruction& instruction) { return instruction.loads && instruction.stores; }

void warn_of_replay(Wave& wave, const Instruction& access, const Instruction& later, std::string_view cause) {
  wave.workgroup.cluster.warnings.add(
      FindingKind::hazard, wave.actor(access.index), wave.actor(later.index), std::nullopt, [&] {
        return fmt::format("{} while a page fault could replay an access; {} must come first", cause,
                           wave.arch == Arch::gfx1250 ? "s_wait_xcnt" : "an s_nop");
      });
}

}  // namespace

void Replays::follow(Wave& wave, const Instruction& instruction) {
  if (is_access(instruction) && !open_.empty() && open_.back().instruction->unit != instruction.unit)
    open_.clear();
  if (wave.arch == Arch::gfx1250 && bit(wave.mode, kManyRowsBit)) {
    follow_many_rows(wave, instruction);
  } else {
    follow_one_row(wave, instruction);
  }
  if (!is_access(instruction)) return;
  if (wave.arch == Arch::gfx1250 && is_atomic(instruction) && !open_.empty()) {
    const Instruction& last = *open_.back().instruction;
    if (last.loads != last.stores) warn_of_replay(wave, last, instruction, "an atomic starts");
  }
  if (open_.size() == kMostOpen) open_.erase(open_.begin());
  const bool is_counted = instruction.counter < Counter::async;
  const Queue queue = is_counted ? static_cast<Queue>(instruction.counter) : Queue::load;
  open_.push_back({&instruction, {queue, is_counted ? wave.waits.issued()[queue] + 1 : UINT32_MAX}});
}

// Only an unbroken row of accesses is replayed: the next instruction of another kind waits for it.
void Replays::follow_one_row(Wave& wave, const Instruction& instruction) {
  const Instruction* bank_switch = std::exchange(bank_switch_, nullptr);
  if (bank_switch != nullptr) {
    if (!is_access(instruction))
      warn_of_replay(wave, *open_.back().instruction, *bank_switch, "the register banks change");
    open_.clear();
  } else if (is_access(instruction)) {
    // gfx1250 replays global and buffer accesses in order.
    if (wave.arch != Arch::gfx1250 || instruction.unit == Unit::scalar_memory)
      check_sources(wave, instruction);
  } else if (instruction.mnemonic == "s_set_vgpr_msb") {
    bank_switch_ = &instruction;
  } else {
    open_.clear();
  }
}

// Accesses stay open, as XCNT counts them, until a wait or an instruction that implies one.
void Replays::follow_many_rows(Wave& wave, const Instruction& instruction) {
  if (open_.empty()) return;
  const bool in_order = open_.back().instruction->unit == Unit::vector_memory;
  const auto finished = std::find_if(open_.rbegin(), open_.rend(),
                                     [&](const Access& each) { return wave.retired().covers(each.ticket); });
  open_.erase(open_.begin(), finished.base());
  const Unit unit = instruction.unit;
  if (instruction.mnemonic == "s_wait_xcnt") {
    const u64 left = instruction.operands[0].value;
    if (left < open_.size() && (in_order || left == 0))
      open_.erase(open_.begin(), open_.end() - static_cast<int>(left));
  } else if (unit == Unit::branch || unit == Unit::barrier_signal || unit == Unit::barrier_wait ||
             instruction.mnemonic == "s_set_vgpr_msb" || instruction.mnemonic.starts_with("s_setreg") ||
             (unit == Unit::tensor && !in_order)) {
    open_.clear();
  } else if (unit != Unit::vector_memory) {
    check_sources(wave, instruction);
  }
}

void Replays::check_sources(Wave& wave, const Instruction& instruction) const {
  for (const Registers& written : instruction.writes) {
    if (!written.is_vector && written.first == kNull) continue;
    for (const Access& access : open_) {
      if (access.instruction->reads.overlaps(written))
        warn_of_replay(wave, *access.instruction, instruction, "a source is overwritten");
    }
  }
}

}  // namespace heddle::emulator
