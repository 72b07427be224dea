// Emits the control flow that both pipelines share: the preloop, the main loop and the exit loops that drain
// it.
#pragma once

#include <functional>

#include "amd/codegen/ir/deferred.h"
#include "amd/codegen/loop/feed.h"
#include "amd/codegen/loop/multiply.h"

namespace heddle::amd {

class Head;

// What comes ahead of the first iteration, whichever pipeline it is.
struct Opening {
  Deferred& setup;  // of the feeds' addresses
  const Head& head;
  std::function<FreshStart(Label done)> meanwhile;  // see Work
  std::function<void()> while_waiting;
  // Empty unless the Work has a Succession. It looks for a Work of at least `least_blocks`, and has `run_on`
  // emit the path that has one, given its blocks and its feeds.
  std::function<void(int least_blocks, const std::function<void(const Scalar&, const Feeds&)>& run_on)>
      find_next;
  Label store;  // see Succession
};

struct Pipeline {
  static constexpr int kSteady = INT32_MAX;

  int ahead = 0;     // blocks by which the loads run ahead; the exit loops multiply as many
  int copies = 1;    // of an iteration, which differ in their registers: block i runs copy i % copies
  Code first_loads;  // of the first block, with slice i in buffer i
  Code first_reads;  // any LDS writes, a barrier, and the reads
  std::vector<Code> later_loads;  // element i runs if there are more than i + 1 blocks
  // Lowers an iteration that has `remaining` blocks to multiply, its own included; kSteady in the main loop.
  std::function<Code(int copy, int remaining)> iteration;
};

// Zeroes the accumulators and multiplies `blocks` blocks, of which a head is the first.
void emit_pipeline(Feeds& feeds, const Pipeline& pipeline, const Scalar& blocks);

}  // namespace heddle::amd
