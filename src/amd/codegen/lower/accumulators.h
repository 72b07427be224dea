// Allocates a wave's accumulator tiles, and emits the matrix instructions that add into them.
#pragma once

#include "amd/codegen/lower/context.h"

namespace heddle::amd {

// Of a complex input. `minus` is its negation, if a product needs that.
struct ImaginaryPart {
  Reg plus;
  Reg minus;
};

// One input of a matrix instruction.
struct Factor {
  Reg elements;
  Operand scale;
  int scale_select = 0;
  Reg metadata;
  ImaginaryPart imaginary;  // where `elements` are real parts
};

// The tiles fill the accumulator registers first, and continue in ordinary vector registers.
class Accumulators {
 public:
  explicit Accumulators(Context& context);

  // Tile::output says which element of D each register holds. Of complex sums, all the real parts come first.
  [[nodiscard]] Reg tile(PerSide<int> tiles) const;

  void zero() const;
  void multiply(PerSide<int> tiles, const PerSide<Factor>& factors) const;

 private:
  void multiply_complex(PerSide<int> tiles, const PerSide<Factor>& factors) const;

  Context& context_;
  MatrixInstruction zeroing_;
  int group_size_;
  std::vector<Reg> groups_;
};

}  // namespace heddle::amd
