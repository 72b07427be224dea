// The files that a run on configs reads, and so may not replace.
#pragma once

#include <span>
#include <string>

#include "support/outputs.h"
#include "tensile/config.h"

namespace heddle {

// Protects the configs at `paths`, which were read into `config`, and the schedule tables and hand-written
// kernels that any of their solutions names.
void protect_configs(Outputs& outputs, std::span<const std::string> paths, const tensile::Config& config);

}  // namespace heddle
