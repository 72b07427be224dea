// LLVM's assembler and disassembler, behind plain types.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "emulator/instruction.h"

namespace heddle::emulator {

// The object that `assemble` returns marks each instruction with a symbol: this, its line, '.', a serial.
inline constexpr std::string_view kLineSymbolPrefix = "heddle.line.";

// An unlinked ELF object, local labels included, for the target that the text names. Errors call the
// file `name`.
std::string assemble(std::string_view text, std::string_view name);

class Disassembler {
 public:
  explicit Disassembler(Arch arch);
  ~Disassembler();

  // Prints the instruction that `code` starts with and returns its size; 0 if there is none.
  std::size_t decode(std::string_view code, std::string& text);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace heddle::emulator
