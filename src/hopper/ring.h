// The ring of stages and its barriers. A stage's "full" barrier completes when its bytes have arrived,
// and its "empty" barrier when every warp that reads what this block loads into it has finished.
#pragma once

#include "hopper/kernel.h"

namespace heddle::hopper {

// Called by the whole block. Where blocks load for each other, none returns before all have their barriers.
void initialise_barriers(Kernel& kernel, const Thread& thread);

// Returns once the other blocks of the cluster have their barriers, whether or not they load for this one.
void await_cluster(Kernel& kernel);

// Each consumer has one more barrier: for its turn, or for the sums that the other blocks send it.
Reg consumer_barrier(const Plan& plan, const Reg& shared, const Reg& consumer);

// Returns once the barrier's phase of that parity is over. On a new barrier, parity 1 counts as over.
// `scope` is that of the threads whose stores are read afterwards: "cta" or "cluster".
void wait_for_phase(Kernel& kernel, const Reg& barrier, const Reg& parity, std::string_view scope = "cta");

// Called by all consumers after their last step. Then the ring's memory is free for other uses.
void vacate_ring(Kernel& kernel);

// One thread's place in the ring.
class Ring {
 public:
  Ring(Kernel& kernel, const Thread& thread);

  [[nodiscard]] const Reg& stage() const { return stage_; }
  [[nodiscard]] Reg full_barrier() const;
  void advance();
  void skip(const Reg& steps);
  void wait_until_full();
  void wait_until_empty();

 private:
  Kernel& kernel_;
  Reg shared_;
  Reg stage_;
  Reg lap_;  // its parity
};

// A consumer warp's way of telling the producers that fill its stages that it has finished with one.
class StageRelease {
 public:
  StageRelease(Kernel& kernel, const Thread& thread);

  void release(const Reg& stage, const Reg& condition = {});

 private:
  Kernel& kernel_;
  Reg signals_;   // one lane for each producer
  Reg barriers_;  // that producer's
};

// Ping-pong consumers take the ring in turn.
class Turns {
 public:
  Turns(Kernel& kernel, const Thread& thread);

  void wait();
  void pass();

 private:
  Kernel& kernel_;
  const Thread& thread_;
  Reg parity_;
};

}  // namespace heddle::hopper
