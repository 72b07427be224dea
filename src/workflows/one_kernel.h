// One kernel out of a config, for the commands that look at a single solution.
#pragma once

#include <string_view>

#include "workflows/sweeps.h"

namespace heddle {

// `which` is the kernel's number, from 1, in the order in which `generate` lists them, or else a part of its
// name; empty means the first. `overrides` replace what the config gives. If no solution is valid, the first
// one's Rejection is thrown, with its place; if none matches, an InputError. A hand-written kernel
// is rejected, unless the caller `takes_hand_written`.
BuiltKernel one_kernel(const tensile::Config& config, std::string_view which, const Settings& overrides = {},
                       bool takes_hand_written = false);

}  // namespace heddle
