#include "workflows/tune/tuner.h"

#include <algorithm>

#include "backend/backend.h"
#include "support/parallel.h"
#include "workflows/check/check.h"
#include "workflows/tune/inputs.h"
#include "workflows/tune/modelled_cycles.h"

namespace heddle::tune {
namespace {

constexpr std::size_t kEstimatesKept = 32;
constexpr std::size_t kMostFaults = 8;  // after so many wrong kernels, a size is given up
constexpr int kCheckedTiles = 4;
constexpr int kValidationShare = 10;  // one part in this many of a size's time is kept for validation

// With no GPU, the cycle model decides among the first `count` candidates that cost at most `cost` times as
// much as the cheapest.
struct Shortlist {
  double cost;
  std::size_t count;
  std::size_t finalists = 0;
};

// Workgroups that share a compute unit may drift into a better or worse rhythm, which only a long K shows. So
// the finalists, which are within this much of the best, run so many iterations.
constexpr double kFinalistsWithin = 1.35;
constexpr std::int64_t kFinalIterations = 512;

// The cost model is blind to LDS bank conflicts and to the order of instructions, which a sweep may vary and
// shipped solutions do. The back end's own candidates differ only in what it sees.
Shortlist shortlist_of(const Job& job) {
  if (!job.sweeps.empty()) return {4, 192, 12};
  return job.baseline ? Shortlist{1.25, 16} : Shortlist{1.03, 64};
}

class SizeTuner {
 public:
  SizeTuner(const Job& job, Device* gpu, const BenchmarkOptions& options, Validations& validations)
      : job_(job),
        request_(job.request),
        backend_(backend_for(request_.arch)),
        gpu_(gpu),
        options_(options),
        validations_(validations) {}

  Outcome run() && {
    if (job_.baseline) outcome_.shipped = job_.baseline->pick;
    try {
      if (job_.baseline && !job_.baseline->why_not_built.empty())
        reject_unsupported("the shipped pick cannot be built: {}", job_.baseline->why_not_built);
      std::vector<Candidate> candidates = job_.candidates();
      outcome_.candidates = std::ssize(candidates);
      gpu_ != nullptr ? measure(std::move(candidates)) : estimate(candidates);
      if (outcome_.winner) {
        outcome_.reason.clear();
      } else if (!outcome_.faults.empty()) {
        outcome_.reason = "the kernels that were checked are wrong";
      } else if (outcome_.reason.empty()) {
        outcome_.reason = "no candidate yields a kernel that this GPU can launch";
      }
    } catch (const Rejection& rejection) {
      outcome_.reason = rejection.what();
    }
    if (outcome_.shipped && !outcome_.winner) leave_alone();
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] bool is_decided() const {
    return outcome_.winner || gains_too_little_ || outcome_.faults.size() == kMostFaults;
  }

  [[nodiscard]] double time_of(const BuiltCandidate& built) const {
    return gpu_ != nullptr ? built.microseconds() : built.cycles;
  }

  void leave_alone() {
    outcome_.kernel = outcome_.shipped->kernel;
    TuningRecord& record = outcome_.winner.emplace(job_.blank_record());
    record.is_estimate = gpu_ == nullptr;
    if (!record.is_estimate) record.microseconds = outcome_.shipped_time;
  }

  // The shipped pick goes first, so that it is timed whatever the budget, and in the same rounds as its
  // rivals.
  void measure(std::vector<Candidate> candidates) {
    if (outcome_.shipped)
      candidates.insert(candidates.begin(), {job_.baseline->solution, candidates.front().cost});
    std::vector<BuiltCandidate> timed = benchmark(*gpu_, job_, candidates, options_);
    if (outcome_.shipped) {
      const auto is_shipped = [&](const BuiltCandidate& built) {
        return built.kernel->name == outcome_.shipped->kernel;
      };
      const auto shipped = std::ranges::find_if(timed, is_shipped);
      if (shipped == timed.end()) reject_unsupported("the shipped pick cannot be timed");
      outcome_.shipped_time = shipped->microseconds();
      std::erase_if(timed, is_shipped);
      if (timed.empty()) outcome_.reason = "no other candidate was timed";
    }
    for (const BuiltCandidate& built : timed) {
      outcome_.scores.push_back({built.kernel->name, built.candidate.cost, built.microseconds()});
      if (!is_decided()) consider(built);
    }
    std::ranges::stable_sort(outcome_.scores, {}, &Score::cost);
  }

  void estimate(std::span<const Candidate> candidates) {
    if (outcome_.shipped) outcome_.shipped_time = model_shipped();
    while (!candidates.empty() && !is_decided()) {
      for (const BuiltCandidate& built : model_cheapest(candidates)) {
        if (!is_decided()) consider(built);
      }
    }
    // The report plots a few of the remaining candidates too.
    for (const Candidate& candidate : candidates) {
      if (outcome_.scores.size() >= kEstimatesKept || job_.baseline) break;
      outcome_.scores.push_back({job_.plan(candidate.solution)->name, candidate.cost});
    }
  }

  [[nodiscard]] double model_shipped() const {
    if (request_.problem.shape.is_empty()) reject_invalid("the size is empty");
    try {
      return modelled_cycles(job_, build_candidate(job_, {job_.baseline->solution}),
                             shortlist_of(job_).finalists != 0 ? kFinalIterations : 0);
    } catch (const InputError& error) {  // a hand-written kernel may do what the emulator lacks
      reject_unsupported("the shipped pick cannot be modelled: {}", error.what());
    }
  }

  // Takes the cheapest off `candidates`, and returns them built, with the fewest modelled cycles first.
  std::vector<BuiltCandidate> model_cheapest(std::span<const Candidate>& candidates) {
    const Shortlist shortlist = shortlist_of(job_);
    const double limit = shortlist.cost * candidates.front().cost;
    const auto close = std::ranges::count_if(candidates, [&](const auto& one) { return one.cost <= limit; });
    const bool can_model = backend_.facts.has_emulator && !request_.problem.shape.is_empty();
    const std::size_t count = !can_model               ? 1
                              : options_.is_exhaustive ? candidates.size()
                                                       : std::clamp<std::size_t>(close, 1, shortlist.count);
    std::vector<BuiltCandidate> modelled(count);
    std::vector<std::string> rejections(count);
    parallel_for(count, options_.threads, [&](std::size_t i) {
      if (i > 0 && !options_.is_exhaustive && Clock::now() >= options_.deadline) return;
      try {
        BuiltCandidate built = build_candidate(job_, candidates[i]);
        if (count > 1 || outcome_.shipped) built.cycles = modelled_cycles(job_, built);
        modelled[i] = std::move(built);
      } catch (const Rejection& rejection) {
        rejections[i] = rejection.what();
      }
    });
    // The candidates that the deadline cut off stay in the list, in case none of the others wins.
    std::size_t taken = 0;
    for (; taken < count && (modelled[taken].kernel || !rejections[taken].empty()); ++taken) {
      if (!rejections[taken].empty()) outcome_.reason = rejections[taken];
    }
    candidates = candidates.subspan(taken);
    modelled.resize(taken);
    std::erase_if(modelled, [](const BuiltCandidate& built) { return !built.kernel; });
    model_finalists(modelled, shortlist.finalists);
    for (const BuiltCandidate& built : modelled)
      outcome_.scores.push_back({built.kernel->name, built.candidate.cost, 0, built.cycles});
    std::ranges::stable_sort(modelled, {}, &BuiltCandidate::cycles);
    return modelled;
  }

  void model_finalists(std::span<BuiltCandidate> modelled, std::size_t count) const {
    std::vector<BuiltCandidate*> ranked;
    for (BuiltCandidate& built : modelled) ranked.push_back(&built);
    std::ranges::stable_sort(ranked, {}, &BuiltCandidate::cycles);
    const double limit = ranked.empty() ? 0 : kFinalistsWithin * ranked.front()->cycles;
    parallel_for(std::min(count, ranked.size()), options_.threads, [&](std::size_t i) {
      BuiltCandidate& built = *ranked[i];
      if (built.cycles != 0 && built.cycles <= limit && is_extrapolated(job_, *built.kernel) &&
          Clock::now() < options_.deadline)
        built.cycles = modelled_cycles(job_, built, kFinalIterations);
    });
  }

  // Takes the candidates fastest first, so once one gains too little, so do the rest.
  void consider(const BuiltCandidate& built) {
    if (outcome_.shipped) {
      outcome_.gain = outcome_.shipped_time / time_of(built);
      gains_too_little_ =
          outcome_.gain < job_.baseline->least_gain || built.kernel->name == outcome_.shipped->kernel;
    }
    if (!gains_too_little_) return accept_if_valid(built);
    outcome_.reason = fmt::format("the best candidate is {:.2f}x as fast as the shipped pick{}",
                                  outcome_.gain, gpu_ == nullptr ? " (model estimate)" : "");
  }

  void accept_if_valid(const BuiltCandidate& built) {
    if (gpu_ != nullptr || backend_.facts.has_emulator) {
      try {
        const auto& [extent, fault] = validate(*built.kernel, built.code);
        if (fault) return outcome_.faults.push_back(fmt::format("{}: {}", built.kernel->name, *fault));
        outcome_.is_verified = true;
        outcome_.checked = extent;
      } catch (const Rejection& rejection) {
        outcome_.reason = rejection.what();
        return;
      }
    }
    TuningRecord& winner = outcome_.winner.emplace(job_.blank_record());
    // A library may change a solution, and the record is of the kernel that was timed.
    winner.parameters = without_defaults(job_.baseline ? built.kernel->parameters()
                                                       : backend_.complete(built.candidate.solution));
    winner.is_estimate = gpu_ == nullptr;
    winner.microseconds = built.microseconds();
    outcome_.kernel = built.kernel->name;
    outcome_.cost = built.candidate.cost;
    outcome_.cycles = built.cycles;
  }

  const Validations::Result& validate(const Kernel& kernel, const KernelCode& code) {
    constexpr std::int64_t kIterations = 8;
    const Shape& shape = request_.problem.shape;
    const std::int64_t elements = job_.elements_to_validate();
    const bool asks_more = elements < 0 || elements > std::int64_t{kCheckedTiles} * kernel.macro_tile[kA] *
                                                          kernel.macro_tile[kB];
    const Shape size = (gpu_ != nullptr || asks_more) && shape.k <= kMaxCheckedK
                           ? shape
                           : shrunk(kernel, shape, 2, kIterations, 2);
    const std::string key = fmt::format("{} {} {}", kernel.name, size_text(size), elements);
    if (validations_.results.contains(key)) return validations_.results[key];
    const auto emulator = gpu_ == nullptr ? backend_.open_emulator() : nullptr;
    const CheckResult check = check_kernel(gpu_ != nullptr ? *gpu_ : *emulator, kernel, code, size,
                                           {.padding = 0,
                                            .tiles = asks_more ? 0 : kCheckedTiles,
                                            .elements = elements,
                                            .trials = !validations_.passed_trials.contains(kernel.name),
                                            .threads = options_.threads});
    if (check.valid()) validations_.passed_trials.insert(kernel.name);
    if (check.not_applicable) reject_invalid("{}", *check.not_applicable);
    Validations::Result& result = validations_.results[key];
    result.extent = fmt::format("{} of {} tiles of {}", check.tiles_checked, check.tiles, size_text(size));
    if (!check.valid())
      result.fault = (check.wrong_results.empty() ? check.report.findings : check.wrong_results).front();
    return result;
  }

  const Job& job_;
  const Request& request_;
  const Backend& backend_;
  Device* gpu_;
  const BenchmarkOptions& options_;
  Validations& validations_;
  Outcome outcome_;
  bool gains_too_little_ = false;
};

}  // namespace

Outcome tune_size(const Job& job, Device* gpu, BenchmarkOptions options, Validations& validations) {
  options.deadline -= (options.deadline - Clock::now()) / kValidationShare;
  return SizeTuner(job, gpu, options, validations).run();
}

}  // namespace heddle::tune
