// A summary of the registers that some operands name. The passes ask of very many pairs of instructions
// whether they share a register, and two masks show at once that nearly all do not.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "amd/codegen/ir/program.h"

namespace heddle::amd {

class RegisterMask {
 public:
  RegisterMask() = default;
  explicit RegisterMask(std::span<const Operand> operands) {
    constexpr std::uint64_t kAll = ~std::uint64_t{0};
    for (const Operand& operand : operands) {
      const Reg& reg = operand.reg;
      if (operand.is_constant()) continue;
      // Instructions read these without naming them.
      if (reg.file == File::special && (reg == kM0 || reg == kExec)) files_.fill(kAll);
      const int first = reg.first / kPerBit;
      const int more = std::clamp((reg.first + reg.count - 1) / kPerBit - first, 0, 63);
      files_[reg.file == File::vector        ? 0
             : reg.file == File::accumulator ? 1
                                             : 2] |= std::rotl(kAll >> (63 - more), first);
    }
  }

  RegisterMask& operator|=(const RegisterMask& other) {
    for (std::size_t i = 0; i < files_.size(); ++i) files_[i] |= other.files_[i];
    return *this;
  }
  [[nodiscard]] bool meets(const RegisterMask& other) const {
    return ((files_[0] & other.files_[0]) | (files_[1] & other.files_[1]) | (files_[2] & other.files_[2])) !=
           0;
  }

 private:
  static constexpr int kPerBit = 4;
  std::array<std::uint64_t, 3> files_{};
};

struct InstructionMasks {
  explicit InstructionMasks(const Instruction& instruction)
      : named(instruction.operands().subspan(instruction.op->results)), written(instruction.results()) {
    named |= written;
  }

  // Unless this is true, neither instruction writes a register that the other uses.
  [[nodiscard]] bool may_depend_on(const InstructionMasks& other) const {
    return written.meets(other.named) || named.meets(other.written);
  }

  RegisterMask named;
  RegisterMask written;
};

}  // namespace heddle::amd
