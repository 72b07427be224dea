// Turns the text of an instruction into something that a wave can execute.
//
// A wave's register mode changes which vector registers an instruction names: on gfx1250 it is the byte
// of s_set_vgpr_msb, elsewhere the index and the four enables of s_set_gpr_idx_on. An instruction is
// bound under one mode, so that its registers are constants.
#pragma once

#include <string_view>

#include "emulator/instruction.h"
#include "emulator/machine/bits.h"

namespace heddle::emulator {

inline constexpr u32 kMsbModeMask = 0xFF;

// `word` is the instruction's first dword. One that cannot be run comes back as Unit::invalid, and fails
// when it is executed. The result points into `text`.
Instruction bind_instruction(std::string_view text, u32 word, Arch arch, u32 register_mode);

// The offset that a branch's 16-bit distance leads to.
inline u64 relative_target(const Instruction& branch) {
  return branch.offset + 4 + 4 * sign_extend(branch.operands[branch.operand_count - 1].value, 16);
}

}  // namespace heddle::emulator
