// Chooses the workgroups of a large call that some tiles of D depend on, for the emulator to run alone.
#pragma once

#include <map>

#include "amd/launch/dispatch.h"

namespace heddle::amd {

struct Sample {
  std::vector<Grid> workgroups;
  // For some of them, how many of the grid's workgroups they stand for: a sample has more than its share of
  // the edges.
  std::map<Grid, std::int64_t> stands_for;
  // Words of the flags to raise beforehand: Stream-K's workers go on to other tiles, and would wait there for
  // workers that are not run.
  std::vector<std::int64_t> raised_flags;
  bool stores_elsewhere = false;  // the workgroups also store to D outside the patches
};

// A Stream-K worker runs all its tiles or none, and in a huge problem it has thousands. This gives such a
// call so many workers that each has two or three tiles. Any other call is returned as it is.
Call with_affordable_workers(const Plan& plan, Call call, std::span<const Patch> patches);

// The workgroups of `dispatch` that contribute to `patches` of the call's own problem. The other problems of
// its group are run whole.
Sample sample_of(const Launches& launches, const Dispatch& dispatch, std::span<const Patch> patches);

}  // namespace heddle::amd
