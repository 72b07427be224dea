// From finished accumulators to D.
#pragma once

#include "amd/lower/accumulators.h"

namespace heddle::amd {

// Which results a workgroup holds.
struct Destination {
  PerSide<Scalar> tile;
  Scalar batch;
  Scalar splits = 1;  // above 1, D is the workspace and takes the raw sums of this part
  Scalar part;
};

void store_tile(Context& context, const Accumulators& accumulators, const Destination& destination);

// 0 if the scalar argument, alpha or beta, is zero of either sign.
Scalar magnitude_bits(const Context& context, const Arguments& arguments, Field field);

}  // namespace heddle::amd
