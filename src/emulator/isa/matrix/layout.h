// Says where each element of a matrix operand lies in a wave's registers.
//
// A lane's registers hold a sequence of items, packed little-endian. The rows of A, and the columns of B,
// C and D, lie in neighbouring lanes, so a place below is that of row or column 0.
#pragma once

#include <bit>

#include "emulator/decode/matrix_operation.h"

namespace heddle::emulator::matrix {

struct Place {
  int item = 0;
  int lane = 0;
};

// Divides by a power of two. The functions below run for each instruction, so they avoid real divisions.
constexpr int shift_down(int value, int divisor) {
  return value >> std::countr_zero(static_cast<unsigned>(divisor));
}

// The place of element k of block 0. Runs go round the groups of lanes, then on to the next items.
inline Place factor_place(const Operation& op, const Factor& factor, int k) {
  const int groups = shift_down(op.lanes, op.lanes_per_k());
  const int run = shift_down(k, factor.run);
  return {(k & (factor.run - 1)) + factor.run * shift_down(run, groups),
          (run & (groups - 1)) * op.lanes_per_k()};
}

// What a block adds to the places of A.
inline Place a_block_offset(const Operation& op, int block) {
  if (op.is_wmma) return {block * op.k / 2, 0};
  return {0, ((block >> op.broadcast << op.broadcast) + op.broadcast_source) * op.n};
}

inline int b_block_lane(const Operation& op, int block) { return op.is_wmma ? 0 : block * op.n; }

// The lane that supplies B in place of `lane`.
inline int b_source_lane(const Operation& op, int lane) {
  switch (op.b_lane_pattern) {
    case 0: return lane;
    case 1: return lane % 32;
    case 2: return lane % 32 + 32;
    case 3: return (lane + 16) % 64;
    default: return lane % 16 + 16 * (op.b_lane_pattern - 4);
  }
}

// The place of a row of C and D.
inline Place result_place(const Operation& op, int block, int row) {
  if (op.repeats_factors) return {shift_down(16 * row, op.lanes), 16 * row & (op.lanes - 1)};
  if (op.is_wmma && op.lanes == 64) return {row % 4, 32 * (row / 4 % 2) + 16 * (row / 8)};
  if (op.is_wmma) return {row % 8 + 8 * block, 16 * (row / 8)};
  const int height = op.d == Element::f64 ? 1 : 4;  // neighbouring rows in one lane
  if (op.n == 4) return {row & (height - 1), 4 * block + 16 * shift_down(row, height)};
  const int groups = shift_down(64, op.n);
  const int band = shift_down(row, height);
  return {(row & (height - 1)) + height * shift_down(band, groups) + block * op.n * op.n / 64,
          (band & (groups - 1)) * op.n};
}

// The place of the scale for the `k_block`th block along K; the item is a byte. `block` is 0 for B.
inline Place scale_place(const Operation& op, const Factor& factor, int block, int k_block) {
  if (!op.is_wmma) return {factor.scale_select, k_block * op.n};
  return {k_block, 16 * (block + factor.scale_select)};
}

}  // namespace heddle::emulator::matrix
