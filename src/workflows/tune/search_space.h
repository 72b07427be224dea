// What there is to tune: sizes, and for each the solutions that contend for it.
#pragma once

#include <memory>
#include <vector>

#include "select/select.h"
#include "tensile/write_logic.h"
#include "workflows/sweeps.h"

namespace heddle::tune {

// The valid solutions of one sweep.
struct Pool {
  struct Member {
    Solution solution;
    select::CostOfShape cost;
  };
  std::vector<Member> members;
  std::uint64_t identity = 0;  // a hash of their kernels' names
  std::string first_rejection;
};

// One size of one problem type.
struct Job {
  select::Request request;
  std::shared_ptr<const tensile::LogicHeader> header;
  std::vector<std::shared_ptr<const Pool>> pools;  // none: the target's own candidates

  // A file name that stands for the problem and for all that may win it.
  [[nodiscard]] std::string key() const;
  // Cheapest first by the cost model. `gpu` may be null. Throws a Rejection if there is none.
  [[nodiscard]] std::vector<select::Candidate> contenders(const hopper::DeviceProperties* gpu) const;
};

struct SearchSpace {
  std::vector<Job> jobs;
  SweepCounts counts;  // of a config's solutions
};

// A size that several sweeps of one type have is one job, which all their solutions contend for.
SearchSpace space_of(const tensile::Config& config, const std::vector<Shape>& sizes_instead,
                     int compute_units, const SweepOptions& options);
SearchSpace space_of(const std::vector<Problem>& problems, Arch arch, int compute_units);

}  // namespace heddle::tune
