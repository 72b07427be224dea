// The pipeline of shared-memory stages between the producer and the consumers, and its mbarriers. A stage
// holds one k tile. Its "full" barrier completes when the loads have arrived, and its "empty" barrier when
// every warp that reads this block's loads, in any block of the cluster, has released the stage.
#pragma once

#include "nvidia/pipeline/builder.h"

namespace heddle::nvidia {

// The numbers of the named barriers of bar.sync. Barrier 0 is for the whole block.
inline constexpr int kAllConsumersBarrier = 1;
inline constexpr int kFirstWarpgroupBarrier = 2;

inline constexpr int kMbarrierBytes = 8;
inline constexpr int kQueueSlots = 4;  // of the work queue (work_queue.h)

// An item of that queue is a number, or a GroupItem.
inline int queue_item_bytes(const Plan& plan) { return plan.is_grouped() ? 16 : 4; }

// The offsets in shared memory of the mbarriers, and of the work queue's items.
struct SyncLayout {
  explicit SyncLayout(const Plan& plan);

  int full;
  int empty;
  int consumers;
  int previous_kernel;
  int queue_full;
  int queue_empty;
  int queue_request;
  int queue_items;
};

// The address of one of the barriers that start at `offset`.
Reg barrier_at(GemmBuilder& code, int offset, const Reg& index);

// The consumers call this, while the producer is already on its way to its first prefetch.
void initialise_barriers(GemmBuilder& code);

// Every thread that has not exited calls this once, before it uses a barrier. With multicast, it returns once
// every block of the cluster has its barriers. Idle warps call it too: a GPU releases a barrier when the last
// missing warp exits, but under compute-sanitizer's racecheck the others would wait for ever.
void wait_for_barriers(GemmBuilder& code);

// Waits until every block of the cluster has its barriers, unless wait_for_barriers() already did.
void wait_for_cluster(GemmBuilder& code);

// The consumers call this. They wait for the previous kernel, and tell the producer once it has finished.
void watch_previous_kernel(GemmBuilder& code);

// Whether the consumers have told so. This is no licence to touch memory: wait_for_previous_kernel() is.
Reg previous_kernel_has_finished(GemmBuilder& code);

// Each consumer has one more barrier, which serves either the OrderBarrier or the cluster reduction.
Reg consumer_barrier(GemmBuilder& code, const Reg& consumer);

// Waits until the barrier's phase of that parity has completed. A new barrier counts phase 1 as complete.
// `scope`, "cta" or "cluster", must include the threads whose stores are read afterwards.
void wait_for_phase(const Reg& barrier, const Reg& phase, std::string_view scope = "cta");

// A thread's position in the pipeline: the stage, and the phase, which flips whenever the stage wraps around.
class PipelineState : KernelPart {
 public:
  using KernelPart::KernelPart;

  [[nodiscard]] const Reg& stage() const { return stage_; }
  [[nodiscard]] Reg full_barrier() const;
  void advance();
  void advance(const Reg& k_tiles);
  void wait_until_full();
  void wait_until_empty();

 private:
  Reg stage_ = code_.integer(0);
  Reg phase_ = code_.integer(0);
};

// Lets a consumer warp release a stage, by arriving at the empty barrier of every block that loaded into it.
class StageRelease : KernelPart {
 public:
  explicit StageRelease(GemmBuilder& code);

  void release(const Reg& stage, const Reg& condition = {});

 private:
  Reg signals_;   // true in one lane for each of those blocks
  Reg barriers_;  // the empty barriers of this lane's block
};

// Makes ping-pong consumers run their main loops one after the other.
class OrderBarrier : KernelPart {
 public:
  explicit OrderBarrier(GemmBuilder& code);

  void wait();
  void arrive();  // lets the next consumer start

 private:
  Reg phase_;
};

}  // namespace heddle::nvidia
