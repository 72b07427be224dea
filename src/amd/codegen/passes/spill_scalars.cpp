// Where the scalar registers do not suffice, values that the main loop does not use move to the lanes of a
// vector register. Each is written there behind every instruction that sets it, and read back ahead of every
// one that uses it. The two instructions ignore EXEC and leave SCC alone, so they can stand anywhere.
#include <algorithm>
#include <map>

#include "amd/codegen/ir/builder.h"
#include "amd/codegen/passes/lives.h"
#include "amd/codegen/passes/passes.h"

namespace heddle::amd {
namespace {

// Spilling a register with a shorter life would free next to nothing.
constexpr int kShortestSpilledLife = 64;
// A load's result can be spilled only once it has arrived, which is worth about so many instructions.
constexpr int kSpilledLoadCost = 16;

// Loads and the stores that are held back behind them. It keeps their registers' lives short.
constexpr int kLongestRunOfLoads = 20;

// By virtual register, the instructions that spilling it would add; 0 if it must stay.
std::vector<int> spill_costs(const Program& program, const std::vector<Life>& life) {
  std::vector<int> costs(program.registers.size());
  std::vector<bool> in_main_loop(costs.size());
  bool inside = false;
  for (const Instruction& instruction : program.code) {
    if (instruction.starts) inside = instruction.starts == Region::main_loop;
    for (const Operand& operand : instruction.operands()) {
      if (!operand.reg.is_virtual()) continue;
      costs[operand.reg.id] += operand.reg.count;
      if (inside) in_main_loop[operand.reg.id] = true;
    }
    if (instruction.in(Unit::scalar_load)) costs[instruction.operand[0].reg.id] += kSpilledLoadCost;
  }
  for (std::size_t id = 0; id < costs.size(); ++id) {
    const VirtualRegister& reg = program.registers[id];
    if (costs[id] > 0 && (reg.file != File::scalar || reg.fixed >= 0 || in_main_loop[id] ||
                          life[id].last - life[id].first < kShortestSpilledLife))
      costs[id] = 0;
  }
  return costs;
}

// Chooses registers to spill until the peak of live scalar registers has fallen by `excess`, or none is left
// to choose. Long live ranges with few mentions go first. Only the first `own` registers are chosen from: the
// others were made by spilling, and spilling one of those would make another like it.
std::vector<int> choose_spills(const Program& program, int own, int excess) {
  const std::vector<Life> life = lives(program);
  std::vector<int> costs = spill_costs(program, life);
  std::vector<int> live(std::ranges::max(life, {}, &Life::last).last + 1);
  const auto count = [&](int id, int sign) {
    for (int time = life[id].first; time <= life[id].last; ++time)
      live[time] += sign * program.registers[id].count;
  };
  for (int id = 0; id < std::ssize(life); ++id) {
    if (program.registers[id].file == File::scalar) count(id, 1);
  }
  std::vector<int> chosen;
  for (const int goal = std::ranges::max(live) - excess; std::ranges::max(live) > goal;) {
    const auto peak = std::ranges::max_element(live) - live.begin();
    std::pair<double, int> best = {0, -1};
    for (int id = 0; id < own; ++id) {
      if (costs[id] == 0 || life[id].first > peak || life[id].last < peak) continue;
      const double freed = 1.0 * (life[id].last - life[id].first) * program.registers[id].count;
      best = std::max(best, {freed / costs[id], id});
    }
    if (best.second < 0) break;
    chosen.push_back(best.second);
    costs[best.second] = 0;
    count(best.second, -1);
  }
  return chosen;
}

class Spiller {
 public:
  explicit Spiller(Program& program) : program_(program) {}

  void spill(const std::vector<int>& chosen) {
    for (const int id : chosen) give_lanes(id);
    Code code;
    Code stores;
    int loads = 0;  // since the first of `stores`
    for (Instruction& original : program_.code) {
      // A store waits for its load, so those of neighbouring loads stand together and share the latency.
      const auto is_spilled = [&](const Operand& source) { return first_lane_.contains(source.reg.id); };
      const bool joins =
          original.in(Unit::scalar_load) && std::ranges::none_of(original.sources(), is_spilled);
      if (!joins || ++loads + std::ssize(stores) > kLongestRunOfLoads) {
        code.insert(code.end(), stores.begin(), stores.end());
        stores.clear();
      }
      if (stores.empty()) loads = 0;
      for (int n = 0; n < original.operand_count; ++n) {
        Reg& reg = original.operand[n].reg;
        if (!first_lane_.contains(reg.id)) continue;
        const int first = first_lane_.at(reg.id) + reg.first;
        const bool is_result = n < original.op->results;
        reg = add_register(File::scalar, reg.count, {});
        for (int i = 0; i < reg.count; ++i) {
          const Reg home = homes_[(first + i) / program_.target->lanes];
          const int lane = (first + i) % program_.target->lanes;
          if (is_result) stores.push_back(instruction(isa::v_writelane_b32, {home, reg[i], lane}));
          if (!is_result || original.op->has(kReadsResult))
            code.push_back(instruction(isa::v_readlane_b32, {reg[i], home, lane}));
        }
      }
      code.push_back(std::move(original));
    }
    code.insert(code.end(), stores.begin(), stores.end());
    program_.code = std::move(code);
  }

 private:
  Reg add_register(File file, int count, std::string name) {
    return Builder(program_).allocate(file, count, std::move(name));
  }

  void give_lanes(int id) {
    first_lane_[id] = lanes_used_;
    lanes_used_ += program_.registers[id].count;
    while (std::ssize(homes_) * program_.target->lanes < lanes_used_)
      homes_.push_back(add_register(File::vector, 1, "spilled scalars"));
  }

  Program& program_;
  std::vector<Reg> homes_;
  std::map<int, int> first_lane_;  // by virtual register, counted through all of `homes_`
  int lanes_used_ = 0;
};

}  // namespace

Allocation allocate_or_spill(Program& program, int vector_budget) {
  const int own = static_cast<int>(program.registers.size());
  for (Spiller spiller(program);;) {
    try {
      return allocate_registers(program, vector_budget);
    } catch (const OutOfScalars& shortage) {
      const std::vector<int> chosen = choose_spills(program, own, shortage.excess);
      if (chosen.empty()) throw;
      spiller.spill(chosen);
    }
  }
}

}  // namespace heddle::amd
