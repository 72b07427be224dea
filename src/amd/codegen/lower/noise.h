// The random numbers of stochastic rounding. Each lane steps through a Weyl sequence from a start that is a
// hash of the launch's seed. So each number is uniform over the seeds, a run of them covers the range evenly,
// and one costs a single addition.
#pragma once

#include "amd/codegen/lower/context.h"

namespace heddle::amd {

// Returns the register that holds a lane's place in its sequence. Different `stream`s are independent.
Reg start_noise(Context& context, const Scalar& stream);

// Moves `noise` on to its next number.
void step_noise(Builder& b, Reg noise);

}  // namespace heddle::amd
