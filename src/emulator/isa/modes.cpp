// The instructions that read and write a wave's hardware registers, its modes and its clock.
#include <algorithm>

#include "emulator/decode/syntax.h"
#include "emulator/isa/actions.h"
#include "emulator/machine/workgroup.h"

namespace heddle::emulator {
namespace {

enum class HardwareRegister : u8 { mode, scheduling_mode, hw_id, hw_id1, chiplet_id, cluster_state };

// LLVM prints a register's name only on a GPU that has it.
HardwareRegister hardware_register(const HardwareField& operand) {
  constexpr std::array<std::string_view, 6> kNames = {"MODE",   "SCHED_MODE", "HW_ID",
                                                      "HW_ID1", "XCC_ID",     "IB_STS2"};
  const auto* found = std::ranges::find(kNames, operand.name);
  if (found == kNames.end()) throw Unsupported{"the emulator does not know this hardware register"};
  return static_cast<HardwareRegister>(found - kNames.begin());
}

u32 hardware_value(const Wave& wave, HardwareRegister which) {
  const u32 number = wave.workgroup.number;
  switch (which) {
    case HardwareRegister::mode:
      if (!wave.gpu.vgpr_msb) return wave.mode;
      return rules::mode_with_msbs(wave.mode, wave.register_mode);
    case HardwareRegister::scheduling_mode: return wave.scheduling_mode;
    case HardwareRegister::hw_id: return wave.index / 4 | wave.index % 4 << 4;
    case HardwareRegister::hw_id1: return wave.index / 4 | wave.index % 4 << 8;
    case HardwareRegister::chiplet_id: return number % 8;
    case HardwareRegister::cluster_state:
      return wave.launch.has_clusters() ? 1 << 6 | number % wave.launch.cluster_size << 21 : 0;
  }
  return 0;
}

void set_mode(Wave& wave, const Instruction& instruction, u32 mode) {
  if (field(mode, 0, 4) != 0) wave.fail(instruction, "the emulator only rounds to nearest even");
  wave.mode = mode;
  if (wave.gpu.vgpr_msb) wave.register_mode = rules::msbs_in_mode(mode);
}

void bind_get_register(Binding& binding) {
  binding.write(0);
  const HardwareField source = hardware_field(binding.instruction);
  binding.executes(Unit::salu, [source, which = hardware_register(source)](Wave& wave,
                                                                           const Instruction& self) {
    wave.registers.set(self.operands[0], field(hardware_value(wave, which), source.first_bit, source.bits));
  });
}

void bind_set_register(Binding& binding) {
  const HardwareField target = hardware_field(binding.instruction);
  const HardwareRegister which = hardware_register(target);
  if (which != HardwareRegister::mode && which != HardwareRegister::scheduling_mode)
    throw Unsupported{"this hardware register cannot be written"};
  binding.read(1);
  binding.executes(Unit::hint, [target, which](Wave& wave, const Instruction& self) {
    const u32 value = with_field(hardware_value(wave, which), target.first_bit, target.bits,
                                 defined_value(wave, self, self.operands[1], "a mode"));
    if (which == HardwareRegister::mode) return set_mode(wave, self, value);
    wave.scheduling_mode = value;
  });
}

void set_float_mode(Wave& wave, const Instruction& instruction) {
  const int first_bit = instruction.mnemonic == "s_round_mode" ? 0 : 4;
  const u32 mode = hardware_value(wave, HardwareRegister::mode);
  set_mode(wave, instruction, with_field(mode, first_bit, 4, instruction.operands[0].value));
}

void set_vgpr_msb(Wave& wave, const Instruction& instruction) {
  wave.register_mode = instruction.operands[0].value & kMsbModeMask;
  if (wave.previous == nullptr || !rules::writes_mode_register(*wave.previous)) return;
  wave.report(FindingKind::hazard, wave.actor(wave.previous->index), instruction, std::nullopt,
              [] { return std::string(rules::kMsbAfterMode); });
}

void bind_index_mode(Binding& binding) {
  binding.read(0);
  binding.instruction.writes.add(kM0Register);
  binding.executes(Unit::hint, [](Wave& wave, const Instruction& self) {
    const u32 mode =
        rules::index_mode(self, defined_value(wave, self, self.operands[0], "a register's index"));
    wave.register_mode = mode;
    set_defined(wave, {Operand::Kind::scalar, 1, kM0}, mode >> 8 << 12 | field(mode, 0, 8));
  });
}

// The emulator's clock counts the workgroup's instructions.
void bind_clock(Binding& binding) {
  binding.write(0);
  binding.executes(Unit::salu, [](Wave& wave, const Instruction& self) {
    wave.registers.set(self.operands[0], wave.workgroup.steps);
    if (self.queue != Queue::none) wave.issue(self);
  });
}

}  // namespace

void add_modes(Opcodes& opcodes) {
  opcodes.add("s_getreg_b32", bind_get_register);
  opcodes.add("s_setreg_b32 s_setreg_imm32_b32", bind_set_register);
  opcodes.add("s_round_mode s_denorm_mode", acts(Unit::hint, set_float_mode));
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

}  // namespace heddle::emulator
