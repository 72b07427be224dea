// Implements emulate(), which runs a launch's clusters. Clusters that do not communicate are spread over
// threads. Those that do take turns on one, so that a run repeats exactly: a cluster that waits for another
// is parked, and the next one starts if the device has room for it.
#include <algorithm>
#include <deque>
#include <numeric>

#include "emulator/decode/matrix_operation.h"
#include "emulator/emulator.h"
#include "emulator/machine/initial_state.h"
#include "emulator/timing/timing.h"
#include "support/parallel.h"

namespace heddle::emulator {
namespace {

// Gathers the results of clusters into a Run, which does not depend on the order in which they finish.
class Results {
 public:
  explicit Results(const LaunchState& launch) : launch_(launch) {
    run_.profile.executions.resize(launch.kernel.instructions.size());
    run_.profile.lds_conflict_cycles.resize(launch.kernel.instructions.size());
    run_.profile.workgroups_per_unit = launch.workgroups_per_unit;
  }

  void add(Cluster& cluster) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < cluster.executions.size(); ++i) {
      run_.profile.executions[i] += cluster.executions[i];
      run_.profile.lds_conflict_cycles[i] += cluster.lds_conflict_cycles[i];
    }
    run_.workgroups += cluster.workgroups.size();
    if (!cluster.findings.all().empty()) findings_.emplace(cluster.number, std::move(cluster.findings));
    if (!cluster.warnings.all().empty()) warnings_.emplace(cluster.number, std::move(cluster.warnings));
    for (auto* by_cluster : {&findings_, &warnings_}) {
      if (by_cluster->size() > kMaxClustersReported) by_cluster->erase(std::prev(by_cluster->end()));
    }
    if (!launch_.request.model_cycles) return;
    const std::map<Dim3, u64>& weights = launch_.request.stands_for;
    const auto weight = weights.find(cluster.workgroups.front()->id);
    for (const auto& workgroup : cluster.workgroups)
      add_trace(*workgroup, weight == weights.end() ? 1 : weight->second);
  }

  Run finish() {
    add_findings(findings_, run_.findings);
    add_findings(warnings_, run_.warnings);
    for (const Instruction& instruction : launch_.kernel.instructions) {
      const u64 executions = run_.profile.executions[instruction.index];
      run_.instructions += executions;
      run_.lds_conflict_cycles += run_.profile.lds_conflict_cycles[instruction.index];
      if (const matrix::Operation* op = instruction.matrix)
        run_.multiply_adds += executions * op->blocks * op->m * op->n * op->k;
    }
    for (auto& [effort, sample] : samples_) run_.profile.traces.push_back(std::move(sample.trace));
    if (run_.workgroups > 0) timing::estimate(launch_.kernel, launch_.request, run_.profile, run_);
    return std::move(run_);
  }

 private:
  static constexpr std::size_t kMaxClustersReported = 1024;

  // The instructions that a workgroup ran, and the lines of memory that they touched. One at an edge of the
  // output has more of the first and fewer of the second, and either may set its pace.
  using Effort = std::pair<u64, u64>;

  struct Sample {
    std::pair<Effort, i64> rank = {{}, INT64_MIN};
    WorkgroupTrace trace;
  };

  [[nodiscard]] Effort effort_of(const Workgroup& workgroup) const {
    Effort effort = {workgroup.steps, 0};
    for (const auto& wave : workgroup.waves) {
      for (const Step& step : wave->trace) {
        if (launch_.kernel.instructions[step.instruction].unit != Unit::lds) effort.second += step.amount;
      }
    }
    return effort;
  }

  static u64 leading_bits(u64 count) {
    constexpr int kKept = 5;
    const int dropped = std::max(0, static_cast<int>(std::bit_width(count)) - kKept);
    return count >> dropped << dropped;
  }

  // Of the workgroups whose efforts agree in their leading bits, the first with the greatest stands for all.
  void add_trace(Workgroup& workgroup, u64 weight) {
    const Effort effort = effort_of(workgroup);
    Sample& sample = samples_[{leading_bits(effort.first), leading_bits(effort.second)}];
    sample.trace.workgroups += weight;
    const std::pair rank(effort, -i64{workgroup.number});
    if (rank < sample.rank) return;
    sample.rank = rank;
    sample.trace.waves.clear();
    for (const auto& wave : workgroup.waves) sample.trace.waves.push_back(std::move(wave->trace));
  }

  void add_findings(const std::map<u32, Findings>& by_cluster, std::vector<Finding>& list) const {
    Findings all;
    for (const auto& [cluster, findings] : by_cluster) all.add(findings);
    for (const PendingFinding& pending : all.all()) {
      Finding& finding = list.emplace_back(Finding{pending.kind, pending.message, {}, pending.address});
      if (pending.earlier) finding.instructions.push_back(launch_.site_of(*pending.earlier));
      finding.instructions.push_back(launch_.site_of(pending.later));
    }
  }

  const LaunchState& launch_;
  std::mutex mutex_;
  Run run_;
  std::map<u32, Findings> findings_, warnings_;  // by cluster
  std::map<Effort, Sample, std::greater<>> samples_;
};

class Dispatcher {
 public:
  Dispatcher(LaunchState& launch, Results& results) : launch_(launch), results_(results) {}

  void run() {
    if (launch_.kernel.synchronises) {
      unstarted_.resize(launch_.clusters.size());
      std::iota(unstarted_.begin(), unstarted_.end(), 0);
    } else {
      run_in_parallel();
    }
    while (take_turn()) {
    }
    report_deadlock();
  }

 private:
  struct Parked {
    std::unique_ptr<Cluster> cluster;
    Cluster::Outcome outcome;
  };

  // A kernel can spin on a plain load too. Once one does, the rest are left to take turns.
  void run_in_parallel() {
    const int threads = launch_.request.observer != nullptr ? 1 : launch_.request.threads;
    parallel_for(launch_.clusters.size(), threads, [&](std::size_t number) {
      {
        const std::scoped_lock lock(mutex_);
        if (!parked_.empty()) return unstarted_.push_back(number);
      }
      advance(std::make_unique<Cluster>(launch_, number));
    });
    std::ranges::sort(unstarted_);
  }

  void advance(std::unique_ptr<Cluster> cluster) {
    const Cluster::Outcome outcome = cluster->run();
    if (outcome == Cluster::Outcome::finished) return results_.add(*cluster);
    const std::scoped_lock lock(mutex_);
    parked_.push_back({std::move(cluster), outcome});
  }

  template <typename Predicate>
  bool resume_first(Predicate wanted) {
    const auto found = std::ranges::find_if(parked_, wanted);
    if (found == parked_.end()) return false;
    std::unique_ptr<Cluster> cluster = std::move(found->cluster);
    parked_.erase(found);
    advance(std::move(cluster));
    return true;
  }

  bool start_next() {
    if (unstarted_.empty() || parked_.size() >= launch_.resident_clusters) return false;
    const u32 number = unstarted_.front();
    unstarted_.pop_front();
    advance(std::make_unique<Cluster>(launch_, number));
    return true;
  }

  bool take_turn() {
    return resume_first([&](const Parked& parked) {
             return parked.cluster->changes_seen != launch_.memory_changes;
           }) ||
           start_next() ||
           resume_first([](const Parked& parked) { return parked.outcome == Cluster::Outcome::polling; });
  }

  void report_deadlock() {
    std::string circumstances;
    if (!unstarted_.empty()) {
      circumstances = "; the device is full of waiting workgroups, so the others cannot start";
    } else if (!launch_.request.workgroups.empty()) {
      circumstances = "; only a sample of the workgroups was run";
    }
    for (Parked& parked : parked_) {
      parked.cluster->report_endless_spin(circumstances);
      results_.add(*parked.cluster);
    }
  }

  LaunchState& launch_;
  Results& results_;
  std::mutex mutex_;
  std::deque<u32> unstarted_;
  std::deque<Parked> parked_;
};

}  // namespace

Run emulate(const Program& program, const Launch& launch, Memory& memory) {
  memory.space().forget_launch();
  LaunchState state(program.kernel(launch.kernel), launch, memory.space());
  map_launch(state);
  Results results(state);
  Dispatcher(state, results).run();
  return results.finish();
}

}  // namespace heddle::emulator
