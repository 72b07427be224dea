#include "emulator/timing/compute_unit.h"

#include <algorithm>
#include <limits>

#include "emulator/rules/waits.h"
#include "support/guest.h"

namespace heddle::emulator::timing {
namespace {

// A turn is a cycle, then a priority, then an age, so that the least goes first.
constexpr int kAgeBits = 12;
constexpr int kRankBits = kAgeBits + 2;
constexpr u64 kNever = std::numeric_limits<u64>::max();
constexpr int kStepsBetweenCheckpoints = 4096;

Cause cause_of_wait(const Kernel& kernel, Counter counter, Due due) {
  if (counter == Counter::lds) return Cause::lds_data;
  if (counter == Counter::scalar) return Cause::scalar_memory;
  return due.instruction >= 0 && kernel.instructions[due.instruction].loads ? Cause::memory_load
                                                                            : Cause::memory_store;
}

}  // namespace

Tally Tally::operator-(const Tally& earlier) const {
  Tally difference{cycles - earlier.cycles, steps - earlier.steps, matrix_cycles - earlier.matrix_cycles};
  for (int cause = 0; cause < kCauses; ++cause) difference.idle[cause] = idle[cause] - earlier.idle[cause];
  return difference;
}

ComputeUnit::ComputeUnit(const Model& model, const WorkgroupTrace& workgroup, int copies,
                         std::span<const std::optional<Iteration>> endless)
    : model_(model),
      machine_(model.machine),
      waves_per_workgroup_(std::ssize(workgroup.waves)),
      waves_(workgroup.waves.size() * copies),
      turns_(waves_.size(), kNever),
      barriers_(copies),
      lds_(machine_),
      memory_(machine_) {
  for (int index = 0; index < std::ssize(waves_); ++index) {
    Wave& wave = waves_[index];
    wave.trace = &workgroup.waves[index % waves_per_workgroup_];
    if (!endless.empty()) wave.endless = endless[index % waves_per_workgroup_];
    wave.workgroup = index / waves_per_workgroup_;
    wave.simd = index % kSimds;
    if (model.kernel.resources.cu_mode) {  // workgroups take the two pairs of SIMDs in turn
      const int in_pair = wave.workgroup / 2 * waves_per_workgroup_ + index % waves_per_workgroup_;
      wave.simd = wave.workgroup % 2 * 2 + in_pair % 2;
    }
    wave.runs_ahead = machine_.runs_ahead;
    wave.ended = wave.trace->empty();
    if (!wave.ended) sleep(index, 0);
  }
}

void ComputeUnit::run_to_end(std::vector<Turn>* log) {
  log_ = log;
  while (take_turn()) {
  }
  now_ = std::max(now_, last_finish_);
}

bool ComputeUnit::run_iterations(int wave, int iterations) {
  // The steps are bounded, because other waves might loop for ever while this one waits for them.
  i64 fair_share = 0;
  for (const Wave& each : waves_) {
    fair_share += each.endless ? each.endless->begin + iterations * (each.endless->end - each.endless->begin)
                               : each.trace->size();
  }
  while (waves_[wave].iterations < iterations) {
    if (steps_ > 16 * fair_share || !take_turn()) return false;
  }
  return true;
}

void ComputeUnit::start_recording() {
  // Waves that run in step record the same iteration, even if only some of them have begun it.
  for (int index = 0; index < waves_per_workgroup_; ++index) {
    Wave& wave = waves_[index];
    if (!wave.endless) continue;
    const bool nearly_through = 2 * wave.step >= wave.endless->begin + wave.endless->end;
    wave.recorded_iteration = wave.iterations + (nearly_through ? 2 : 1);
  }
}

Tally ComputeUnit::tally() const {
  Tally tally{now_, steps_};
  const int simds = std::min<int>(kSimds, std::ssize(waves_));
  for (const Simd& simd : simds_) tally.matrix_cycles += static_cast<double>(busy_cycles(simd)) / simds;
  std::array<Cycle, kCauses> idle = idle_;
  for (const Wave& wave : waves_) {
    if (!wave.ended)
      idle[static_cast<int>(wave.cause)] += now_ - busy_cycles(simds_[wave.simd]) - wave.idle_before;
  }
  for (int cause = 0; cause < kCauses; ++cause)
    tally.idle[cause] = static_cast<double>(idle[cause]) / std::ssize(waves_);
  return tally;
}

Timeline ComputeUnit::timeline(int leading_wave) const {
  const std::vector<Event>& leading = waves_[leading_wave].events;
  const Cycle start = leading.front().issue - leading.front().stall;
  Timeline timeline{leading.back().issue + model_.costs[leading.back().instruction].issue - start};
  for (int index = 0; index < waves_per_workgroup_; ++index) {
    timeline.waves.push_back({waves_[index].simd, waves_[index].events});
    for (Event& event : timeline.waves.back().events) event.issue -= start;
  }
  return timeline;
}

Cycle ComputeUnit::busy_cycles(const Simd& simd) const {
  return simd.matrix_cycles - std::max<Cycle>(0, simd.matrix_free.cycle - now_);
}

void ComputeUnit::sleep(int index, Cycle until) {
  turns_[index] = static_cast<u64>(until) << kRankBits | (3 - waves_[index].priority) << kAgeBits | index;
}

// Of several stalls before one instruction, the timeline names the longest.
void ComputeUnit::hold(int index, Cycle from, const Obstacle& obstacle) {
  Wave& wave = waves_[index];
  const Cycle length = obstacle.until.cycle - from;
  wave.cause = obstacle.cause;
  wave.next.stall += length;
  if (length > wave.longest_stall) {
    wave.longest_stall = length;
    wave.next.cause = obstacle.cause;
    wave.next.waited_for = obstacle.until.instruction;
  }
  sleep(index, obstacle.until.cycle);
}

// The wave whose turn is next issues its instruction, or learns until when it cannot.
bool ComputeUnit::take_turn() {
  u64 turn = kNever;
  for (const u64 each : turns_) turn = std::min(turn, each);
  if (turn == kNever) return false;
  now_ = static_cast<Cycle>(turn >> kRankBits);
  const int index = static_cast<int>(turn & ((1U << kAgeBits) - 1));
  Wave& wave = waves_[index];

  const Cycle idle = now_ - busy_cycles(simds_[wave.simd]);
  idle_[static_cast<int>(wave.cause)] += idle - wave.idle_before;
  const u32 at = (*wave.trace)[wave.step].instruction;
  if (log_ != nullptr)
    log_->push_back({now_, at, static_cast<u32>(idle - wave.idle_before), index, wave.cause});
  wave.idle_before = idle;

  const Instruction& instruction = model_.kernel.instructions[at];
  const Cost& cost = model_.costs[at];
  if (cost.workgroup_barrier && !passes_barrier(index, instruction)) return true;
  const Obstacle obstacle = obstacle_to(wave, instruction, cost);
  if (obstacle.until.cycle > now_) {
    hold(index, now_, obstacle);
  } else {
    issue(index, instruction, cost);
  }
  return true;
}

Cycle ComputeUnit::next_valu_slot(const Simd& simd) const {
  for (Cycle cycle = now_; cycle < simd.matrix_free.cycle;) {
    const Cycle slot = (cycle - simd.matrix_start) / machine_.slot;
    if ((simd.valu_slots >> slot) & 1) return cycle;
    cycle = simd.matrix_start + (slot + 1) * machine_.slot;
  }
  return simd.matrix_free.cycle;
}

ComputeUnit::Obstacle ComputeUnit::obstacle_to(const Wave& wave, const Instruction& instruction,
                                               const Cost& cost) const {
  const Simd& simd = simds_[wave.simd];
  Obstacle obstacle{{now_}};
  const auto wait = [&](int counter, unsigned outstanding) {
    const Due due = wave.counters[counter].drained_to(outstanding);
    if (due.cycle > now_)
      obstacle.raise(due, cause_of_wait(model_.kernel, static_cast<Counter>(counter), due));
  };
  if (instruction.unit == Unit::wait) {
    for (int counter = 0; counter < kCounters; ++counter) wait(counter, instruction.wait_for[counter]);
  }
  if (cost.port == Port::none) return obstacle;

  if (cost.counter != Counter::none) wait(static_cast<int>(cost.counter), rules::kCounterLimit - 1);
  if (instruction.unit == Unit::lds) obstacle.raise(lds_.has_room(wave.simd), Cause::lds_queue);
  if (instruction.unit == Unit::vector_memory) obstacle.raise(memory_.has_room(), Cause::memory_queue);
  if (cost.needs_idle_matrix) {
    obstacle.raise(simd.matrix_free, Cause::matrix_unit);
  } else if (cost.port == Port::vector) {
    obstacle.raise({next_valu_slot(simd), simd.matrix_free.instruction}, Cause::matrix_unit);
  }
  obstacle.raise(simd.port_free[static_cast<int>(cost.port)], Cause::issue);
  if (machine_.valu_latency == 0) return obstacle;
  for (const Result& result : wave.results) {
    if (result.ready.cycle <= now_ || (result.of_matrix && cost.matrix != 0)) continue;
    if (instruction.reads.overlaps(result.registers)) obstacle.raise(result.ready, Cause::dependency);
  }
  return obstacle;
}

bool ComputeUnit::passes_barrier(int index, const Instruction& instruction) {
  Wave& wave = waves_[index];
  if (instruction.unit != Unit::barrier_wait && !wave.signalled_this_step) {
    wave.signalled_this_step = true;
    ++wave.barriers_signalled;
    open_barrier(wave.workgroup);
  }
  if (instruction.unit == Unit::barrier_signal) return true;
  const Barrier& barrier = barriers_[wave.workgroup];
  if (barrier.completed < wave.barriers_signalled) {
    wave.cause = Cause::barrier;
    wave.parked = true;
    wave.next.issue = now_;
    turns_[index] = kNever;
    return false;
  }
  if (barrier.opens <= now_) return true;
  hold(index, now_, {{barrier.opens}, Cause::barrier});
  return false;
}

// Completes the workgroup's barrier if every wave that has not ended has signalled it.
void ComputeUnit::open_barrier(int workgroup) {
  Barrier& barrier = barriers_[workgroup];
  const int first = workgroup * waves_per_workgroup_;
  const std::span members(&waves_[first], waves_per_workgroup_);
  const auto arrived = [&](const Wave& wave) {
    return wave.ended || wave.barriers_signalled > barrier.completed;
  };
  if (!std::ranges::all_of(members, arrived)) return;
  barrier = {barrier.completed + 1, now_ + machine_.barrier};
  for (int index = first; index < first + waves_per_workgroup_; ++index) {
    if (!waves_[index].parked) continue;
    waves_[index].parked = false;
    hold(index, waves_[index].next.issue, {{barrier.opens}, Cause::barrier});
  }
}

void ComputeUnit::issue(int index, const Instruction& instruction, const Cost& cost) {
  Wave& wave = waves_[index];
  const auto at = static_cast<i32>(instruction.index);
  if (cost.port != Port::none)
    simds_[wave.simd].port_free[static_cast<int>(cost.port)] = {now_ + cost.port_hold, at};
  Cycle finish = start_work(wave, instruction, cost);
  if (cost.counter != Counter::none) {
    Fifo& counter = wave.counters[static_cast<int>(cost.counter)];
    finish = std::max(finish, counter.drained_to(0).cycle);
    counter.push({finish, at});
  }
  last_finish_ = std::max(last_finish_, finish);
  if (cost.port == Port::vector && machine_.valu_latency != 0 &&
      instruction.writes.begin() != instruction.writes.end()) {
    const Cycle ready = finish + machine_.valu_latency - machine_.slot;
    wave.results[wave.result_count++ % wave.results.size()] = {
        *instruction.writes.begin(), {ready, at}, cost.matrix != 0};
  }
  if (cost.priority >= 0) wave.priority = static_cast<unsigned char>(cost.priority);
  if (cost.runs_ahead >= 0) wave.runs_ahead = cost.runs_ahead != 0;
  if (wave.iterations == wave.recorded_iteration) {
    wave.events.push_back({instruction.index, instruction.unit, now_, static_cast<u32>(finish - now_),
                           wave.next.stall, wave.next.cause, wave.next.waited_for});
  }
  if (++steps_ % kStepsBetweenCheckpoints == 0) checkpoint();
  advance(index, instruction, cost);
}

// Hands the instruction to its unit, and returns when that will be done with it.
Cycle ComputeUnit::start_work(Wave& wave, const Instruction& instruction, const Cost& cost) {
  const Due issued{now_, static_cast<i32>(instruction.index)};
  const u32 amount = (*wave.trace)[wave.step].amount;
  switch (instruction.unit) {
    case Unit::matrix: {
      Simd& simd = simds_[wave.simd];
      simd.matrix_start = now_;
      simd.matrix_free = {now_ + cost.matrix, issued.instruction};
      simd.valu_slots = cost.valu_slots;
      simd.matrix_cycles += cost.matrix;
      return simd.matrix_free.cycle;
    }
    case Unit::lds: {
      const bool uses_banks = instruction.reads_lds || instruction.writes_lds;
      return lds_.access(issued, wave.simd, uses_banks ? amount : cost.transfer, cost.transfer,
                         instruction.writes_lds);
    }
    case Unit::vector_memory: {
      const Cycle finish = memory_.access(issued, amount, cost.transfer, instruction.loads);
      if (instruction.writes_lds) lds_.receive(finish, instruction.lane_bytes * model_.kernel.gpu->wave_size);
      return finish;
    }
    case Unit::tensor: return memory_.move_tensor(now_, wave.simd, amount);
    case Unit::scalar_memory: return now_ + machine_.scalar_latency;
    default: return now_ + std::max(cost.issue, cost.port == Port::none ? 0 : cost.port_hold);
  }
}

// Moves the wave on to its next step, and sets the time of its next turn.
void ComputeUnit::advance(int index, const Instruction& instruction, const Cost& cost) {
  Wave& wave = waves_[index];
  wave.next = {};
  wave.longest_stall = 0;
  wave.signalled_this_step = false;
  wave.cause = instruction.unit == Unit::nop ? Cause::nop : Cause::issue;
  ++wave.step;
  if (wave.endless && wave.step == wave.endless->end) {
    wave.step = wave.endless->begin;
    ++wave.iterations;
  }
  if (wave.step == wave.trace->size()) {
    wave.ended = true;
    turns_[index] = kNever;
    open_barrier(wave.workgroup);
    return;
  }
  const Cycle ready = now_ + cost.issue;
  const auto at = static_cast<i32>(instruction.index);
  if ((*wave.trace)[wave.step].instruction != instruction.index + 1) {
    hold(index, ready, {{now_ + machine_.taken_branch, at}, Cause::branch});
  } else if (cost.matrix != 0 && !wave.runs_ahead) {
    hold(index, ready, {{now_ + cost.matrix, at}, Cause::matrix_unit});
  } else {
    sleep(index, ready);
  }
}

}  // namespace heddle::emulator::timing
