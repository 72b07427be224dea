#include "amd/codegen/lower/accumulators.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace heddle::amd {
namespace {

int result_registers(const MatrixInstruction& matrix, int lanes) {
  return matrix.edge * matrix.edge * matrix.blocks / lanes;
}

// The 16-bit instruction of one block that writes the most registers.
MatrixInstruction widest_instruction(const Target& target) {
  return std::ranges::max(
      matrix_instructions(target.arch, {DataType::f16, DataType::f16}, false), {},
      [](const MatrixInstruction& matrix) { return matrix.blocks == 1 ? matrix.edge : 0; });
}

}  // namespace

Accumulators::Accumulators(Context& context)
    : context_(context),
      zeroing_(widest_instruction(context.target)),
      group_size_(
          std::max(context.tile.accumulator_registers(), result_registers(zeroing_, context.target.lanes))) {
  const Tile& tile = context.tile;
  const int total = tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.accumulator_registers();
  // Only the matrix unit can sum in the accumulator file.
  const int in_own_file =
      context.plan.solution.mi_arch_vgpr || tile.instruction.is_of_lanes() ? 0 : context.target.agprs;
  for (int first = 0; first < total; first += group_size_) {
    groups_.push_back(context.b.allocate(first < in_own_file ? File::accumulator : File::vector,
                                         std::min(group_size_, total - first), "accumulators"));
  }
}

Reg Accumulators::tile(PerSide<int> tiles) const {
  const int size = context_.tile.accumulator_registers();
  const int first = (tiles[kB] * context_.tile.wave_tiles[kA] + tiles[kA]) * size;
  return groups_[first / group_size_].slice(first % group_size_, size);
}

// In each register file, moves clear one instruction's worth of registers and any remainder. Matrix
// instructions that multiply those zeros then clear the rest, in fewer instructions and with no
// scratch register. A kernel that does without the matrix unit uses only moves, and so has none of its
// hazards.
void Accumulators::zero() const {
  Builder& b = context_.b;
  const int size = result_registers(zeroing_, context_.target.lanes);
  const int input_registers = zeroing_.edge * zeroing_.k * zeroing_.input_copies / context_.target.lanes / 2;
  for (const File file : {File::accumulator, File::vector}) {
    std::vector<Reg> whole;
    for (const Reg& group : groups_) {
      for (int first = 0; group.file == file && first < group.count; first += size) {
        if (first + size <= group.count && !context_.tile.instruction.is_of_lanes()) {
          whole.push_back(group.slice(first, size));
        } else {
          b.copy(group.slice(first, group.count - first), 0);
        }
      }
    }
    if (whole.empty()) continue;
    const Reg zeros = whole.back().slice(0, input_registers);
    b.copy(whole.back(), 0);
    whole.pop_back();
    for (const Reg& group : whole) b.emit(isa::matrix, {group, zeros, zeros, 0}).matrix = &zeroing_;
  }
}

// The two sums take turns, so that no instruction waits for the one just before it.
void Accumulators::multiply_complex(PerSide<int> tiles, const PerSide<Factor>& factors) const {
  const Reg sums = tile(tiles);
  const auto add = [&](int part, Reg of_a, Reg of_b) {
    const Reg sum = sums.slice(part * sums.count / 2, sums.count / 2);
    if (context_.tile.swapped) std::swap(of_a, of_b);
    Instruction& added = context_.b.emit(isa::matrix, {sum, of_a, of_b, sum});
    added.matrix = &context_.tile.instruction;
    added.comment = fmt::format("D[{},{}], {}", tiles[kA], tiles[kB], part == 0 ? "real" : "imaginary");
  };
  const auto imaginary = [&](Side side, bool negated) {
    return negated ? factors[side].imaginary.minus : factors[side].imaginary.plus;
  };
  const auto& [a, b] = context_.plan.type.operands;
  add(0, factors[kA].elements, factors[kB].elements);
  add(1, factors[kA].elements, imaginary(kB, b.conjugated));
  add(0, imaginary(kA, a.conjugated == b.conjugated), imaginary(kB, false));
  add(1, imaginary(kA, a.conjugated), factors[kB].elements);
}

void Accumulators::multiply(PerSide<int> tiles, const PerSide<Factor>& factors) const {
  if (context_.tile.complex_type) return multiply_complex(tiles, factors);
  const MatrixInstruction& matrix = context_.tile.instruction;
  const Factor& first = factors[context_.tile.swapped ? kB : kA];
  const Factor& second = factors[context_.tile.swapped ? kA : kB];
  const Reg sum = tile(tiles);
  Instruction& added =
      matrix.sparse
          ? context_.b.emit(isa::sparse_matrix, {sum, first.elements, second.elements, first.metadata})
          : context_.b.emit(isa::matrix,
                            {sum, first.elements, second.elements, sum, first.scale, second.scale});
  added.matrix = &matrix;
  added.operand_count = matrix.scaled ? 6 : 4;
  added.modifiers.scale_select = {static_cast<std::uint8_t>(first.scale_select),
                                  static_cast<std::uint8_t>(second.scale_select)};
  added.comment = fmt::format("D[{},{}]", tiles[kA], tiles[kB]);
}

}  // namespace heddle::amd
