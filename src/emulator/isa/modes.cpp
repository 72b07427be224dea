// The wave's hardware registers, its modes and its clock.
#include <bit>

#include "emulator/isa/actions.h"
#include "emulator/isa/binder.h"
#include "emulator/machine/workgroup.h"

namespace heddle::emulator {
namespace {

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

}  // namespace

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

}  // namespace heddle::emulator
