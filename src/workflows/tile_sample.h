// Which macro tiles of a problem a check covers.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/kernel.h"

namespace heddle {

// A problem is checked whole if its tiles hold at most this many multiply-adds.
inline constexpr std::int64_t kCheckBudget = std::int64_t{1} << 30;

struct TileSample {
  std::vector<Patch> patches;  // a macro tile each, cut off at D's edges
  std::int64_t total = 0;      // tiles in the problem

  [[nodiscard]] bool is_whole() const { return static_cast<std::int64_t>(patches.size()) == total; }
};

// About `most` tiles, or as many as the budget allows if that is 0: the four corners first, from the last
// batch and the first, then tiles spread through the rest. Clusters are kept whole.
TileSample sample_tiles(const runtime::Kernel& kernel, const Shape& shape, std::int64_t most);

}  // namespace heddle
