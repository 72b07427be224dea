// The subtile pipeline's policy: where in one slot its reads, loads and barriers go.
#pragma once

#include "amd/order/step.h"
#include "plan/amd/plan.h"
#include "schedule/schedule.h"

namespace heddle::amd {

// The steps, from `first` up to `end`, that an operation became.
struct OpSteps {
  const schedule::Op* op;
  int first;
  int end;
};

Code order_slot(const AmdPlan& plan, Steps steps, const std::vector<OpSteps>& ops);

}  // namespace heddle::amd
