// Lists what a run has to tune: a job for each size, with the candidates that may win it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/records.h"
#include "workflows/shape_list/shape_list.h"
#include "workflows/tune/planned_sweep.h"

namespace heddle::tune {

// One size of one problem type.
struct Job {
  Request request;  // with its card's number of compute units
  std::shared_ptr<const tensile::LogicHeader> header;
  std::vector<std::shared_ptr<const PlannedSweep>> sweeps;  // empty: the back end lists the candidates
  std::string scale_layout;                  // the MXScaleFormat of every candidate, if they have one
  std::shared_ptr<const Baseline> baseline;  // the library that it is tuned against, if any
  tensile::TimedScalars scalars;             // of the first sweep or call that lists it
  Activation activation =
      Activation::none;  // which that names, even if the request's type leaves it to the launch

  // Identifies the problem and its candidates, but not the card. The names of saved outcomes start with it.
  [[nodiscard]] std::string key() const;
  // The key under which older folders, whose outcomes name no card, hold this job.
  [[nodiscard]] std::string older_key() const;
  // The largest NumElementsToValidate of its sweeps; -1 for all elements.
  [[nodiscard]] std::int64_t elements_to_validate() const;
  // A record of this problem that has no parameters yet.
  [[nodiscard]] TuningRecord blank_record() const;
  // Cheapest first by the cost model. Throws a Rejection if there is none.
  [[nodiscard]] std::vector<Candidate> candidates() const;
  // The kernel that is timed for a solution. Throws a Rejection.
  [[nodiscard]] std::unique_ptr<Kernel> plan(const Settings& solution) const;
  // The arguments of the launches that are timed.
  [[nodiscard]] EpilogueArguments arguments() const;
};

struct SearchSpace {
  std::vector<Job> jobs;
  std::uint64_t solutions = 0;  // of a config
  std::uint64_t examined = 0;
  std::vector<std::string> notes;
};

// A size that several sweeps of one problem type list is one job, whose candidates are the solutions of them
// all. `earlier` are the output folder's records. The config must outlive the space.
SearchSpace space_of(const tensile::Config& config, const std::vector<Shape>& sizes_instead,
                     std::span<const TuningRecord> earlier, const PlanningOptions& options);
SearchSpace space_of(const std::vector<ListedProblem>& problems, Arch arch,
                     std::span<const TuningRecord> earlier, const PlanningOptions& options);

}  // namespace heddle::tune
