#include "workflows/tune/search_space.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "backend/backend.h"
#include "problem/test_data.h"
#include "problem/type_name.h"
#include "support/hash.h"
#include "tensile/problem_type.h"
#include "workflows/tune/inputs.h"

namespace heddle::tune {
namespace {

constexpr std::size_t kMaxJobs = 100'000;  // so that their records can be read back

// The 0 has no meaning. It is part of the hashes that name saved outcomes, so it must stay.
std::string problem_identity(const Request& request) {
  const Shape& shape = request.problem.shape;
  std::string text = fmt::format("{} 0 {} {}", name(request.arch), problem_type_name(request.problem.type),
                                 size_text(shape));
  for (const Strides& strides : {shape.operands[kA], shape.operands[kB], shape.c, shape.d})
    text += fmt::format(" {} {}", strides.leading, strides.batch);
  return text;
}

bool launch_names_activation(const Job& job) {
  return job.activation != job.request.problem.type.epilogue.activation;
}

std::string job_key(const Job& job, std::uint64_t PlannedSweep::* hash) {
  std::string identity = problem_identity(job.request);
  for (const auto& planned : job.sweeps) identity += fmt::format(" {}", (*planned).*hash);
  if (const Baseline* baseline = job.baseline.get()) {
    const ShippedPick pick = baseline->pick.value_or(ShippedPick{});
    identity += fmt::format(" against {} {} {} {} {}", pick.kernel, pick.logic_file, pick.logic_index,
                            baseline->release, baseline->least_gain);
    identity += baseline->why_not_built;
  }
  if (job.scalars != (job.sweeps.empty() ? tensile::TimedScalars{} : tensile::kUsualConfigScalars))
    identity += fmt::format(" with {} {}", job.scalars.alpha, job.scalars.beta);
  if (launch_names_activation(job)) identity += fmt::format(" applying {}", name(job.activation));
  return fmt::format("{}-{:016x}", size_text(job.request.problem.shape), stable_hash(identity));
}

// Keeps one job for each problem, and one header for each type.
class JobList {
 public:
  explicit JobList(const PlanningOptions& options) : options_(options) {}

  Job& job(Arch arch, const ListedProblem& problem, Activation activation,
           const tensile::LogicHeader& header) {
    auto& shared = headers_[{arch, problem_type_name(problem.type)}];
    if (!shared) shared = std::make_shared<tensile::LogicHeader>(header);
    Job job{options_.request_for(arch, {problem.type, with_launchable_strides(problem.type, problem.shape)}),
            shared};
    job.request.compute_units = compute_units_of(job.request);
    job.scalars = problem.scalars;
    job.activation = activation;
    if (options_.baseline_of) {
      job.baseline = std::make_shared<Baseline>(options_.baseline_of(job.request, *shared));
      job.request.problem.type = job.baseline->type;
      job.header = job.baseline->header;
      job.scale_layout = job.baseline->scale_layout;
    }
    // Calls that reach one problem type of the library with one size are one job, whatever their strides,
    // since its table has one row for them.
    Request distinct = job.request;
    const Shape& size = problem.shape;
    if (job.baseline) distinct.problem.shape = {size.m, size.n, size.k, size.batch};
    const auto [place, is_new] = places_.emplace(problem_identity(distinct), jobs.size());
    if (!is_new) return jobs[place->second];
    if (jobs.size() == kMaxJobs)
      throw InputError("there are more sizes to tune than the limit of {}", kMaxJobs);
    return jobs.emplace_back(std::move(job));
  }

  std::vector<Job> jobs;

 private:
  const PlanningOptions& options_;
  std::map<std::string, std::size_t> places_;
  std::map<std::pair<Arch, std::string>, std::shared_ptr<const tensile::LogicHeader>> headers_;
};

// A caller lays out its block scales before it knows which kernel a size gets, so all winners of one product
// must take the same layout.
class ScaleLayouts {
 public:
  // A layout that a job has from a library holds for its product.
  ScaleLayouts(std::span<const Job> jobs, std::span<const TuningRecord> earlier,
               std::span<const std::shared_ptr<PlannedSweep>> sweeps)
      : earlier_(earlier), sweeps_(sweeps) {
    for (const Job& job : jobs) {
      if (!job.scale_layout.empty())
        chosen_[{job.request.arch, product_name(job.request.problem.type)}] = job.scale_layout;
    }
  }

  // Returns an empty name for a problem type without block scales.
  std::string of(Arch arch, const ProblemType& type) {
    if (type.operands[kA].scale_block + type.operands[kB].scale_block == 0) return "";
    std::string& layout = chosen_[{arch, product_name(type)}];
    if (layout.empty()) layout = of_records(arch, type);
    if (layout.empty()) layout = of_sweeps(arch, type);
    return layout;
  }

 private:
  [[nodiscard]] std::string of_records(Arch arch, const ProblemType& type) const {
    const std::string product = product_name(type);
    for (const TuningRecord& record : earlier_) {
      if (record.arch != arch || record.product != product) continue;
      try {
        return scale_layout_of(*plan_kernel(arch, type, record.parameters));
      } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): it is for another epilogue
      }
    }
    return "";
  }

  // The first layout that a solution states, else the one that all derive, else one that suits every tile.
  [[nodiscard]] std::string of_sweeps(Arch arch, const ProblemType& type) const {
    std::set<std::string> derived;
    for (const auto& planned : sweeps_) {
      if (planned->sweep->arch != arch || product_name(planned->sweep->type) != product_name(type)) continue;
      for (const PlannedSweep::Solution& solution : planned->solutions) {
        if (solution.states_scale_layout()) return solution.scale_layout;
        derived.insert(solution.scale_layout);
      }
    }
    return derived.size() == 1 ? *derived.begin() : "NoSwizzle";
  }

  std::span<const TuningRecord> earlier_;
  std::span<const std::shared_ptr<PlannedSweep>> sweeps_;
  std::map<std::pair<Arch, std::string>, std::string> chosen_;
};

// Those of the job's sweeps, or else the back end's.
std::vector<Candidate> own_candidates(const Job& job) {
  constexpr std::size_t kMostCandidates = 4096;
  if (job.sweeps.empty()) {
    Request with_layout = job.request;
    if (!job.scale_layout.empty()) with_layout.forced.put(kScaleLayoutParameter, job.scale_layout);
    return backend_for(job.request.arch).candidates(with_layout);
  }
  std::vector<std::pair<double, const Settings*>> ranked;
  for (const auto& planned : job.sweeps) {
    for (const PlannedSweep::Solution& solution : planned->solutions) {
      if (const double cost = solution.cost(job.request.problem.shape); !std::isinf(cost))
        ranked.emplace_back(cost, &solution.settings);
    }
  }
  if (ranked.empty()) {
    const PlannedSweep& planned = *job.sweeps.front();
    const std::string sampled = planned.examined < planned.sweep->solutions.count()
                                    ? fmt::format("only {} solutions were examined, and ", planned.examined)
                                    : "";
    reject_invalid("{}{}", sampled,
                   planned.solutions.empty()
                       ? "every solution was rejected, the first because " + planned.first_rejection
                       : "none of the valid solutions serves this size");
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, const Settings*>::first);
  ranked.resize(std::min(ranked.size(), kMostCandidates));
  std::vector<Candidate> candidates;
  for (const auto& [cost, solution] : ranked) candidates.push_back({*solution, cost});
  return candidates;
}

}  // namespace

std::string Job::key() const { return job_key(*this, &PlannedSweep::identity); }

std::string Job::older_key() const {
  // The older key does not cover the contents of schedule tables, so a job that has any cannot use it.
  const bool has_tables =
      std::ranges::any_of(sweeps, [](const auto& planned) { return !planned->tables.empty(); });
  return has_tables ? key() : job_key(*this, &PlannedSweep::kernel_names);
}

std::int64_t Job::elements_to_validate() const {
  std::int64_t most = 0;
  for (const auto& planned : sweeps) {
    if (planned->sweep->elements_to_validate < 0) return -1;
    most = std::max(most, planned->sweep->elements_to_validate);
  }
  return most;
}

TuningRecord Job::blank_record() const {
  return {.arch = request.arch,
          .compute_units = request.compute_units,
          .product = product_name(request.problem.type),
          .type = problem_type_name(request.problem.type),
          .shape = request.problem.shape};
}

// A config says what to try. For a list, what the library has for other sizes is worth trying too.
std::vector<Candidate> Job::candidates() const {
  std::vector<Candidate> all = own_candidates(*this);
  if (sweeps.empty() && baseline && baseline->other_solutions) {
    std::ranges::move(baseline->other_solutions(), std::back_inserter(all));
    std::ranges::stable_sort(all, {}, &Candidate::cost);
  }
  return all;
}

std::unique_ptr<Kernel> Job::plan(const Settings& solution) const {
  auto kernel =
      baseline ? baseline->plan(solution) : plan_kernel(request.arch, request.problem.type, solution);
  // A kernel that chooses at launch may lack the call's activation, as one for integers lacks gelu.
  if (launch_names_activation(*this)) {
    if (const auto reason =
            kernel->why_not_applicable({.shape = request.problem.shape, .arguments = arguments()}))
      reject_invalid("{}", *reason);
  }
  return kernel;
}

EpilogueArguments Job::arguments() const {
  const ProblemType& type = request.problem.type;
  EpilogueArguments arguments = test_arguments(type);
  arguments.alpha = scalars.alpha;
  arguments.beta = type.use_beta ? scalars.beta : 0;
  if (launch_names_activation(*this) || (baseline && type.epilogue.any_activation))
    arguments.activation = activation;
  return arguments;
}

SearchSpace space_of(const tensile::Config& config, const std::vector<Shape>& sizes_instead,
                     std::span<const TuningRecord> earlier, const PlanningOptions& options) {
  JobList list(options);
  std::vector<std::shared_ptr<PlannedSweep>> sweeps;
  for (const tensile::Sweep& sweep : config.sweeps) {
    const std::size_t count = sizes_instead.empty() ? sweep.sizes.count() : sizes_instead.size();
    if (count == 0)
      throw InputError("{}: the sweep has no ProblemSizes; add some, or pass --size", sweep.place);
    sweeps.push_back(std::make_shared<PlannedSweep>());
    for (std::size_t i = 0; i < count; ++i) {
      const Shape size = sizes_instead.empty() ? sweep.sizes.at(i) : sizes_instead[i];
      Job& job = list.job(sweep.arch, {{sweep.type, size}, sweep.scalars}, sweep.type.epilogue.activation,
                          sweep.logic_header);
      if (job.sweeps.empty() || job.sweeps.back() != sweeps.back()) job.sweeps.push_back(sweeps.back());
    }
  }
  for (std::size_t i = 0; PlannedSweep& planned : plan_sweeps(config.sweeps, options))
    *sweeps[i++] = std::move(planned);

  SearchSpace space{std::move(list.jobs)};
  ScaleLayouts layouts(space.jobs, earlier, sweeps);
  for (Job& job : space.jobs) job.scale_layout = layouts.of(job.request.arch, job.request.problem.type);
  for (const auto& planned : sweeps) {
    const tensile::Sweep& sweep = *planned->sweep;
    space.solutions += sweep.solutions.count();
    space.examined += planned->examined;
    const std::string layout = layouts.of(sweep.arch, sweep.type);
    if (const std::size_t dropped = layout.empty() ? 0 : require_scale_layout(*planned, layout, options)) {
      space.notes.push_back(
          fmt::format("{}: a problem type has one MXScaleFormat, here {}; solutions left out for that: {}",
                      sweep.place, layout, dropped));
    }
  }
  return space;
}

SearchSpace space_of(const std::vector<ListedProblem>& problems, Arch arch,
                     std::span<const TuningRecord> earlier, const PlanningOptions& options) {
  JobList list(options);
  for (ListedProblem problem : problems) {
    const Activation activation = problem.type.epilogue.activation;
    if (options.opens_activations) problem.type = with_any_activation(problem.type);
    const tensile::LogicHeader header{.problem_type =
                                          std::make_shared<Json>(tensile::stored_problem_type(problem.type))};
    list.job(arch, problem, activation, header);
  }
  ScaleLayouts layouts(list.jobs, earlier, {});
  for (Job& job : list.jobs) job.scale_layout = layouts.of(arch, job.request.problem.type);
  return {std::move(list.jobs)};
}

}  // namespace heddle::tune
