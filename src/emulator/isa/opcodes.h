// The table of opcodes. Each file of this folder adds one family to it. A row's binder sees an
// instruction once, when the kernel is loaded: it declares what the instruction reads and writes and
// leaves behind the function that executes it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "emulator/instruction.h"
#include "emulator/machine/bits.h"

namespace heddle::emulator {

// Thrown by a binder for a form that the emulator lacks.
struct Unsupported {
  std::string why = "the emulator does not know this instruction";
};

// The operand fields of an encoding, as the register mode numbers them.
enum class Slot : u8 { src0, src1, src2, dst, fixed };

constexpr Slot source_slot(int index) { return index < 3 ? static_cast<Slot>(index) : Slot::fixed; }

inline constexpr Registers kSccRegister{kScc, 1, false};
inline constexpr Registers kM0Register{kM0, 1, false};

// An instruction that is being bound.
class Binding {
 public:
  Binding(Instruction& instruction, Arch arch, u32 word) : instruction(instruction), arch(arch), word(word) {}

  [[nodiscard]] bool is_gfx1250() const { return arch == Arch::gfx1250; }
  [[nodiscard]] bool has(int index) const {
    return instruction.operands.at(index).kind != Operand::Kind::off;
  }
  [[nodiscard]] bool has(std::string_view modifier) const {
    return instruction.modifier(modifier).has_value();
  }
  // VCC or EXEC, as wide as the wave.
  [[nodiscard]] Operand lane_mask(int reg) const;

  // The operand with the register mode applied. It must be a register or a constant.
  Operand& resolve(int index, Slot slot);
  // The same, declared as read or as written.
  Operand& read(int index, Slot slot = Slot::fixed);
  Operand& write(int index);

  Instruction& instruction;
  const Arch arch;
  const u32 word;
  std::string_view suffix;  // of the mnemonic: what the * of its row stands for

 private:
  u32 resolved_ = 0;
};

using Binder = std::function<void(Binding&)>;

class Opcodes {
 public:
  explicit Opcodes(Arch arch) : arch(arch) {}

  // `names` are mnemonics with spaces between. One that ends in _* stands for all that start so and have no
  // row of their own.
  void add(std::string_view names, const Binder& binder);
  // Throws Unsupported.
  void bind(Binding& binding) const;

  const Arch arch;

 private:
  std::unordered_map<std::string, Binder> rows_;
};

std::vector<std::string_view> split(std::string_view text, char separator = ' ');

void add_control(Opcodes& opcodes);
void add_modes(Opcodes& opcodes);
void add_scalar_alu(Opcodes& opcodes);
void add_scalar_memory(Opcodes& opcodes);
void add_vector_alu(Opcodes& opcodes);
void add_cross_lane(Opcodes& opcodes);
void add_matrix(Opcodes& opcodes);
void add_local_memory(Opcodes& opcodes);
void add_vector_memory(Opcodes& opcodes);
void add_tensor_mover(Opcodes& opcodes);

}  // namespace heddle::emulator
