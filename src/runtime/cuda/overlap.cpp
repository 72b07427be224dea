#include "runtime/cuda/overlap.h"

#include <numeric>

namespace heddle::cuda {
namespace {

std::uint64_t line_bytes(const PlacedMatrix& matrix) { return matrix.extents[0] * matrix.element_bytes; }

std::uint64_t span_bytes(const PlacedMatrix& matrix) {
  const std::int64_t last_line =
      (matrix.batch - 1) * matrix.strides.batch + (matrix.extents[1] - 1) * matrix.strides.leading;
  return last_line * matrix.element_bytes + line_bytes(matrix);
}

// Every line starts a multiple of this after the first.
std::uint64_t period_bytes(const PlacedMatrix& matrix) {
  return std::gcd(matrix.extents[1] > 1 ? matrix.strides.leading : 0,
                  matrix.batch > 1 ? matrix.strides.batch : 0) *
         matrix.element_bytes;
}

}  // namespace

bool may_overlap(const PlacedMatrix& one, const PlacedMatrix& another) {
  if (one.address > another.address) return may_overlap(another, one);
  const std::uint64_t distance = another.address - one.address;
  if (distance >= span_bytes(one)) return false;
  const std::uint64_t period = std::gcd(period_bytes(one), period_bytes(another));
  return period == 0 || distance % period < line_bytes(one) ||
         distance % period + line_bytes(another) > period;
}

}  // namespace heddle::cuda
