#include "problem/rounding.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "problem/number.h"

namespace heddle {
namespace {

bool is_8_bit_float(DataType type) { return bits(type) == 8 && !is_integer(type); }

bool is_narrowed(const OperandType& operand) { return bits(operand.stored) > bits(operand.multiplied); }

}  // namespace

bool scales_before_narrowing(const ProblemType& type, Side side) {
  const Epilogue& epilogue = type.epilogue;
  return is_narrowed(type.operands[side]) && type.compute == DataType::f32 && !epilogue.follows_pytorch() &&
         (side == kA ? epilogue.scale_a : epilogue.scale_b) == Scaling::scalar;
}

bool rounds_at_random(const ProblemType& type, Side side) {
  const OperandType& operand = type.operands[side];
  return type.stochastic_rounding && is_narrowed(operand) && is_8_bit_float(operand.multiplied);
}

bool rounds_d_at_random(const ProblemType& type) {
  return type.stochastic_rounding && is_8_bit_float(type.output);
}

// Codes rise with magnitudes, so the other neighbour has the next code up or down.
Interval neighbours(DataType type, double value) {
  if (std::isnan(value)) return {value, value};
  const double magnitude = std::min(std::abs(value), rounded(type, HUGE_VAL));
  const std::uint64_t code = encode(type, magnitude);
  const double nearest = decode(type, code);
  const double below = nearest > magnitude ? decode(type, code - 1) : nearest;
  const double above = nearest < magnitude ? decode(type, code + 1) : nearest;
  return value < 0 ? Interval{-above, -below} : Interval{below, above};
}

}  // namespace heddle
