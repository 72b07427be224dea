#include "workflows/tune/tune.h"

#include <algorithm>

#include "workflows/tune/tuner.h"

namespace heddle::tune {
namespace {

std::filesystem::path outcome_path(const std::filesystem::path& folder, const Job& job) {
  return folder / "sizes" / job.key();
}

// Of several outcomes of one size, the lowest is kept: measured, then estimated, then none; then the fastest.
std::pair<int, double> standing(const Outcome& outcome) {
  if (!outcome.winner) return {2, 0};
  return {outcome.winner->is_estimate ? 1 : 0, outcome.winner->microseconds};
}

std::optional<Outcome> earlier_outcome(const Job& job, const TuneOptions& options) {
  std::optional<Outcome> best = load_outcome(outcome_path(options.folder, job));
  for (const std::filesystem::path& folder : options.other_folders) {
    std::optional<Outcome> other = load_outcome(outcome_path(folder, job));
    if (!other || (best && standing(*best) <= standing(*other))) continue;
    save_outcome(outcome_path(options.folder, job), *other);
    best = std::move(other);
  }
  return best;
}

}  // namespace

std::vector<TunedSize> tune_all(const SearchSpace& space, runtime::Device* gpu, Clock::time_point start,
                                const TuneOptions& options) {
  std::vector<TunedSize> sizes;
  for (std::size_t i = options.shard; i < space.jobs.size(); i += options.shards) {
    TunedSize& size = sizes.emplace_back(TunedSize{&space.jobs[i]});
    if (!options.is_fresh) size.outcome = earlier_outcome(*size.job, options);
    // What had no winner is tried again, and an estimate gives way to a measurement.
    const int good_enough = gpu != nullptr ? 0 : 1;
    size.is_resumed = size.outcome && (options.only_merges || standing(*size.outcome).first <= good_enough);
  }
  if (options.only_merges) return sizes;

  const std::int64_t total = std::ranges::count(sizes, false, &TunedSize::is_resumed);
  const std::chrono::duration<double> budget(
      options.budget_seconds.value_or(kUsualSecondsPerSize * static_cast<double>(total)));
  const Clock::time_point deadline = start + std::chrono::duration_cast<Clock::duration>(budget);
  Tuner tuner(gpu);
  std::int64_t done = 0;
  for (TunedSize& size : sizes) {
    if (size.is_resumed) continue;
    const Clock::time_point now = Clock::now();
    if (done > 0 && options.budget_seconds && now >= deadline) break;
    if (options.progress)
      options.progress(fmt::format("tuning {}", size_text(size.job->request.problem.shape)), done, total);
    size.outcome = tuner.tune(
        *size.job, {now + (deadline - now) / (total - done), options.is_exhaustive, options.threads});
    save_outcome(outcome_path(options.folder, *size.job), *size.outcome);
    ++done;
  }
  return sizes;
}

}  // namespace heddle::tune
