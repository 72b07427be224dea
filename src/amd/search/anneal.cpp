// Most idle cycles of a generated loop come from gaps that hold more than their matrix instruction hides, and
// those can be counted without timing. So a move is timed only if it leaves the gaps no fuller, and is kept
// unless it costs more than a threshold that falls to nothing. The best are then timed at length, in every
// case.
#include "amd/search/anneal.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "support/guest.h"

namespace heddle::amd::custom {
namespace {

constexpr std::uint64_t kSearchSeed = 1;
constexpr int kQuickIterations = 2;
constexpr int kThoroughIterations = 6;
constexpr double kSideWeight = 0.5;  // in a score, of a case other than the first
constexpr double kThreshold = 0.03;  // at the start of a round, as a share of the idle cycles

// Work is counted in instructions that the model replays. Making a move takes about as long as replaying the
// loop so many times.
constexpr int kRounds = 3;
constexpr std::int64_t kWorkPerRound = 450'000;
constexpr std::int64_t kWorkOnTwoPaths = 150'000;
constexpr int kWorkPerMove = 4;

// One in so many moves is timed although it leaves the gaps as full as they were, or fuller.
constexpr int kLevelMoves = 4;
constexpr int kUphillMoves = 30;
constexpr std::size_t kMostTimedAtLength = 2;  // of a round's records

// Several paths make the loop longer and put a full wait ahead of it.
constexpr double kLeastGainOfPaths = 0.01;

// Places in kLatencyCases.
constexpr int kSlowMemory = 1;
constexpr int kSlowLds = 4;

struct QuickCycles {
  double slow_lds;
  double slow_memory;

  [[nodiscard]] double score() const { return slow_lds + kSideWeight * slow_memory; }
};

class Annealer {
 public:
  Annealer(const Loop& loop, const Order& generated, LoopModel& model)
      : space_(loop),
        model_(model),
        moves_(space_, model.issue_costs(), kSearchSeed),
        baseline_(thorough({generated})),
        least_cycles_(model.matrix_cycles() + moves_.least_excess()) {
    const int mfma_cycles = loop.instruction(0).matrix->cycles;
    best_ = {{space_.generated()}, loop.program.target->lds_latency_cycles / mfma_cycles};
    best_cycles_ = baseline_;
  }

  std::optional<std::vector<Order>> run() {
    for (int round = 0; round < kRounds; ++round) search(1, kWorkPerRound, 0);
    if (space_.loop().wave_count > 1) search(2, kWorkOnTwoPaths, kLeastGainOfPaths * best_cycles_[0]);
    return best_cycles_ == baseline_ ? std::nullopt : space_.orders(best_);
  }

 private:
  static double score(const CaseCycles& cycles) {
    return cycles[0] + kSideWeight * (cycles[kSlowMemory] + cycles[kSlowLds]);
  }

  CaseCycles thorough(const std::vector<Order>& paths) {
    model_.load(paths);
    CaseCycles cycles{};
    std::ranges::transform(kLatencyCases, cycles.begin(),
                           [&](const auto& options) { return model_.cycles(options, kThoroughIterations); });
    return cycles;
  }

  // A few iterations in the two cases that are most often lost: an order is no gain if it loses any. The
  // second is timed only if the first is within `limit`.
  QuickCycles quick(const std::vector<Order>& paths, double limit) {
    model_.load(paths);
    const double cycles = model_.cycles(kLatencyCases[kSlowLds], kQuickIterations);
    if (cycles > limit) return {cycles, HUGE_VAL};
    return {cycles, model_.cycles(kLatencyCases[kSlowMemory], kQuickIterations)};
  }

  // A schedule must gain `margin` on the best so far.
  void search(int code_paths, std::int64_t all_work, double margin) {
    const double idle = best_cycles_[0] - least_cycles_;
    Candidate current = best_;
    current.paths.resize(code_paths, current.paths.front());
    auto orders = space_.orders(current);
    if (!orders || idle <= margin) return;
    const std::int64_t steps_before = model_.steps();
    QuickCycles current_cycles = quick(*orders, HUGE_VAL);
    int current_excess = moves_.excess(*orders);
    double record = HUGE_VAL;
    std::vector<Candidate> records;
    for (std::int64_t moves = 0, work = 0; work < all_work; ++moves) {
      checkpoint();
      work = model_.steps() - steps_before + moves * kWorkPerMove * std::ssize(current.paths.front());
      std::optional<Candidate> next = moves_.neighbour(current, *orders);
      if (!next || *next == current) continue;
      auto paths = space_.orders(*next);
      if (!paths) continue;
      const int excess = moves_.excess(*paths);
      if (excess >= current_excess &&
          moves_.fraction() * (excess == current_excess ? kLevelMoves : kUphillMoves) >= 1)
        continue;
      const double left = 1 - static_cast<double>(work) / static_cast<double>(all_work);
      const double slack = kThreshold * idle * left * left * moves_.fraction();
      const QuickCycles cycles = quick(*paths, current_cycles.slow_lds + slack);
      if (cycles.score() > current_cycles.score() + slack) continue;
      current = std::move(*next);
      orders = std::move(paths);
      current_cycles = cycles;
      current_excess = excess;
      if (cycles.score() >= record) continue;
      record = cycles.score();
      records.push_back(current);
    }
    const double most_cycles = best_cycles_[0] - margin;
    for (const Candidate& candidate : records | std::views::reverse | std::views::take(kMostTimedAtLength)) {
      const CaseCycles cycles = thorough(*space_.orders(candidate));
      if (!is_gain(cycles, baseline_) || cycles[0] > most_cycles || score(cycles) >= score(best_cycles_))
        continue;
      best_ = candidate;
      best_cycles_ = cycles;
      return;
    }
  }

  SearchSpace space_;
  LoopModel& model_;
  MoveGenerator moves_;
  CaseCycles baseline_;
  double least_cycles_;
  Candidate best_;
  CaseCycles best_cycles_{};
};

}  // namespace

bool is_gain(const CaseCycles& cycles, const CaseCycles& baseline) {
  return cycles != baseline && std::ranges::equal(cycles, baseline, std::less_equal{});
}

std::optional<std::vector<Order>> anneal(const Loop& loop, const Order& generated, LoopModel& model) {
  return Annealer(loop, generated, model).run();
}

}  // namespace heddle::amd::custom
