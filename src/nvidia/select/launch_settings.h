// Chooses the parameters that a launch is given. They change how memory is used, and make no other kernel.
#pragma once

#include "nvidia/select/cost.h"

namespace heddle::nvidia {

// The WorkGroupMapping with which few bytes come from memory.
int best_mapping(const Run& run);

// NonTemporalA or NonTemporalB.
int best_non_temporal(const Run& run, Side side);
int best_non_temporal_d(const Run& run);

// `cost` is that of the run without it.
int best_look_ahead(const Run& run, const Cost& cost);

}  // namespace heddle::nvidia
