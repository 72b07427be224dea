// The kernels of plan/amd/helpers.h, behind their entry.
#pragma once

#include "amd/lower/context.h"
#include "plan/amd/helpers.h"

namespace heddle::amd {

// With `elements_per_thread` 0 the launch has a workgroup for each kReductionTile. Otherwise it has
// hipBLASLt's grid, of one thread for so many elements, and each workgroup takes tiles in turn.
void lower_reduction(Context& context, int elements_per_thread);

// The launch has a workgroup for each RowSource::rows() of each batch.
void lower_row_sums(Context& context);

}  // namespace heddle::amd
