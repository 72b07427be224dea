// The matrix instructions of gfx942, gfx950 and gfx1250: what each computes and how long it takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "emulator/instruction.h"

namespace heddle::emulator::matrix {

// The formats of matrix elements and of block scales.
enum class Element : std::uint8_t {
  f64,
  f32,
  xf32,
  f16,
  bf16,
  i32,
  i8,
  u8,
  e4m3,
  e5m2,
  e4m3_fnuz,
  e5m2_fnuz,
  e2m3,
  e3m2,
  e2m1,
  e8m0,
  e5m3,
};

// One of the two factors. Along K, `run` neighbouring elements share a lane.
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
  // For which it holds the matrix unit, by stepping of gfx1250; elsewhere both are the same. 0: absent.
  int cycles_a0 = 0, cycles_b0 = 0;
  bool xdl = true;             // false for f32 and f64 inputs, which have other hazards
  std::string_view undefined;  // why its modifiers have no meaning, if so

  int lanes = 64;       // 64: MFMA. 32: WMMA.
  int tiles = 1;        // of n x n: the blocks, or the halves of a 32-row WMMA
  bool sparse = false;  // A keeps 2 of every 4, C is D, and the third source holds indices
  int scale_block = 0;  // elements along K that share a scale; 0 without scales
  Factor a, b;
  Element c = Element::f32, d = Element::f32;
  int c_registers = 0, d_registers = 0;
  bool negate_c = false, absolute_c = false, saturate = false;
  int index_shift = 0;                      // of the chosen set of sparse indices, in bits
  int broadcast = 0, broadcast_source = 0;  // 2^broadcast blocks share the A of one of them
  int b_lane_pattern = 0;

  [[nodiscard]] bool is_wmma() const { return lanes == 32; }
  // The elements that a row of A holds.
  [[nodiscard]] int stored_k() const { return sparse ? k / 2 : k; }
};

// Nothing if the target has no such instruction.
std::optional<Operation> describe(Arch arch, const Instruction& instruction);

// `vectors` is the wave's register file, [register][lane]. EXEC has no effect. D may overlap any source.
// Throws InputError if the operation is undefined.
void execute(const Operation& op, const Instruction& instruction, std::uint32_t* vectors,
             const std::uint32_t* scalars);

}  // namespace heddle::emulator::matrix
