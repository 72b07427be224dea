// The subtile pipeline: the logical schedule's operations, turned into instructions slot by slot.
#pragma once

#include "amd/loop/feed.h"
#include "schedule/schedule.h"

namespace heddle::amd {

// What the scheduler is asked for this plan.
schedule::Input subtile_input(const AmdPlan& plan);

// The plan with each partition that is worth trying, in order: the one it names, or else those whose operands
// leave any room in the registers.
std::vector<Solution> partition_choices(const AmdPlan& plan);

void subtile_loop(Feeds& feeds, const Scalar& blocks);

}  // namespace heddle::amd
