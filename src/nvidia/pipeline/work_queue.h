// Hands out work items to the clusters of a persistent grid as they become free, so that a cluster that
// starts late, because another kernel holds its SMs, does not hold up a fixed share of the work.
//
// A cluster's first items follow from its number. For more, its dispatcher, which is one thread of its first
// block, draws a ticket (plan/tickets.h) from a counter in the workspace, and puts the items into a short
// queue in the shared memory of each of its blocks. No cluster ever waits for another.
//
// A grouped product's dispatcher is a warp, which finds each item in the groups, the first one too. If its
// grid is not persistent, each block has a dispatcher, which finds the one item that the block may have.
#pragma once

#include <vector>

#include "nvidia/pipeline/groups.h"
#include "nvidia/pipeline/stages.h"

namespace heddle::nvidia {

// The producer is one thread, and a consumer's warps act as wholes.
enum class Role : std::uint8_t { producer, consumer };

// One reader's position in its block's queue. The producer and every consumer read every item.
class WorkQueue : KernelPart {
 public:
  WorkQueue(GemmBuilder& code, Role role) : KernelPart(code), role_(role) {}

  // After the cluster's last item, this returns one that is not below SplitArguments::data_parallel_items.
  Reg pop() { return pop_words().front(); }
  GroupItem pop_group_item();

 private:
  std::vector<Reg> pop_words();

  Role role_;
  Reg popped_ = code_.integer(0);
};

// Whether an item lies beyond the clusters' own runs. If none does, the queue and the counter are not used.
Reg is_queued(GemmBuilder& code, const Reg& item);

// The producer calls this shortly before it needs an item from the queue.
void request_work(GemmBuilder& code, const Reg& condition);

// One thread of each of the producer's warps may call this, after wait_for_barriers().
void emit_dispatcher(GemmBuilder& code);

// All threads of the producer's warps may call this. The dispatcher's warp does not return from it.
void emit_group_dispatcher(GemmBuilder& code);

}  // namespace heddle::nvidia
