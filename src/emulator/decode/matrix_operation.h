// Decodes an MFMA or a WMMA into the product that it computes and the cycles that it takes.
#pragma once

#include <optional>
#include <string_view>

#include "emulator/decode/instruction.h"

namespace heddle::emulator::matrix {

// The formats of matrix elements and of block scales.
// clang-format off
enum class Element : u8 {
  f64, f32, xf32, f16, bf16, i32, i8, u8, i4, u4,
  e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, e2m3, e3m2, e2m1, e8m0, e5m3
};
// clang-format on

constexpr int element_bits(Element element) {
  using enum Element;
  if (element == f64) return 64;
  if (element == f32 || element == xf32 || element == i32) return 32;
  if (element == f16 || element == bf16) return 16;
  if (element == e2m3 || element == e3m2) return 6;
  return element == e2m1 || element == i4 || element == u4 ? 4 : 8;
}

// The operand A or B. Along K, `run` neighbouring elements share a lane.
struct Factor {
  Element element = Element::f32;
  int run = 1;
  int registers = 0;
  bool negated = false;
  Element scale = Element::e8m0;
  int scale_select = 0;  // MFMA: the byte. WMMA: the half of the wave.
};

// An instruction with its modifiers applied: `blocks` products of m x n x k.
struct Operation {
  int m = 16, n = 16, k = 0, blocks = 1;
  // The cycles for which it holds the matrix unit on each stepping, or 0 if that stepping lacks it.
  int cycles_a0 = 0, cycles_b0 = 0;
  bool xdl = true;             // false for the inputs that take another pipeline: f64, and mostly f32
  std::string_view undefined;  // why its modifiers have no meaning, if so

  bool is_wmma = false;  // rather than an MFMA
  int lanes = 64;
  bool repeats_factors = false;  // these two are as in MatrixForms
  bool flushes_denormals = false;
  bool upper_half = false;  // where a 16-bit element of C and D has a register to itself, it is in that half
  int tiles = 1;            // of n x n: the blocks, or the halves of a 32-row WMMA
  bool sparse = false;      // A keeps 2 of every 4, C is D, and the third source holds indices
  int scale_block = 0;      // elements along K that share a scale; 0 without scales
  Factor a, b;
  Element c = Element::f32, d = Element::f32;
  int c_registers = 0, d_registers = 0;
  bool negate_c = false, absolute_c = false, saturate = false;
  int index_shift = 0;                      // of the chosen set of sparse indices, in bits
  int broadcast = 0, broadcast_source = 0;  // 2^broadcast blocks share the A of one of them
  int b_lane_pattern = 0;

  [[nodiscard]] int cycles(Stepping stepping) const {
    return stepping == Stepping::a0 ? cycles_a0 : cycles_b0;
  }
  // The lanes that hold one k of all blocks. The two blocks of a 32-row WMMA share theirs.
  [[nodiscard]] int lanes_per_k() const { return repeats_factors ? lanes : is_wmma ? n : n * tiles; }
  // The elements that a row of A holds.
  [[nodiscard]] int stored_k() const { return sparse ? k / 2 : k; }
  // The size of one set of sparse indices in a lane.
  [[nodiscard]] int index_bits() const { return 2 * stored_k() * n / lanes; }
};

// Returns nothing if the GPU has no such instruction.
std::optional<Operation> describe(const Gpu& gpu, const Instruction& instruction);

}  // namespace heddle::emulator::matrix
