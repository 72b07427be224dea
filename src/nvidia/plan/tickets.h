// Which work items of a persistent grid each ticket of its counter stands for (pipeline/work_queue.h).
//
// Each cluster starts with a run of its own: the item of its number, and further ones a wave apart. A ticket
// wins another run, so clusters that draw in turn get their items round-robin. Each cluster draws until a
// ticket wins nothing.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/work_split.h"

namespace heddle::nvidia {

struct TicketPlan {
  std::int64_t own = 1;      // the most items that a cluster has without a ticket
  std::int64_t run = 1;      // the most items that a ticket wins
  std::int64_t winning = 0;  // the first tickets, which win any
};

inline TicketPlan plan_tickets(const WorkSplit& split, std::int64_t own, std::int64_t run) {
  const std::int64_t items = std::max<std::int64_t>(split.tiles * split.splits - own * split.workers, 0);
  const std::int64_t per_round = split.workers * run;
  return {own, run, items / per_round * split.workers + std::min(items % per_round, split.workers)};
}

}  // namespace heddle::nvidia
