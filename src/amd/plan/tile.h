// A Tile says how a workgroup's waves and lanes share a macro tile: which row and k each operand register
// holds, and which element of D each accumulator holds.
#pragma once

#include <optional>

#include "amd/parameters/solution.h"
#include "amd/plan/index.h"
#include "amd/target/matrix_instruction.h"
#include "amd/target/target.h"

namespace heddle::amd {

// The threads that a layout is asked about: all of them, or by default the first.
struct Threads {
  Index wave;
  Index lane;
};

struct Tile {
  MatrixInstruction instruction;
  bool swapped = false;  // B is the instruction's first input, so that lanes run along M
  int lanes = 0;
  PerSide<int> blocks{};        // the instruction's blocks along M and N
  PerSide<int> wave_tiles{};    // instruction tiles in one wave
  PerSide<int> waves{};         // along M and N
  int local_split = 1;          // waves along K
  PerSide<int> vector_width{};  // neighbouring tiles whose rows alternate
  PerSide<int> run{};           // neighbouring elements of K that one lane holds; it may span k steps
  int depth = 0;                // DepthU
  int exchanged_k = 0;  // in every second run, the halves of so many elements change places in both inputs
  // Of a complex product, whose instruction multiplies one part of each input.
  std::optional<DataType> complex_type;

  [[nodiscard]] int wave_count() const { return waves[kA] * waves[kB] * local_split; }
  [[nodiscard]] int thread_count() const { return wave_count() * lanes; }
  [[nodiscard]] int tile_rows(Side side) const { return instruction.edge * blocks[side]; }
  [[nodiscard]] int wave_rows(Side side) const { return tile_rows(side) * wave_tiles[side]; }
  [[nodiscard]] int macro_rows(Side side) const { return wave_rows(side) * waves[side]; }
  // The instructions that a wave runs along K for one DepthU.
  [[nodiscard]] int k_steps() const { return depth / (instruction.k * local_split); }
  // The groups of lanes that share a row, and the elements of a k step that each then holds.
  [[nodiscard]] int lane_groups() const {
    return lanes / (instruction.edge * instruction.blocks * instruction.input_copies);
  }
  [[nodiscard]] int lane_elements() const { return instruction.k / lane_groups(); }
  [[nodiscard]] int lane_outputs() const;
  [[nodiscard]] int accumulator_registers() const;  // of one tile
  [[nodiscard]] DataType input(Side side) const {
    return complex_type.value_or(instruction.inputs[swapped ? 1 - side : side]);
  }
  [[nodiscard]] DataType sum_type() const { return complex_type.value_or(instruction.accumulator); }

  [[nodiscard]] Threads threads() const;
  [[nodiscard]] Index wave_along(Side side, const Threads& who) const;
  [[nodiscard]] Index wave_along_k(const Threads& who) const;
  [[nodiscard]] Index lane_group(const Threads& who) const;

  // The row of the macro tile that a lane holds of its wave's `tile`.
  [[nodiscard]] Index operand_row(Side side, const Threads& who, const Index& tile) const;
  // The k of a lane's `element`, counting its elements through all k steps.
  [[nodiscard]] Index operand_k(Side side, const Threads& who, int element) const;
  // The (m, n) in the macro tile of a lane's `element` of the accumulator tile `tiles`.
  [[nodiscard]] PerSide<Index> output(const Threads& who, PerSide<int> tiles, int element) const;

 private:
  [[nodiscard]] Index row(Side side, const Threads& who, const Index& tile, const Index& block,
                          const Index& within) const;
};

}  // namespace heddle::amd
