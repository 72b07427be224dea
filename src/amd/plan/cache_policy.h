// A cache policy is what one memory instruction is told about the caches: NonTemporal's three bits, and above
// them the CacheHints.
#pragma once

#include "amd/parameters/solution.h"

namespace heddle::amd {

struct Plan;

inline constexpr int kTemporalHintShift = 3;
inline constexpr int kNonVolatileShift = 6;

inline int cache_policy(int non_temporal, const CacheHints& hints) {
  return non_temporal | hints.temporal << kTemporalHintShift | hints.non_volatile << kNonVolatileShift;
}

// Clears the hints that the GPU or the problem has no use for, which lists them as superseded.
void settle_cache_hints(Plan& plan);

}  // namespace heddle::amd
