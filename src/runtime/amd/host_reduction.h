// The second step of GlobalSplitU, on the host: sums the partial products and applies the epilogue.
#pragma once

#include "runtime/device_matrix.h"

namespace heddle::runtime {

// `partials` holds the batches of the first split, then those of the second, and so on.
void reduce_on_host(Device& device, const ProblemType& type, const Call& call, const DeviceMatrix& partials,
                    int splits, const Patch& patch);

}  // namespace heddle::runtime
