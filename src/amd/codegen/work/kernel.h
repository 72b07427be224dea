// Lowers a whole GEMM kernel: find the workgroup's work, multiply, run the epilogue.
#pragma once

#include "amd/codegen/lower/accumulators.h"

namespace heddle::amd {

// The instructions point into `accumulators`, which must outlive the program. Returns false, and leaves
// the program unfinished, if PrefetchAcrossPersistent would only slow the kernel.
[[nodiscard]] bool lower_kernel(Context& context, const Accumulators& accumulators);

// Whether the arguments are so few that they can stay in registers through the main loop.
inline bool has_few_arguments(const Plan& plan) {
  return plan.type.epilogue.is_plain() && plan.tensors.size() == 2 && !plan.type.grouped;
}

// Its two forms. Each workgroup computes one tile, or with GlobalSplitU one split of a tile's K. Or, with
// StreamK, a fixed grid of persistent workgroups loops over pieces of tiles.
void compute_one_tile(Context& context, const Accumulators& accumulators);
[[nodiscard]] bool stream_tiles(Context& context, const Accumulators& accumulators);

}  // namespace heddle::amd
