// Drops an LR's dependency when an earlier LR of its tensor, in this trip or the last, waits for the same GR
// or a younger one.
#include <algorithm>

#include "schedule/passes/passes.h"

namespace heddle::schedule {

void passes::prune_arrival(State& state) {
  PerTensor<std::optional<Dependency>> arrived;
  for (const SlotState& slot : state.slots) {
    for (const Read& lr : slot.lrs) {
      Dependency a_trip_ago = *lr.dep;
      --a_trip_ago.offset;
      arrived[lr.tensor] = std::max(arrived[lr.tensor].value_or(a_trip_ago), a_trip_ago);
    }
  }
  for (SlotState& slot : state.slots) {
    for (Read& lr : slot.lrs) {
      if (lr.dep <= arrived[lr.tensor]) {
        lr.dep.reset();
      } else {
        arrived[lr.tensor] = lr.dep;
      }
    }
  }
}

}  // namespace heddle::schedule
