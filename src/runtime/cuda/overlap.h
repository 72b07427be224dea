// Whether two matrices in memory can share a byte.
#pragma once

#include <array>
#include <cstdint>

#include "problem/problem.h"

namespace heddle::cuda {

struct PlacedMatrix {
  std::uint64_t address;
  int element_bytes;
  std::array<std::int64_t, 2> extents;  // contiguous, then strided
  std::int64_t batch;
  Strides strides;

  bool operator==(const PlacedMatrix&) const = default;
};

// Exact for matrices that lie apart, and for slices side by side of one wider matrix. Others that merely
// interleave count as overlapping.
bool may_overlap(const PlacedMatrix& one, const PlacedMatrix& another);

}  // namespace heddle::cuda
