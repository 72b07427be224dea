// The loop that hands a lane's results, one batch at a time, to one body of code.
#pragma once

#include <functional>

#include "amd/lower/accumulators.h"

namespace heddle::amd {

struct Batch {
  Reg values;              // in the order of the BatchShape; the body may overwrite them
  PerSide<Scalar> origin;  // in the macro tile
  Scalar number;
  Label done;  // the body jumps here to leave early
};

void for_each_batch(Context& context, const Accumulators& accumulators,
                    const std::function<void(const Batch&)>& body);

}  // namespace heddle::amd
