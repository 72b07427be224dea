// Which work items of a persistent grid each ticket of its counter stands for (pipeline/work_queue.h).
//
// Each cluster starts with the item of its own number. A ticket wins a run of further items, a wave apart, so
// clusters that draw in turn get their items round-robin. Each cluster draws until a ticket wins nothing.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/work_split.h"

namespace heddle::nvidia {

struct TicketPlan {
  std::int64_t run = 1;      // the most items that a ticket wins
  std::int64_t winning = 0;  // the first tickets, which win any
};

inline TicketPlan plan_tickets(const WorkSplit& split, std::int64_t run) {
  const std::int64_t items = split.tiles * split.splits - split.workers;
  const std::int64_t per_round = split.workers * run;
  return {run, items / per_round * split.workers + std::min(items % per_round, split.workers)};
}

}  // namespace heddle::nvidia
