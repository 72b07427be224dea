// The host's side of TensileLite's launch: the argument bytes, and which workgroup computes what.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "plan/amd/plan.h"
#include "runtime/call.h"

namespace heddle::runtime {

using Grid = std::array<std::int64_t, 3>;

// The fields of the arguments' split word and order word.
struct WorkSplit {
  int splits = 1;
  bool round_robin = false;
  bool coalesced = false;
  int stagger_count = 0;
  int stagger_shift = 0;
  int stagger_mapping = 0;
  int band = 1;
  int chiplets = 1;
  int chiplet_group = 0;
};

// The plan's solution, overridden by `settings`.
WorkSplit work_split(const AmdPlan& plan, const Settings& settings);

std::string pack_arguments(const AmdPlan& plan, const Call& call, const WorkSplit& split);

struct Assignment {
  PerSide<std::int64_t> tile;  // past the last one for a workgroup that only fills up a cluster
  std::int64_t batch;
  int split;
};

// The work of the workgroup with this serial number in the launch grid, x fastest.
Assignment assignment(const AmdPlan& plan, const Shape& shape, const WorkSplit& split,
                      std::int64_t workgroup);

}  // namespace heddle::runtime
