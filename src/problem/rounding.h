// Says how a problem's operands and results are narrowed, for the reference and the generators alike.
#pragma once

#include "problem/problem.h"

namespace heddle {

// Whether the operand's scalar scale is applied before the operand is narrowed to the type that is
// multiplied, and so not in the epilogue. That is how hipBLASLt's callers bring f16 data into the range of
// fp8.
bool scales_before_narrowing(const ProblemType& type, Side side);

// Whether stochastic rounding acts on the operand, or on D.
bool rounds_at_random(const ProblemType& type, Side side);
bool rounds_d_at_random(const ProblemType& type);

struct Interval {
  double least;
  double most;
};

// The two values of an 8-bit float that stochastic rounding may make of `value`. They are equal if the type
// holds it, or if it saturates.
Interval neighbours(DataType type, double value);

}  // namespace heddle
