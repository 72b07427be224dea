// Binds the matrix instructions. What they compute is in matrix/.
#include <memory>

#include "emulator/isa/opcodes.h"
#include "emulator/machine/workgroup.h"
#include "emulator/matrix/matrix.h"

namespace heddle::emulator {
namespace {

void bind_matrix(Binding& binding) {
  Instruction& instruction = binding.instruction;
  binding.write(0);
  for (int i = 1; i < instruction.operand_count; ++i)
    binding.read(i, source_slot(i - 1));  // scales are Slot::fixed
  const std::optional<matrix::Operation> described = matrix::describe(binding.arch, instruction);
  if (!described) throw Unsupported{};
  if (!described->undefined.empty())
    throw Unsupported{"it is undefined: " + std::string(described->undefined)};
  if (described->sparse) binding.read(0, Slot::dst);
  auto op = std::make_shared<const matrix::Operation>(*described);
  instruction.unit = Unit::matrix;
  instruction.matrix = op.get();
  instruction.execute = [op = std::move(op)](Wave& wave, const Instruction& self) {
    if (op->is_wmma()) {
      if (op->cycles_a0 == 0 && wave.launch.request.stepping == Stepping::a0)
        wave.fail(self, "stepping A0 lacks this instruction");
      wave.require_all_lanes(self);
    }
    matrix::execute(*op, self, wave.registers.vector(0), wave.registers.scalars());
  };
}

}  // namespace

void add_matrix(Opcodes& opcodes) { opcodes.add("v_mfma_* v_smfmac_* v_wmma_* v_swmmac_*", bind_matrix); }

}  // namespace heddle::emulator
