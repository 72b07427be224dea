// Tells a WMMA that the next one multiplies the same A or B, which the matrix unit then keeps. The hint is
// defined only between identical instructions, so it never crosses a label or a branch.
#include "amd/codegen/passes/passes.h"

namespace heddle::amd {

void hint_operand_reuse(Program& program) {
  if (!program.target->matrix.has_reuse_hints) return;
  Instruction* previous = nullptr;
  PerSide<bool> intact{};
  for (Instruction& instruction : program.code) {
    if (instruction.is(isa::label) || instruction.in(Unit::branch)) previous = nullptr;
    for (const Side side : kSides) {
      if (previous == nullptr) break;
      const Reg& input = previous->operand[1 + side].reg;
      if (instruction.matrix == previous->matrix) {
        previous->modifiers.reuse[side] = intact[side] && instruction.operand[1 + side].reg == input;
      }
      intact[side] = intact[side] && !instruction.writes(input);
    }
    if (instruction.in(Unit::matrix)) {
      // The encoding that names its formats has the bits for a hint only in its scaled form.
      const MatrixInstruction& matrix = *instruction.matrix;
      previous = matrix.is_of_lanes() || (matrix.names_formats && !matrix.scaled) ? nullptr : &instruction;
      intact = {true, true};
    }
  }
}

}  // namespace heddle::amd
