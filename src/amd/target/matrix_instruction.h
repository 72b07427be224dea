// Describes the MFMA and WMMA instructions of each AMD GPU.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "problem/problem.h"
#include "target/arch.h"

namespace heddle::amd {

// An instruction computes `blocks` independent products of an edge x k matrix and a k x edge one. With G =
// lanes / (edge x blocks) groups of lanes, a lane holds k / G elements of one row of each input, in runs
// along K that alternate between the groups. Likewise it holds one column of the output, in runs of rows.
struct MatrixInstruction {
  std::string mnemonic;
  int edge = 0;
  int k = 0;
  int blocks = 1;
  int cycles = 0;
  PerSide<DataType> inputs{};  // in the instruction's own order
  DataType accumulator = DataType::f32;
  PerSide<int> input_run{};
  int output_run = 0;
  int input_copies = 1;  // so many groups of lanes hold the same elements of an input, and count as one
  bool blocks_alternate =
      false;                   // in the output, neighbouring groups of lanes hold one row of different blocks
  bool names_formats = false;  // the input types are modifiers, not part of the mnemonic
  bool scaled = false;         // takes a register of block scales for each input
  // The first input holds two elements of four, and a register says which. `k` and the runs count all
  // four.
  bool sparse = false;
  // The form with a scale for every kShortScaleBlock elements, in a pair of registers, if there is one.
  std::string_view short_block_mnemonic;
  PerSide<DataType> scale_types = {DataType::e8m0, DataType::e8m0};  // in the instruction's own order

  // Whether it is the fused multiply-add of the vector unit: each lane is a block of one element.
  [[nodiscard]] bool is_of_lanes() const { return edge == 1; }

  bool operator==(const MatrixInstruction&) const = default;
};

inline constexpr int kScaleBlock = 32;
inline constexpr int kShortScaleBlock = 16;
inline constexpr int kMetadataSpan = 8;  // the elements of K that one byte of sparse metadata describes

// Every instruction of `arch` that multiplies these types, with block scales or without.
std::vector<MatrixInstruction> matrix_instructions(Arch arch, PerSide<DataType> inputs, bool scaled,
                                                   bool sparse = false);

// The instruction of a kernel that does without the matrix unit, if Heddle has one for these types.
std::optional<MatrixInstruction> lane_instruction(Arch arch, PerSide<DataType> inputs);

// The number by which an instruction that `names_formats` knows a type.
int matrix_format(DataType type);

}  // namespace heddle::amd
