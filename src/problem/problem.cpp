#include "problem/problem.h"

#include <algorithm>

namespace heddle {
namespace {

void raise(Strides& strides, std::int64_t contiguous, std::int64_t strided) {
  strides.leading = std::max(strides.leading, contiguous);
  if (strides.batch == 0) strides.batch = strides.leading * strided;
}

}  // namespace

Shape with_least_strides(const ProblemType& type, Shape shape) {
  for (const Side side : kSides) {
    if (type.operands[side].k_contiguous) {
      raise(shape.operands[side], shape.k, shape.rows(side));
    } else {
      raise(shape.operands[side], shape.rows(side), shape.k);
    }
  }
  raise(shape.c, shape.m, shape.n);
  raise(shape.d, shape.m, shape.n);
  return shape;
}

}  // namespace heddle
