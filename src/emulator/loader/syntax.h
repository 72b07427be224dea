// Reads an instruction as LLVM prints it. The text is the one interface to LLVM's decoder that names
// operands and modifiers without LLVM's private headers.
#pragma once

#include <string_view>

#include "emulator/instruction.h"

namespace heddle::emulator {

// Fills in the text, mnemonic, operands and modifiers, which point into `text`. An operand that is
// neither a register nor a number is left `off`.
Instruction parse_instruction(std::string_view text, Arch arch);

}  // namespace heddle::emulator
