// The tail drops any load that the edge of the matrix cuts through. This file fetches the elements of such
// loads that lie inside the matrix, one by one.
#pragma once

#include "amd/codegen/loop/mend.h"
#include "amd/codegen/lower/pack.h"
#include "amd/codegen/lower/source.h"

namespace heddle::amd {

// Unlike the head's mend, it needs no part of the matrix to move a load back into, so it serves any size.
Mend line_end_fetch(Context& context, Constants& constants, const TensorPlan& tensor, const Window& window,
                    int buffer);

}  // namespace heddle::amd
