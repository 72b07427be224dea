// The cost model: how long a plan takes on a problem, from the work that each hardware unit has to do. The
// time is that in a model, where an ordinary kernel runs between two products and the operands are cold.
#pragma once

#include "nvidia/plan/launch.h"
#include "nvidia/select/rates.h"

namespace heddle::nvidia {

// A plan, applied to one shape on one card.
struct Run {
  const Plan& plan;
  const Launch& launch;
  const Shape& shape;
  const GpuProperties& device;
  const Solution& solution;  // for the parameters that a launch is given
};

// Microseconds. The first three overlap, so the largest of them matters most.
struct Cost {
  double sm = 0;      // the busiest SM's main loops and epilogues
  double l2 = 0;      // what L2 sends to the SMs
  double memory = 0;  // what L2 misses
  double serial = 0;  // the launch, the first loads, the split-K reduction and the last stores
  double total = 0;
};

Cost estimate(const Run& run, const Rates& rates = {});

// The time to read each operand once.
double least_memory_us(const Run& run);

// The bytes of the operands that come from memory with this WorkGroupMapping.
double bytes_from_memory(const Run& run, int mapping);

}  // namespace heddle::nvidia
