// Estimates the time of the whole grid, and the main loop's steady state, with the model of a compute unit.
#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "emulator/timing/compute_unit.h"
#include "emulator/timing/timing.h"
#include "support/math.h"

namespace heddle::emulator::timing {
namespace {

using Iterations = std::vector<std::optional<Iteration>>;  // by wave

Tally run_whole(const Model& model, const WorkgroupTrace& workgroup, int copies,
                std::vector<Turn>* log = nullptr) {
  ComputeUnit unit(model, workgroup, copies);
  unit.run_to_end(log);
  return unit.tally();
}

// A kind of workgroup, and a compute unit's round of it.
struct KindOfRound {
  const WorkgroupTrace* workgroup;
  Tally tally;
};

// The slowest comes first.
std::vector<KindOfRound> kinds_of_round(const Model& model, const Profile& profile, int resident) {
  std::vector<KindOfRound> kinds;
  for (const WorkgroupTrace& kind : profile.traces)
    kinds.push_back({&kind, run_whole(model, kind, resident)});
  std::ranges::stable_sort(kinds, std::greater{}, [](const KindOfRound& kind) { return kind.tally.cycles; });
  return kinds;
}

// The busiest compute unit takes its `share` of the workgroups in rounds of `resident`. Its first round is
// of the slowest kind, and the others are average.
double later_rounds(const Model& model, std::span<const KindOfRound> kinds, u64 share, int resident) {
  const u64 full_rounds = share / resident - 1;
  const int rest = static_cast<int>(share % resident);
  double cycles = 0;
  double workgroups = 0;
  for (const auto& [workgroup, round] : kinds) {
    const auto weight = static_cast<double>(workgroup->workgroups);
    workgroups += weight;
    cycles += weight * full_rounds * round.cycles;
    if (rest != 0) cycles += weight * run_whole(model, *workgroup, rest).cycles;
  }
  return cycles / std::max(workgroups, 1.0);
}

struct MainLoop {
  const WorkgroupTrace* workgroup = nullptr;
  Iterations iterations;  // empty if no workgroup ran it
};

// In a kernel that has matrix instructions, a loop without any is not the main one.
MainLoop find_main_loop(const Model& model, std::span<const KindOfRound> kinds) {
  const bool multiplies = std::ranges::any_of(model.costs, [](const Cost& cost) { return cost.matrix != 0; });
  const auto is_main = [&](const std::optional<Iteration>& iteration) {
    return iteration && (iteration->matrix_cycles != 0 || !multiplies);
  };
  for (const KindOfRound& kind : kinds) {
    Iterations iterations;
    for (const WaveTrace& wave : kind.workgroup->waves)
      iterations.push_back(main_loop_iteration(model.kernel, model.costs, wave));
    if (std::ranges::any_of(iterations, is_main)) return {kind.workgroup, std::move(iterations)};
  }
  return {kinds.front().workgroup, {}};
}

u64 read_conflicts(const Kernel& kernel, const Profile& profile, const MainLoop& loop) {
  const Iterations& iterations = loop.iterations;
  std::set<u32> reads;
  for (std::size_t wave = 0; wave < iterations.size(); ++wave) {
    if (!iterations[wave]) continue;
    for (std::size_t step = iterations[wave]->begin; step < iterations[wave]->end; ++step) {
      const u32 index = loop.workgroup->waves[wave][step].instruction;
      if (kernel.instructions[index].reads_lds) reads.insert(index);
    }
  }
  u64 cycles = 0;
  for (const u32 index : reads) cycles += profile.lds_conflict_cycles[index];
  return cycles;
}

struct SteadyState {
  Tally tally;
  double iterations = 0;  // how many each wave made during `tally`, on average
  Timeline timeline;
};

// Repeats one iteration of each wave, so that the result does not depend on how many the launch made.
std::optional<SteadyState> settle(const Model& model, const WorkgroupTrace& workgroup, int resident,
                                  const Iterations& iterations, bool with_timeline) {
  const auto leading = std::ranges::max_element(
      iterations, {},
      [](const std::optional<Iteration>& iteration) { return iteration ? iteration->matrix_cycles + 1 : 0; });
  if (leading == iterations.end() || !*leading) return std::nullopt;
  const int wave = static_cast<int>(leading - iterations.begin());
  // This fills every queue. A multiple of 12 spans whole periods of a pattern of 2, 3 or 4 iterations.
  const auto length = static_cast<int>((*leading)->end - (*leading)->begin);
  const int count = round_up(ceil_div(2000, length), 12);

  ComputeUnit unit(model, workgroup, resident, iterations);
  if (!unit.run_iterations(wave, count)) return std::nullopt;
  const Tally before = unit.tally();
  if (with_timeline) unit.start_recording();
  if (!unit.run_iterations(wave, 2 * count)) return std::nullopt;

  SteadyState state{unit.tally() - before};
  std::size_t steps = 0;
  for (const std::optional<Iteration>& iteration : iterations)
    steps += iteration ? resident * (iteration->end - iteration->begin) : 0;
  state.iterations = static_cast<double>(state.tally.steps) / steps;
  if (with_timeline) state.timeline = unit.timeline(wave);
  return state;
}

std::vector<Stall> list_stalls(const Tally& whole, const std::optional<SteadyState>& loop) {
  std::vector<Stall> stalls;
  for (int cause = 0; cause < kCauses; ++cause) {
    Stall stall{std::string(name_of(static_cast<Cause>(cause)))};
    stall.cycles = std::llround(whole.idle[cause]);
    if (loop) stall.main_loop_cycles = std::llround(loop->tally.idle[cause] / loop->iterations);
    if (stall.cycles != 0 || stall.main_loop_cycles != 0) stalls.push_back(std::move(stall));
  }
  std::ranges::stable_sort(stalls, std::greater{}, &Stall::cycles);
  return stalls;
}

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr std::array<std::string_view, kCauses> kNames = {
      "none",     "matrix_unit",  "issue",       "dependency",   "nop",           "branch", "lds_queue",
      "lds_data", "memory_queue", "memory_load", "memory_store", "scalar_memory", "barrier"};
  return kNames.at(static_cast<std::size_t>(cause));
}

void estimate(const Kernel& kernel, const Launch& launch, const Profile& profile, Run& run) {
  const Machine machine = machine_of(*kernel.gpu, launch.timing);
  if (profile.traces.empty()) return;
  const Model model{kernel, machine, costs_of(kernel, launch.stepping, machine)};

  const double grid = static_cast<double>(launch.grid[0]) * launch.grid[1] * launch.grid[2];
  const int units =
      launch.timing.compute_units != 0 ? launch.timing.compute_units : kernel.gpu->compute_units;
  const auto share = static_cast<u64>(std::clamp(std::ceil(grid / units), 1.0, 1e15));
  const int resident = static_cast<int>(std::min<u64>(share, std::max(1, profile.workgroups_per_unit)));
  const std::vector<KindOfRound> kinds = kinds_of_round(model, profile, resident);
  const auto& [slowest, whole] = kinds.front();
  if (launch.timing.timeline) run_whole(model, *slowest, resident, &run.first_round.turns);
  run.first_round.cycles = whole.cycles;
  run.cycles = whole.cycles + std::llround(later_rounds(model, kinds, share, resident));

  const MainLoop found = find_main_loop(model, kinds);
  run.main_loop_read_conflict_cycles = read_conflicts(kernel, profile, found);
  std::optional<SteadyState> loop =
      settle(model, *found.workgroup, resident, found.iterations, launch.timing.timeline);
  run.main_loop_matrix_busy =
      loop && loop->tally.cycles != 0 ? loop->tally.matrix_cycles / loop->tally.cycles : 0;
  run.main_loop_cycles = loop ? loop->tally.cycles / loop->iterations : 0;
  run.stalls = list_stalls(whole, loop);
  run.timeline = loop ? std::move(loop->timeline) : Timeline{};
}

}  // namespace heddle::emulator::timing
