#include "workflows/tune/benchmark.h"

#include <algorithm>
#include <optional>
#include <random>

#include "support/error.h"
#include "support/parallel.h"
#include "workflows/tune/inputs.h"

namespace heddle::tune {
namespace {

constexpr double kFirstPassShare = 0.7;  // of the size's time
constexpr double kFirstPassMicroseconds = 400;
constexpr double kRoundMicroseconds = 3000;
constexpr std::size_t kAlwaysTimed = 16;
constexpr double kMostCost = 3;  // in multiples of the model's best; costlier ones are skipped
constexpr std::size_t kRetimed = 8;
constexpr int kRounds = 40;

// The candidates that enter a round: at most `count`, and at most `slowdown` times as slow as the fastest.
// The cut tightens as more rounds make the times more certain.
struct Cut {
  std::size_t count;
  double slowdown;
};

Cut cut_before(int round) {
  if (round == 0) return {32, 1.12};
  if (round < 3) return {20, 1.06};
  return round < 10 ? Cut{12, 1.03} : Cut{8, 1.015};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

int repeats_for(double window_microseconds, double microseconds) {
  constexpr double kLeast = 2;
  constexpr double kMost = 200;
  return static_cast<int>(std::clamp(window_microseconds / std::max(microseconds, 1.0), kLeast, kMost));
}

class Benchmark {
 public:
  Benchmark(Device& device, const Job& job, const BenchmarkOptions& options)
      : device_(device), job_(job), options_(options) {}

  std::vector<BuiltCandidate> run(std::span<const Candidate> candidates) && {
    run_first_pass(candidates);
    run_rounds();
    std::ranges::stable_sort(built_, {}, [](const BuiltCandidate& built) {
      return std::pair(!built.is_in_last_round, built.microseconds());
    });
    return std::move(built_);
  }

 private:
  // Compiling takes far longer than timing, so candidates are compiled in parallel, in batches as large as
  // the time allows.
  void run_first_pass(std::span<const Candidate> candidates) {
    const Clock::time_point start = Clock::now();
    const auto end =
        start + std::chrono::duration_cast<Clock::duration>((options_.deadline - start) * kFirstPassShare);
    const std::size_t threads = thread_count(options_.threads);
    const double most_cost = kMostCost * candidates.front().cost;
    for (std::size_t size = 1; !candidates.empty();) {
      const Clock::time_point before = Clock::now();
      const bool is_over =
          before >= end || (built_.size() >= kAlwaysTimed && candidates.front().cost > most_cost);
      if (is_over && !options_.is_exhaustive && !built_.empty()) break;
      size = std::min(size, candidates.size());
      for (std::optional<BuiltCandidate>& built : prepared(candidates.first(size))) {
        if (built) time_once(*std::move(built));
      }
      candidates = candidates.subspan(size);
      const Clock::time_point after = Clock::now();
      const auto affordable = std::max<std::int64_t>(
          (end - after) / ((after - before) / std::int64_t(size) + Clock::duration(1)), 1);
      size = std::min(
          {threads, 2 * size, options_.is_exhaustive ? threads : static_cast<std::size_t>(affordable)});
    }
  }

  void run_rounds() {
    // The first candidates ran on a GPU that was still idle, so they are timed again.
    for (BuiltCandidate& built : std::span(built_).first(std::min(built_.size(), kRetimed))) {
      if (options_.is_exhaustive || Clock::now() < options_.deadline)
        built.times = {std::min(built.times.front(), timed(built, repeats_))};
    }
    std::vector<BuiltCandidate*> left;
    for (BuiltCandidate& built : built_) left.push_back(&built);
    Clock::duration latest_round = {};
    for (int round = 0; round < kRounds && !left.empty(); ++round) {
      std::ranges::stable_sort(left, {}, &BuiltCandidate::microseconds);
      const double best = left.front()->microseconds();
      const Cut cut = cut_before(round);
      std::erase_if(left,
                    [&](const BuiltCandidate* built) { return built->microseconds() > best * cut.slowdown; });
      left.resize(std::min(left.size(), cut.count));
      for (BuiltCandidate& built : built_) built.is_in_last_round = std::ranges::count(left, &built) > 0;
      const Clock::time_point before = Clock::now();
      if ((round > 0 && left.size() == 1) ||
          (!options_.is_exhaustive && before + latest_round >= options_.deadline))
        break;
      run_round(left, repeats_for(kRoundMicroseconds, best));
      latest_round = Clock::now() - before;
    }
  }

  // The GPU's clock drifts with its heat and load. So each round has a shuffled order, and all earlier times
  // are scaled by the median drift that the round shows.
  void run_round(std::vector<BuiltCandidate*> left, int repeats) {
    std::ranges::shuffle(left, random_);
    std::vector<double> times;
    std::vector<double> drifts;
    for (const BuiltCandidate* built : left)
      drifts.push_back(times.emplace_back(timed(*built, repeats)) / built->microseconds());
    const double drift = median(drifts);
    for (BuiltCandidate& built : built_) {
      for (double& time : built.times) time *= drift;
    }
    for (std::size_t i = 0; i < left.size(); ++i) left[i]->times.push_back(times[i]);
  }

  std::vector<std::optional<BuiltCandidate>> prepared(std::span<const Candidate> batch) {
    std::vector<std::optional<BuiltCandidate>> made(batch.size());
    parallel_for(batch.size(), options_.threads, [&](std::size_t i) {
      try {
        made[i] = build_candidate(job_, batch[i]);
        device_.load(*made[i]->kernel, made[i]->code, {.shape = job_.request.problem.shape});
      } catch (const Rejection&) {
        made[i].reset();
      }
    });
    return made;
  }

  void time_once(BuiltCandidate built) {
    try {
      if (built_.empty()) repeats_ = repeats_for(kFirstPassMicroseconds, timed(built, 1));
      built.times = {timed(built, repeats_)};
      built_.push_back(std::move(built));
    } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): this device cannot launch it
    }
  }

  double timed(const BuiltCandidate& built, int repeats) {
    if (!call_) call_ = stage_random(device_, *built.kernel, job_.request.problem.shape, job_.arguments());
    return device_.time(*built.kernel, built.code, *call_, repeats).value();
  }

  Device& device_;
  const Job& job_;
  const BenchmarkOptions& options_;
  std::vector<BuiltCandidate> built_;
  std::optional<Call> call_;  // all candidates take their inputs in one layout
  std::mt19937 random_;
  int repeats_ = 1;  // the same for all of the first pass, so that launch latency weighs alike
};

}  // namespace

double BuiltCandidate::microseconds() const {
  if (times.size() <= 1) return times.empty() ? 0 : times.front();
  return median({times.begin() + 1, times.end()});
}

BuiltCandidate build_candidate(const Job& job, const Candidate& candidate) {
  BuiltCandidate built{candidate, job.plan(candidate.solution)};
  if (const auto reason = built.kernel->why_not_applicable({.shape = job.request.problem.shape}))
    reject_invalid("{}", *reason);
  built.code = built.kernel->generate({});
  return built;
}

std::vector<BuiltCandidate> benchmark(Device& device, const Job& job, std::span<const Candidate> candidates,
                                      const BenchmarkOptions& options) {
  return Benchmark(device, job, options).run(candidates);
}

}  // namespace heddle::tune
