#include "workflows/tune/search_space.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "plan/kernel_name.h"
#include "support/hash.h"

namespace heddle::tune {
namespace {

constexpr std::size_t kMaxJobs = 100'000;  // so that their records can be read back

std::string problem_identity(const select::Request& request) {
  const Shape& shape = request.problem.shape;
  std::string text = fmt::format("{} {} {} {}", name(request.arch), request.compute_units,
                                 problem_type_name(request.problem.type), size_text(shape));
  for (const Strides& strides : {shape.operands[kA], shape.operands[kB], shape.c, shape.d})
    text += fmt::format(" {} {}", strides.leading, strides.batch);
  return text;
}

// Keeps one job for each problem, and one header for each type.
class JobList {
 public:
  explicit JobList(int compute_units) : compute_units_(compute_units) {}

  Job& job(Arch arch, const Problem& problem, const tensile::LogicHeader& header) {
    const select::Request request{.arch = arch,
                                  .problem = {problem.type, with_least_strides(problem.type, problem.shape)},
                                  .compute_units = compute_units_};
    const auto [place, is_new] = places_.emplace(problem_identity(request), jobs.size());
    if (!is_new) return jobs[place->second];
    if (jobs.size() == kMaxJobs)
      throw InputError("there are more sizes to tune than the limit of {}", kMaxJobs);
    auto& shared = headers_[problem_type_name(problem.type)];
    if (!shared) shared = std::make_shared<tensile::LogicHeader>(header);
    return jobs.emplace_back(Job{request, shared});
  }

  std::vector<Job> jobs;

 private:
  int compute_units_;
  std::map<std::string, std::size_t> places_;
  std::map<std::string, std::shared_ptr<const tensile::LogicHeader>> headers_;
};

}  // namespace

std::string Job::key() const {
  std::string identity = problem_identity(request);
  for (const auto& pool : pools) identity += fmt::format(" {}", pool->identity);
  return fmt::format("{}-{:016x}.json", size_text(request.problem.shape), stable_hash(identity));
}

std::vector<select::Candidate> Job::contenders(const hopper::DeviceProperties* gpu) const {
  constexpr std::size_t kMostContenders = 4096;
  if (pools.empty()) {
    select::Request on_card = request;
    if (request.compute_units == 0) on_card.gpu = gpu;
    return select::candidates(on_card);
  }
  std::vector<std::pair<double, const Solution*>> ranked;
  for (const auto& pool : pools) {
    for (const Pool::Member& member : pool->members) {
      if (const double cost = member.cost(request.problem.shape); !std::isinf(cost))
        ranked.emplace_back(cost, &member.solution);
    }
  }
  if (ranked.empty()) {
    const Pool& pool = *pools.front();
    reject_invalid("{}", pool.members.empty()
                             ? "every solution was rejected, the first because " + pool.first_rejection
                             : "none of the valid solutions serves this size");
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, const Solution*>::first);
  ranked.resize(std::min(ranked.size(), kMostContenders));
  std::vector<select::Candidate> candidates;
  for (const auto& [cost, solution] : ranked) candidates.push_back({*solution, cost});
  return candidates;
}

SearchSpace space_of(const tensile::Config& config, const std::vector<Shape>& sizes_instead,
                     int compute_units, const SweepOptions& options) {
  JobList list(compute_units);
  std::vector<std::shared_ptr<Pool>> pools;
  for (const tensile::Sweep& sweep : config.sweeps) {
    const std::size_t count = sizes_instead.empty() ? sweep.sizes.count() : sizes_instead.size();
    if (count == 0)
      throw InputError("{}: the sweep has no ProblemSizes; add some, or pass --size", sweep.place);
    pools.push_back(std::make_shared<Pool>());
    for (std::size_t i = 0; i < count; ++i) {
      Job& job =
          list.job(sweep.arch, {sweep.type, sizes_instead.empty() ? sweep.sizes.at(i) : sizes_instead[i]},
                   sweep.logic_header);
      if (job.pools.empty() || job.pools.back() != pools.back()) job.pools.push_back(pools.back());
    }
  }
  const auto pool_of = [&](const tensile::Sweep* sweep) -> Pool& {
    return *pools[sweep - config.sweeps.data()];
  };
  const auto admit = [&](const BuiltKernel& planned) {
    const tensile::Sweep& sweep = *planned.sweep;
    const Solution solution = make_solution(sweep.arch, planned.given);
    Pool& pool = pool_of(&sweep);
    pool.members.push_back(
        {solution,
         select::cost_of({.arch = sweep.arch, .problem = {sweep.type}, .compute_units = compute_units},
                         solution)});
    pool.identity += stable_hash(planned.kernel->name);
  };
  const auto note = [&](const RejectedSolution& rejected) {
    std::string& first = pool_of(rejected.sweep).first_rejection;
    if (first.empty()) first = rejected.rejection.what();
  };
  SweepOptions planning = options;
  planning.repeat_across_sweeps = true;
  planning.sample = 1;  // of a huge sweep, only kSamplePool solutions are examined
  const SweepCounts counts = for_each_plan(config.sweeps, planning, admit, note);
  return {std::move(list.jobs), counts};
}

SearchSpace space_of(const std::vector<Problem>& problems, Arch arch, int compute_units) {
  JobList list(compute_units);
  for (const Problem& problem : problems)
    list.job(arch, problem, {.problem_type = tensile::stored_problem_type(problem.type)});
  return {std::move(list.jobs)};
}

}  // namespace heddle::tune
