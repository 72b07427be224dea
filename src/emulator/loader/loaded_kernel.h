// A kernel ready to launch: its descriptor read, its code decoded and bound to its semantics.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "emulator/kernel.h"
#include "emulator/loader/code_object.h"

namespace heddle::emulator {

// What the kernel descriptor asks the hardware to set up.
struct InitialState {
  std::uint32_t user_sgprs =
      0;  // bits: segment buffer, dispatch, queue, arguments, id, scratch base, scratch size
  int user_sgpr_count = 0;
  int preloaded_dwords = 0;
  int first_preloaded_dword = 0;
  std::uint32_t system_sgprs = 0;  // bits: workgroup id x, y, z, workgroup info
  int thread_id_dimensions = 1;
  int named_barriers = 0;
  std::uint32_t mode = 0;  // the MODE register
};

struct LoadedKernel : Kernel {
  const CodeObject* object = nullptr;
  InitialState initial;
  std::vector<HiddenArgument> hidden_arguments;
  int vector_rows = 0;            // registers that a wave needs room for, declared or not
  bool synchronises = false;      // whether any instruction does
  std::deque<std::string> texts;  // that the instructions point into

  // The line in the assembly, or 0 if there is none. The first call may have to assemble it.
  std::function<int(std::uint32_t offset)> line_at;

  // Index of the instruction that starts at `offset`, or -1.
  [[nodiscard]] std::int32_t index_at(std::uint64_t offset) const;
  // An instruction again, for a wave that gets to it in another register mode than the code before it sets.
  [[nodiscard]] Instruction rebound(const Instruction& instruction, std::uint32_t register_mode) const;
  // "v7", "a0", "s3", "vcc_lo"...
  [[nodiscard]] std::string register_name(bool is_vector, int reg) const;
  // The first register of the instruction that the descriptor leaves out.
  [[nodiscard]] std::optional<Registers> undeclared_register(const Instruction& instruction) const;
};

// `file` is what errors call the code object.
void load_kernel(const CodeObject& object, std::string_view name, std::string_view file,
                 LoadedKernel& kernel);

}  // namespace heddle::emulator
