// Branches, waits, barriers and hints.
#include <utility>

#include "emulator/isa/actions.h"
#include "emulator/isa/binder.h"
#include "emulator/machine/workgroup.h"

namespace heddle::emulator {
namespace {

// Branches.

Binder branch_on(int reg, bool taken_if_set) {
  return [=](Binding& binding) {
    const Operand condition = reg == kScc ? Operand{Operand::Kind::scalar, 1, kScc} : binding.lane_mask(reg);
    binding.instruction.unit = Unit::branch;
    binding.instruction.reads.add(registers_of(condition));
    binding.instruction.execute = [=](Wave& wave, const Instruction& self) {
      // On an undefined condition either way is possible, so it takes the one that leaves a loop.
      const bool is_undefined =
          require_defined(wave, self, registers_of(condition), 1, "the condition of a branch") != 0;
      const bool is_taken = is_undefined ? std::cmp_greater(self.target, self.index)
                                         : (wave.registers.value(condition) != 0) == taken_if_set;
      if (is_taken) wave.jump(self, self.target);
    };
  };
}

u64 next_address(const Wave& wave, const Instruction& instruction) {
  return wave.launch.code_address + instruction.offset + instruction.bytes;
}

void jump_to(Wave& wave, const Instruction& instruction, u64 address) {
  wave.jump(instruction, wave.kernel.index_at(address - wave.launch.code_address));
}

// `link` and `source` are operands, or -1.
Binder uses_program_counter(Unit unit, int link, int source, Action action) {
  return [=](Binding& binding) {
    if (link >= 0) binding.write(link);
    if (source >= 0) binding.read(source);
    acts(unit, action)(binding);
  };
}

void add_branches(Opcodes& opcodes) {
  static constexpr std::string_view kTarget = "the target of a branch";
  opcodes.add("s_branch",
              acts(Unit::branch, [](Wave& wave, const Instruction& self) { wave.jump(self, self.target); }));
  opcodes.add("s_cbranch_scc0", branch_on(kScc, false));
  opcodes.add("s_cbranch_scc1", branch_on(kScc, true));
  opcodes.add("s_cbranch_vccz", branch_on(kVcc, false));
  opcodes.add("s_cbranch_vccnz", branch_on(kVcc, true));
  opcodes.add("s_cbranch_execz", branch_on(kExec, false));
  opcodes.add("s_cbranch_execnz", branch_on(kExec, true));
  opcodes.add("s_getpc_b64 s_get_pc_i64",
              uses_program_counter(Unit::salu, 0, -1, [](Wave& wave, const Instruction& self) {
                wave.registers.set(self.operands[0], next_address(wave, self));
              }));
  opcodes.add("s_setpc_b64 s_set_pc_i64",
              uses_program_counter(Unit::branch, -1, 0, [](Wave& wave, const Instruction& self) {
                jump_to(wave, self, defined_value(wave, self, self.operands[0], kTarget));
              }));
  opcodes.add("s_add_pc_i64",
              uses_program_counter(Unit::branch, -1, 0, [](Wave& wave, const Instruction& self) {
                const u64 distance = defined_value(wave, self, self.operands[0], kTarget);
                jump_to(wave, self,
                        next_address(wave, self) + (self.bytes == 8 ? sign_extend(distance, 32) : distance));
              }));
  opcodes.add("s_swappc_b64 s_swap_pc_i64",
              uses_program_counter(Unit::branch, 0, 1, [](Wave& wave, const Instruction& self) {
                jump_to(wave, self, defined_value(wave, self, self.operands[1], kTarget));
                set_defined(wave, self.operands[0], next_address(wave, self));
              }));
  opcodes.add("s_call_b64 s_call_i64",
              uses_program_counter(Unit::branch, 0, -1, [](Wave& wave, const Instruction& self) {
                wave.jump(self, wave.kernel.index_at(relative_target(self)));
                set_defined(wave, self.operands[0], next_address(wave, self));
              }));
  opcodes.add("s_endpgm", acts(Unit::end, [](Wave& wave, const Instruction& self) { wave.end(self); }));
  opcodes.add("s_trap s_sethalt", [](Binding&) { throw Unsupported{"the kernel stops itself with a trap"}; });
  opcodes.add("s_code_end", [](Binding&) {
    throw Unsupported{"the wave runs past the end of the code; is s_endpgm missing?"};
  });
}

// Waits.

void do_nothing(Wave& /*wave*/, const Instruction& /*instruction*/) {}

struct Count {
  Counter counter;
  u8 first_bit;
  u8 bits;  // all ones in them means no wait
};

void wait(Wave& wave, const Instruction& instruction) {
  for (int counter = 0; counter < kCounters; ++counter) {
    if (instruction.wait_for[counter] != kNoWait)
      wave.waits.wait(wave, static_cast<Counter>(counter), instruction.wait_for[counter]);
  }
}

void bind_wait(Binding& binding, u32 word, const std::vector<Count>& counts) {
  for (const Count& count : counts) {
    const u64 value = field(word, count.first_bit, count.bits);
    if (value != low_bits(count.bits) || count.bits == 0)
      binding.instruction.wait_for[static_cast<int>(count.counter)] = value;
  }
  acts(Unit::wait, wait)(binding);
}

void add_waits(Opcodes& opcodes) {
  using enum Counter;
  const auto add = [&](std::string_view name, const std::vector<Count>& counts) {
    opcodes.add(name, [counts](Binding& binding) { bind_wait(binding, binding.word, counts); });
  };
  opcodes.add("s_waitcnt", [](Binding& binding) {
    const u32 joined = with_field(binding.word, 4, 2, binding.word >> 14);  // vmcnt is in two pieces
    bind_wait(binding, joined, {{load, 0, 6}, {lds, 8, 4}, {scalar, 8, 4}});
  });
  add("s_wait_loadcnt", {{load, 0, 6}});
  add("s_wait_storecnt", {{store, 0, 6}});
  add("s_wait_dscnt", {{lds, 0, 6}});
  add("s_wait_kmcnt", {{scalar, 0, 5}});
  add("s_wait_asynccnt", {{async, 0, 6}});
  add("s_wait_tensorcnt", {{tensor, 0, 6}});
  add("s_wait_loadcnt_dscnt", {{load, 8, 6}, {lds, 0, 6}});
  add("s_wait_storecnt_dscnt", {{store, 8, 6}, {lds, 0, 6}});
  add("s_wait_idle",
      {{load, 0, 0}, {store, 0, 0}, {lds, 0, 0}, {scalar, 0, 0}, {async, 0, 0}, {tensor, 0, 0}});
  add("s_wait_xcnt", {});

  opcodes.add("s_nop", [](Binding& binding) {
    binding.instruction.idle_cycles = field(binding.word, 0, binding.is_gfx1250() ? 7 : 4) + 1;
    acts(Unit::nop, do_nothing)(binding);
  });
  opcodes.add("s_sleep s_sleep_var s_monitor_sleep", acts(Unit::nop, do_nothing));
  opcodes.add(
      "s_delay_alu s_wait_alu s_clause s_setprio s_setprio_inc_wg s_sendmsg s_wakeup s_wakeup_barrier "
      "s_icache_inv "
      "s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_version s_prefetch_* "
      "s_buffer_prefetch_data",
      acts(Unit::hint, do_nothing));
}

// Barriers.

void await(Wave& wave, int id) {
  if (wait_on_barrier(wave, id)) return;
  wave.state = Wave::State::at_barrier;
  wave.awaited_barrier = id;
}

// In m0, a barrier's number may come with a count of members.
int barrier_named(Wave& wave, const Instruction& instruction) {
  const Operand& operand = instruction.operands[0];
  if (!operand.is_scalar()) return sign_extend(operand.value, 16);
  const u64 value = defined_value(wave, instruction, operand, "a barrier's number");
  if (field(value, 16, 7) != 0)
    set_barrier_members(wave, instruction, field(value, 0, 5), field(value, 16, 7));
  return field(value, 0, 5);
}

void set_scc(Wave& wave, bool value) { set_defined(wave, {Operand::Kind::scalar, 1, kScc}, u64{value}); }

Binder barrier_binder(Unit unit, bool sets_scc, Action action) {
  return [=](Binding& binding) {
    if (binding.has(0)) binding.read(0);
    if (sets_scc) binding.instruction.writes.add(kSccRegister);
    acts(unit, action)(binding);
  };
}

void add_barriers(Opcodes& opcodes) {
  opcodes.add("s_barrier", acts(Unit::barrier, [](Wave& wave, const Instruction& self) {
                signal_barrier(wave, self, kWorkgroupBarrier);
                await(wave, kWorkgroupBarrier);
              }));
  opcodes.add("s_barrier_signal",
              barrier_binder(Unit::barrier_signal, false, [](Wave& wave, const Instruction& self) {
                signal_barrier(wave, self, barrier_named(wave, self));
              }));
  opcodes.add("s_barrier_signal_isfirst",
              barrier_binder(Unit::barrier_signal, true, [](Wave& wave, const Instruction& self) {
                set_scc(wave, signal_barrier(wave, self, barrier_named(wave, self)));
                wave.waits.issue(wave, self, Queue::scalar);
              }));
  opcodes.add("s_barrier_wait",
              barrier_binder(Unit::barrier_wait, false, [](Wave& wave, const Instruction& self) {
                wave.waits.settle(kSccRegister);  // of s_barrier_signal_isfirst
                await(wave, barrier_named(wave, self));
              }));
  opcodes.add("s_barrier_init", barrier_binder(Unit::hint, false, [](Wave& wave, const Instruction& self) {
                barrier_named(wave, self);
              }));
  opcodes.add("s_barrier_join", barrier_binder(Unit::hint, false, [](Wave& wave, const Instruction& self) {
                wave.barriers.joined =
                    field(defined_value(wave, self, self.operands[0], "a barrier's number"), 0, 5);
                wave.barriers.named = {};
              }));
  opcodes.add("s_barrier_leave", barrier_binder(Unit::hint, true, [](Wave& wave, const Instruction&) {
                set_scc(wave, leave_named_barrier(wave));
              }));
}

}  // namespace

void add_control(Opcodes& opcodes) {
  for (const auto add : {add_branches, add_waits, add_barriers}) add(opcodes);
}

}  // namespace heddle::emulator
