#include "emulator/isa/binder.h"

#include "emulator/isa/opcodes.h"
#include "emulator/loader/syntax.h"
#include "emulator/machine/wave.h"

namespace heddle::emulator {
namespace {

template <Arch arch>
const Opcodes& built_opcodes() {
  static const Opcodes table = [] {
    Opcodes opcodes(arch);
    for (const auto add :
         {add_control, add_modes, add_scalar_alu, add_scalar_memory, add_vector_alu, add_cross_lane,
          add_matrix, add_local_memory, add_vector_memory, add_tensor_mover}) {
      add(opcodes);
    }
    return opcodes;
  }();
  return table;
}

const Opcodes& opcodes_of(Arch arch) {
  if (arch == Arch::gfx942) return built_opcodes<Arch::gfx942>();
  return arch == Arch::gfx950 ? built_opcodes<Arch::gfx950>() : built_opcodes<Arch::gfx1250>();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), words.back().size() + 1));
  }
  return words;
}

Operand Binding::lane_mask(int reg) const {
  return {.kind = Operand::Kind::scalar,
          .count = static_cast<u8>(lanes_of(arch) / 32),
          .reg = static_cast<u16>(reg)};
}

Operand& Binding::resolve(int index, Slot slot) {
  if (!has(index)) throw Unsupported{"the emulator does not know one of its operands"};
  Operand& operand = instruction.operands.at(index);
  if (!operand.is_vector() || slot == Slot::fixed || bit(resolved_, index)) return operand;
  resolved_ |= 1U << index;
  const u32 mode = instruction.register_mode;
  const auto position = static_cast<unsigned>(slot);
  if (is_gfx1250()) {
    operand.reg += field(mode, 2 * position, 2) << 8;
  } else if (bit(mode, 8 + position) && instruction.mnemonic.starts_with("v_")) {
    operand.reg += field(mode, 0, 8);
  }
  return operand;
}

Operand& Binding::read(int index, Slot slot) {
  Operand& operand = resolve(index, slot);
  instruction.reads.add(registers_of(operand));
  return operand;
}

Operand& Binding::write(int index) {
  Operand& operand = resolve(index, Slot::dst);
  if (operand.is_constant()) throw Unsupported{"its destination is no register"};
  instruction.writes.add(registers_of(operand));
  return operand;
}

void Opcodes::add(std::string_view names, const Binder& binder) {
  for (const std::string_view name : split(names)) rows_.emplace(name, binder);
}

void Opcodes::bind(Binding& binding) const {
  const std::string_view mnemonic = binding.instruction.mnemonic;
  std::string key(mnemonic);
  auto row = rows_.find(key);
  for (std::size_t end = key.rfind('_'); row == rows_.end(); end = key.rfind('_', end - 1)) {
    if (end == std::string::npos || end == 0) throw Unsupported{};
    binding.suffix = mnemonic.substr(end + 1);
    row = rows_.find(key.replace(end + 1, std::string::npos, "*"));
  }
  row->second(binding);
}

Instruction bind_instruction(std::string_view text, u32 word, Arch arch, u32 register_mode) {
  Instruction instruction = parse_instruction(text, arch);
  instruction.register_mode = register_mode;
  try {
    if (instruction.mnemonic == ".long")
      throw Unsupported{"this is no instruction of " + std::string(name_of(arch))};
    Binding binding(instruction, arch, word);
    opcodes_of(arch).bind(binding);
  } catch (const Unsupported& unsupported) {
    instruction = {.text = text, .mnemonic = instruction.mnemonic, .register_mode = register_mode};
    instruction.execute = [why = unsupported.why](Wave& wave, const Instruction& self) {
      wave.fail(self, why);
    };
  }
  return instruction;
}

}  // namespace heddle::emulator
