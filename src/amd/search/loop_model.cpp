#include "amd/search/loop_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <numeric>

#include "support/math.h"

namespace heddle::amd::custom {
namespace {

namespace timing = emulator::timing;

// Whether the instruction is a barrier, or was added by a machine pass.
bool is_between_items(const emulator::Instruction& instruction, const timing::Cost& cost) {
  return cost.workgroup_barrier || instruction.unit == emulator::Unit::wait ||
         instruction.unit == emulator::Unit::nop || instruction.mnemonic == "v_nop" ||
         instruction.mnemonic == "s_set_vgpr_msb";
}

}  // namespace

LoopModel::LoopModel(const Loop& loop, const KernelCode& code, const emulator::Run& run, int residents)
    : loop_(loop),
      program_(emulator::Program::from_code_object(code.code_object)),
      resident_(residents),
      copies_(loop.copies.size(), std::vector<Part>(loop.item_count() + 1)),
      kernel_{.gpu = program_.kernel().gpu},
      model_{kernel_, timing::machine_of(*kernel_.gpu, {})},
      workgroup_{run.profile.traces.at(0).waves},
      wait_(control(emulator::Unit::wait, "s_waitcnt")),
      idle_(control(emulator::Unit::nop, "s_nop")),
      entry_(idle_),
      barriers_{control(emulator::Unit::barrier, "s_barrier"),
                control(emulator::Unit::barrier_signal, "s_barrier_signal"),
                control(emulator::Unit::barrier_wait, "s_barrier_wait")} {
  const emulator::Kernel& whole = program_.kernel();
  const std::vector<timing::Cost> costs =
      timing::costs_of(whole, emulator::Launch().stepping, model_.machine);
  for (const timing::Cost& cost : costs) {
    if (cost.runs_ahead >= 0) entry_.cost.runs_ahead = cost.runs_ahead;
  }
  std::vector<Part*> parts;  // in the generated order
  for (const Iteration& iteration : loop.copies) {
    for (const int item : iteration.items()) parts.push_back(&copies_[iteration.copy][item]);
    parts.push_back(&copies_[iteration.copy].back());
  }
  for (const emulator::WaveTrace& wave : workgroup_.waves) {
    const timing::Iteration iteration = main_loop_iteration(whole, costs, wave).value_or(timing::Iteration{});
    std::vector<emulator::Step> steps(wave.begin() + iteration.begin, wave.begin() + iteration.end);
    std::erase_if(steps, [&](const emulator::Step& step) {
      return is_between_items(whole.instructions[step.instruction], costs[step.instruction]);
    });
    if (steps.size() != parts.size()) {
      reject_unsupported(
          "UseCustomMainLoopSchedule: the search needs the main loop to be the one that takes the most time");
    }
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i]->instruction = whole.instructions[steps[i].instruction];
      parts[i]->cost = costs[steps[i].instruction];
      parts[i]->amounts.push_back(steps[i].amount);
    }
  }
}

LoopModel::Part LoopModel::control(emulator::Unit unit, std::string_view mnemonic) const {
  emulator::Kernel one{.gpu = kernel_.gpu, .instructions = {{.mnemonic = mnemonic, .unit = unit}}};
  if (unit != emulator::Unit::nop)
    one.instructions[0].operands[0].value = ~std::uint64_t{0};  // the workgroup's barrier
  return {one.instructions[0], timing::costs_of(one, emulator::Launch().stepping, model_.machine)[0],
          std::vector<std::uint32_t>(workgroup_.waves.size())};
}

void LoopModel::append(const Part& part, int path, int paths) {
  const auto index = static_cast<std::uint32_t>(kernel_.instructions.size());
  kernel_.instructions.emplace_back(part.instruction).index = index;
  model_.costs.push_back(part.cost);
  for (std::size_t wave = path; wave < workgroup_.waves.size(); wave += paths)
    workgroup_.waves[wave].push_back({index, part.amounts[wave]});
}

void LoopModel::append_sync(const Sync& sync, int path, int paths) {
  if (sync.op != SyncOp::wait) return append(barriers_.at(static_cast<int>(sync.op) - 1), path, paths);
  bool needs_instruction = true;
  for (const auto& [counter, count] : {std::pair(emulator::Counter::load, sync.loads),
                                       {emulator::Counter::lds, sync.lds},
                                       {emulator::Counter::tensor, sync.tensors}}) {
    if (!count) continue;
    if (needs_instruction) append(wait_, path, paths);
    needs_instruction = loop_.program.target->counters.split;
    kernel_.instructions.back().wait_for[static_cast<int>(counter)] = static_cast<std::uint8_t>(*count);
  }
}

void LoopModel::load(const std::vector<Order>& paths) {
  kernel_.instructions.clear();
  model_.costs.clear();
  for (emulator::WaveTrace& wave : workgroup_.waves) wave.clear();
  const int count = static_cast<int>(paths.size());
  for (int path = 0; path < count; ++path) {
    append(entry_, path, count);
    for (int copy = 0; copy < std::ssize(copies_); ++copy) {
      bool wrote_m0 = false;
      for (const Step& step : paths[path]) {
        if (step.item < 0) {
          if (step.sync.copy.value_or(copy) == copy) append_sync(step.sync, path, count);
        } else {
          if (wrote_m0 && loop_.instruction(step.item).op->has(kToLds))
            append(idle_, path, count);  // as the hazard pass will
          append(copies_[copy][step.item], path, count);
        }
        wrote_m0 = step.item >= 0 && !loop_.is_mfma(step.item) && loop_.instruction(step.item).writes(kM0);
      }
      append(copies_[copy].back(), path, count);
    }
  }
}

double LoopModel::cycles(const timing::Options& options, int iterations) {
  model_.machine = timing::machine_of(*kernel_.gpu, options);
  std::vector<std::optional<timing::Iteration>> endless;
  std::size_t round_steps = 0;
  for (const emulator::WaveTrace& wave : workgroup_.waves) {
    endless.emplace_back(timing::Iteration{1, wave.size()});
    round_steps += resident_ * (wave.size() - 1);
  }
  const int rounds = ceil_div(iterations, static_cast<int>(copies_.size()));
  timing::ComputeUnit unit(model_, workgroup_, resident_, endless);
  unit.run_iterations(0, rounds);
  const timing::Tally settled = unit.tally();
  unit.run_iterations(0, 2 * rounds);
  const timing::Tally measured = unit.tally() - settled;
  steps_ += settled.steps + measured.steps;
  // With one workgroup every wave has made as many iterations. Others may have got ahead or fallen behind.
  const double made = resident_ == 1 ? rounds : static_cast<double>(measured.steps) / round_steps;
  return measured.cycles / (made * copies_.size());
}

// The cycles are part of it so that a change to the model starts a new search.
std::string LoopModel::identity(const Order& generated) {
  load({generated});
  std::string text = fmt::format("{} {} {}\n{}", loop_.gpu, resident_, cycles({}, 1),
                                 write_table(table_of(loop_, {generated}), nullptr));
  const auto out = std::back_inserter(text);
  for (const std::vector<Part>& parts : copies_) {
    for (const Part& part : parts) {
      fmt::format_to(out, "\n{} {}", part.instruction.mnemonic, fmt::join(part.amounts, " "));
      if (model_.machine.valu_latency == 0) continue;  // only that latency goes by the registers themselves
      for (const auto& used : {part.instruction.reads, part.instruction.writes}) {
        for (const emulator::Registers& each : used) fmt::format_to(out, " {}+{}", each.first, each.count);
      }
    }
  }
  for (const DependenceGraph& graph : loop_.steady) {
    for (const Operation& operation : graph.operations) {
      fmt::format_to(out, "\n{}:", fmt::join(operation.writes, " "));
      for (const Dependence& read : operation.reads) fmt::format_to(out, " {}/{}", read.writer, read.cell);
    }
    for (const LdsConflict& conflict : graph.conflicts)
      fmt::format_to(out, " {}<{}", conflict.earlier, conflict.later);
  }
  return text;
}

IssueCosts LoopModel::issue_costs() const {
  const timing::Cost& mfma = copies_.front().front().cost;
  const timing::Machine& machine = model_.machine;
  IssueCosts costs{.wait = machine.slot,
                   .barrier = machine.slot + (loop_.has_split_barrier ? 0 : machine.barrier),
                   .branch = machine.taken_branch,
                   .gap = static_cast<int>(mfma.matrix) - static_cast<int>(mfma.issue)};
  for (const Part& part : copies_.front()) costs.items.push_back(static_cast<int>(part.cost.issue));
  return costs;
}

double LoopModel::matrix_cycles() const {
  const int waves_per_simd = ceil_div(resident_ * static_cast<int>(workgroup_.waves.size()), timing::kSimds);
  const auto add = [](double sum, const Part& part) { return sum + part.cost.matrix; };
  return waves_per_simd * std::accumulate(copies_.front().begin(), copies_.front().end(), 0.0, add);
}

}  // namespace heddle::amd::custom
