// Branches, waits, barriers, hints and the wave's hardware registers.
#include <utility>

#include "emulator/checks/uninitialised.h"
#include "emulator/isa/binder.h"
#include "emulator/isa/opcodes.h"
#include "emulator/machine/workgroup.h"

namespace heddle::emulator {
namespace {

using Action = void (*)(Wave&, const Instruction&);

// For an instruction that names no register.
Binder acts(Unit unit, Action action) {
  return [=](Binding& binding) {
    binding.instruction.unit = unit;
    binding.instruction.execute = action;
  };
}

void do_nothing(Wave& /*wave*/, const Instruction& /*instruction*/) {}

u64 defined_value(Wave& wave, const Instruction& instruction, const Operand& operand, std::string_view role) {
  require_defined(wave, instruction, registers_of(operand), 1, role);
  return wave.registers.value(operand);
}

void set_defined(Wave& wave, const Operand& operand, u64 value) {
  wave.registers.set(operand, value);
  wave.registers.mark_defined(registers_of(operand));
}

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

// Hardware registers.

enum class HardwareRegister : u8 { mode, scheduling_mode, hardware_id, chiplet_id, cluster_state };

struct HardwareField {
  explicit HardwareField(const Binding& binding)
      : first(field(binding.word, 6, 5)), bits(field(binding.word, 11, 5) + 1) {
    const u32 number = field(binding.word, 0, 6);
    const bool is_new = binding.is_gfx1250();
    if (number == 1) return;
    if (number == (is_new ? 23 : 4)) {
      which = HardwareRegister::hardware_id;
    } else if (number == (is_new ? 28 : 20)) {
      which = is_new ? HardwareRegister::cluster_state : HardwareRegister::chiplet_id;
    } else if (number == 26 && is_new) {
      which = HardwareRegister::scheduling_mode;
    } else {
      throw Unsupported{"the emulator does not know this hardware register"};
    }
  }

  HardwareRegister which = HardwareRegister::mode;
  u8 first;
  u8 bits;
};

// gfx1250's MODE shows the register mode too, with the destination's bits first.
constexpr int kMsbsInMode = 12;

u32 hardware_value(const Wave& wave, HardwareRegister which) {
  const bool is_new = wave.arch == Arch::gfx1250;
  const u32 number = wave.workgroup.number;
  switch (which) {
    case HardwareRegister::mode:
      return is_new ? with_field(wave.mode, kMsbsInMode, 8, std::rotl(static_cast<u8>(wave.register_mode), 2))
                    : wave.mode;
    case HardwareRegister::scheduling_mode: return wave.scheduling_mode;
    case HardwareRegister::hardware_id: return wave.index / 4 | wave.index % 4 << (is_new ? 8 : 4);
    case HardwareRegister::chiplet_id: return number % 8;
    case HardwareRegister::cluster_state:
      return wave.launch.has_clusters() ? 1 << 6 | number % wave.launch.cluster_size << 21 : 0;
  }
  return 0;
}

void set_mode(Wave& wave, const Instruction& instruction, u32 mode) {
  if (field(mode, 0, 4) != 0) wave.fail(instruction, "the emulator only rounds to nearest even");
  wave.mode = mode;
  if (wave.arch == Arch::gfx1250) wave.register_mode = std::rotr(static_cast<u8>(mode >> kMsbsInMode), 2);
}

void bind_set_register(Binding& binding) {
  const HardwareField target(binding);
  if (target.which != HardwareRegister::mode && target.which != HardwareRegister::scheduling_mode) {
    throw Unsupported{"this hardware register cannot be written"};
  }
  binding.read(1);
  binding.instruction.unit = Unit::hint;
  binding.instruction.execute = [target](Wave& wave, const Instruction& self) {
    const u32 value = with_field(hardware_value(wave, target.which), target.first, target.bits,
                                 defined_value(wave, self, self.operands[1], "a mode"));
    if (target.which == HardwareRegister::mode) return set_mode(wave, self, value);
    wave.scheduling_mode = value;
  };
}

void set_vgpr_msb(Wave& wave, const Instruction& instruction) {
  wave.register_mode = instruction.operands[0].value & kMsbModeMask;
  const Instruction* previous = wave.previous;
  if (previous == nullptr || !previous->mnemonic.starts_with("s_setreg") ||
      previous->text.find("WAVE_MODE") == std::string_view::npos)
    return;
  wave.report(FindingKind::hazard, wave.actor(previous->index), instruction, std::nullopt, [] {
    return "s_set_vgpr_msb follows a write of MODE: that needs an instruction between them";
  });
}

void bind_index_mode(Binding& binding) {
  binding.read(0);
  binding.instruction.unit = Unit::hint;
  binding.instruction.writes.add(kM0Register);
  binding.instruction.execute = [enables = field(binding.word, 8, 4)](Wave& wave, const Instruction& self) {
    const u32 index = field(defined_value(wave, self, self.operands[0], "a register's index"), 0, 8);
    wave.register_mode = enables << 8 | index;
    set_defined(wave, {Operand::Kind::scalar, 1, kM0}, enables << 12 | index);
  };
}

// The emulator's clock counts the workgroup's instructions.
void bind_clock(Binding& binding) {
  binding.write(0);
  acts(Unit::salu, [](Wave& wave, const Instruction& self) {
    wave.registers.set(self.operands[0], wave.workgroup.steps);
  })(binding);
}

void add_modes(Opcodes& opcodes) {
  opcodes.add("s_getreg_b32", [](Binding& binding) {
    binding.write(0);
    binding.instruction.unit = Unit::salu;
    binding.instruction.execute = [source = HardwareField(binding)](Wave& wave, const Instruction& self) {
      wave.registers.set(self.operands[0],
                         field(hardware_value(wave, source.which), source.first, source.bits));
    };
  });
  opcodes.add("s_setreg_b32 s_setreg_imm32_b32", bind_set_register);
  opcodes.add("s_round_mode s_denorm_mode", acts(Unit::hint, [](Wave& wave, const Instruction& self) {
                const u32 mode = hardware_value(wave, HardwareRegister::mode);
                set_mode(
                    wave, self,
                    with_field(mode, self.mnemonic == "s_round_mode" ? 0 : 4, 4, self.operands[0].value));
              }));
  opcodes.add("s_set_vgpr_msb", acts(Unit::hint, set_vgpr_msb));
  opcodes.add("s_set_gpr_idx_on", bind_index_mode);
  opcodes.add("s_set_gpr_idx_off",
              acts(Unit::hint, [](Wave& wave, const Instruction&) { wave.register_mode = 0; }));
  opcodes.add("s_sendmsg_rtn_b32 s_sendmsg_rtn_b64", [](Binding& binding) {
    if (!binding.instruction.text.ends_with("GET_REALTIME)"))
      throw Unsupported{"the emulator does not know this message"};
    bind_clock(binding);
  });
  opcodes.add("s_memtime s_memrealtime s_get_shader_cycles_u64", bind_clock);
}

}  // namespace

void add_control(Opcodes& opcodes) {
  for (const auto add : {add_branches, add_waits, add_barriers, add_modes}) add(opcodes);
}

}  // namespace heddle::emulator
