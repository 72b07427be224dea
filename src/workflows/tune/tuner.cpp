#include "workflows/tune/tuner.h"

#include <algorithm>

#include "plan/kernel_name.h"
#include "workflows/check.h"

namespace heddle::tune {
namespace {

constexpr std::size_t kEstimatesKept = 32;
constexpr std::size_t kMostFaults = 8;  // of one size; a generator that wrong is not worth waiting for
constexpr int kCheckedTiles = 4;
constexpr int kCheckingShare = 10;  // one part in this many of a size's time is kept for the check

// A size with the same edges and the same tail, but few tiles and few trips.
Shape shrunk(const runtime::Kernel& kernel, const Shape& shape) {
  const auto within = [](std::int64_t size, std::int64_t step, std::int64_t steps) {
    return std::min(size, steps * step + size % step);
  };
  constexpr std::int64_t kTrips = 8;
  const Shape small{within(shape.m, kernel.macro_tile[0], 2), within(shape.n, kernel.macro_tile[1], 2),
                    within(shape.k, kernel.macro_tile[2], kTrips), std::min<std::int64_t>(shape.batch, 2)};
  return kernel.why_not_applicable({.shape = with_least_strides(kernel.type, small)}) ? shape : small;
}

}  // namespace

Outcome Tuner::tune(const Job& job, RaceOptions options) {
  Outcome outcome;
  try {
    const std::vector<select::Candidate> contenders =
        job.contenders(gpu_ != nullptr ? gpu_->hopper_properties() : nullptr);
    outcome.contenders = std::ssize(contenders);
    if (gpu_ != nullptr) {
      measure(job, contenders, options, outcome);
    } else {
      estimate(job, contenders, options.threads, outcome);
    }
    if (outcome.winner) {
      outcome.reason.clear();
    } else if (!outcome.faults.empty() || outcome.reason.empty()) {
      outcome.reason = outcome.faults.empty() ? "no contender yields a kernel that this GPU can launch"
                                              : "the kernels that were checked are wrong";
    }
  } catch (const Rejection& rejection) {
    outcome.reason = rejection.what();
  }
  return outcome;
}

void Tuner::measure(const Job& job, std::span<const select::Candidate> contenders, RaceOptions options,
                    Outcome& outcome) {
  options.deadline -= (options.deadline - Clock::now()) / kCheckingShare;
  const std::vector<Runner> standings = race(*gpu_, job.request, contenders, options);
  for (const Runner& runner : standings)
    outcome.trials.push_back({runner.kernel->name, runner.candidate.cost, runner.microseconds()});
  std::ranges::stable_sort(outcome.trials, {}, &Trial::cost);
  for (const Runner& runner : standings) {
    if (crown(job, runner, options.threads, outcome) || outcome.faults.size() == kMostFaults) break;
  }
}

void Tuner::estimate(const Job& job, std::span<const select::Candidate> contenders, int threads,
                     Outcome& outcome) {
  const select::Request& request = job.request;
  for (const select::Candidate& candidate : contenders) {
    const bool is_decided = outcome.winner || outcome.faults.size() == kMostFaults;
    if (is_decided && outcome.trials.size() >= kEstimatesKept) break;
    try {
      if (!is_decided) crown(job, make_runner(request, candidate), threads, outcome);
      outcome.trials.push_back(
          {runtime::plan_kernel(request.arch, request.problem.type, candidate.solution)->name,
           candidate.cost});
    } catch (const Rejection& rejection) {
      outcome.reason = rejection.what();
    }
  }
}

bool Tuner::crown(const Job& job, const Runner& runner, int threads, Outcome& outcome) {
  const select::Request& request = job.request;
  const bool can_check = gpu_ != nullptr || is_amd(request.arch);
  if (const auto fault = can_check ? fault_of(runner, request.problem.shape, threads) : std::nullopt) {
    outcome.faults.push_back(fmt::format("{}: {}", runner.kernel->name, *fault));
    return false;
  }
  outcome.winner = {
      .arch = request.arch,
      .product = select::product_name(request.problem.type),
      .type = problem_type_name(request.problem.type),
      .shape = request.problem.shape,
      .parameters = without_defaults(honoured_settings(request.arch, runner.candidate.solution)),
      .is_estimate = gpu_ == nullptr,
      .microseconds = runner.microseconds()};
  outcome.kernel = runner.kernel->name;
  outcome.cost = runner.candidate.cost;
  outcome.is_verified = can_check;
  return true;
}

std::optional<std::string> Tuner::fault_of(const Runner& runner, const Shape& shape, int threads) {
  const runtime::Kernel& kernel = *runner.kernel;
  const Shape size = gpu_ != nullptr && shape.k <= kMaxCheckedK ? shape : shrunk(kernel, shape);
  const std::string key = fmt::format("{} {}", kernel.name, size_text(size));
  if (const auto known = checked_.find(key); known != checked_.end()) return known->second;
  const auto emulator = gpu_ == nullptr ? runtime::open_device(kernel.arch) : nullptr;
  const CheckResult result = check_kernel(gpu_ != nullptr ? *gpu_ : *emulator, kernel, runner.code, size,
                                          {.padding = 0, .tiles = kCheckedTiles, .threads = threads});
  if (result.not_applicable) reject_invalid("{}", *result.not_applicable);
  if (result.valid()) return checked_[key];
  return checked_[key] =
             result.wrong_results.empty() ? result.report.findings.front() : result.wrong_results.front();
}

}  // namespace heddle::tune
