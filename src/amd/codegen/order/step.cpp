#include "amd/codegen/order/step.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <unordered_map>
#include <utility>

#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kMatrixChain = -2;
constexpr int kBarrierSlots = 3;

bool is_matrix(const Step& step) { return step.chain == kMatrixChain; }

std::size_t instruction_count(const std::vector<Step>& steps) {
  std::size_t count = 0;
  for (const Step& step : steps) count += step.code.size();
  return count;
}

int issue_slots(const Step& step) {
  int slots = 0;
  for (const Instruction& instruction : step.code) {
    if (instruction.in(Unit::lds_write)) slots += instruction.operand[1].reg.count;
    slots += instruction.in(Unit::barrier) ? kBarrierSlots : instruction.in(Unit::marker) ? 0 : 1;
  }
  return slots;
}

// Adds to each step's `after` the steps it follows in its chain or shares a register with. SCC needs none,
// as it never lives from one step to the next.
void add_dependencies(std::vector<Step>& steps) {
  struct Uses {
    int writer = -1;
    std::vector<int> readers;
  };
  std::unordered_map<int, Uses> registers;
  std::unordered_map<int, int> chain_ends;
  for (int index = 0; index < std::ssize(steps); ++index) {
    Step& step = steps[index];
    const auto touch = [&](const Reg& reg, bool writes) {
      for (int i = 0; (reg.is_virtual() || reg == kM0) && i < reg.count; ++i) {
        Uses& uses = registers[reg.id * 1024 + reg.first + i];
        if (step.after.empty() || step.after.back() != uses.writer) step.after.push_back(uses.writer);
        if (writes) step.after.insert(step.after.end(), uses.readers.begin(), uses.readers.end());
        if (writes) uses.writer = index;
        writes ? uses.readers.clear() : uses.readers.push_back(index);
      }
    };
    for (const Instruction& instruction : step.code) {
      for (int i = 0; i < instruction.operand_count; ++i) {
        // Only matrix instructions touch the accumulators, and they keep their order.
        if (!is_matrix(step) || (i != 0 && i != instruction.addend()))
          touch(instruction.operand[i].reg, i < instruction.op->results);
      }
      if (instruction.op->has(kToLds)) touch(kM0, false);
    }
    if (step.chain != -1) {
      const auto [end, is_first] = chain_ends.try_emplace(step.chain, index);
      step.after.push_back(std::exchange(end->second, index));
    }
    std::erase_if(step.after, [&](int other) { return other < 0 || other == index; });
    std::ranges::sort(step.after);
    step.after.erase(std::unique(step.after.begin(), step.after.end()), step.after.end());
  }
}

class Interleaver {
 public:
  Interleaver(std::vector<Step>& steps, int matrix_count)
      : steps_(steps), waiting_for_(steps.size()), followers_(steps.size()), placed_(steps.size()) {
    add_dependencies(steps_);
    // A step's target can be no later than that of any step that must follow it.
    for (int index = static_cast<int>(steps_.size()) - 1; index >= 0; --index) {
      Step& step = steps_[index];
      if (is_matrix(step)) matrix_.push_back(index);
      step.target_gap = std::min<double>(step.target_gap, matrix_count - 2);
      waiting_for_[index] = static_cast<int>(step.after.size());
      for (const int earlier : step.after) {
        followers_[earlier].push_back(index);
        if (!is_matrix(steps_[earlier]))
          steps_[earlier].target_gap = std::min(steps_[earlier].target_gap, step.target_gap);
      }
      if (step.after.empty() && !is_matrix(step)) ready_.emplace(step.target_gap, index);
    }
    std::ranges::reverse(matrix_);
    code_.reserve(instruction_count(steps_));
  }

  Code run(int slots) {
    for (int gap = -1; gap + 1 < std::ssize(matrix_); ++gap) {
      // The last gap takes all that is left, so that whatever comes next starts under a matrix instruction.
      const bool last = gap + 2 == std::ssize(matrix_);
      for (int used = 0;
           !ready_.empty() && (last || (used < slots && std::floor(ready_.begin()->first) <= gap));) {
        const int index = ready_.begin()->second;
        // The vector unit gets no operands in the slot behind a matrix instruction.
        const int needed =
            issue_slots(steps_[index]) + (used == 0 && steps_[index].code.front().in(Unit::valu) ? 1 : 0);
        // A load right behind the write of its m0 would need an idle cycle.
        const bool too_soon =
            used > 0 && steps_[index].code.front().op->has(kToLds) && code_.back().writes(kM0);
        if (!last && used > 0 && (needed > slots - used || (too_soon && slots != INT_MAX))) break;
        used += needed;
        place(index);
      }
      place(matrix_[gap + 1]);
    }
    for (int index = 0; index < std::ssize(steps_); ++index) place(index);
    delay_barrier_waits();
    return std::move(code_);
  }

 private:
  // A split barrier's wait need only precede the next access to LDS, so useful work can overlap the time
  // that the other waves take to arrive.
  void delay_barrier_waits() {
    for (auto wait = code_.begin(); wait != code_.end(); ++wait) {
      if (!wait->is(isa::s_barrier_wait)) continue;
      const auto needs_it = [](const Instruction& next) {
        return next.in(Unit::barrier) || next.lds.kind == LdsEffect::Kind::read ||
               next.lds.kind == LdsEffect::Kind::write;
      };
      const auto end = std::find_if(wait + 1, code_.end(), needs_it);
      if (end != code_.end()) wait = std::rotate(wait, wait + 1, end);
    }
  }

  // Also places the steps that it still waits for.
  void place(int index) {
    if (placed_[index]) return;
    Step& step = steps_[index];
    for (const int earlier : step.after) place(earlier);
    placed_[index] = true;
    ready_.erase({step.target_gap, index});
    std::ranges::move(step.code, std::back_inserter(code_));
    for (const int later : followers_[index]) {
      if (--waiting_for_[later] == 0 && !is_matrix(steps_[later]))
        ready_.emplace(steps_[later].target_gap, later);
    }
  }

  std::vector<Step>& steps_;
  std::vector<int> matrix_;
  std::vector<int> waiting_for_;
  std::vector<std::vector<int>> followers_;
  std::vector<bool> placed_;
  std::set<std::pair<double, int>> ready_;
  Code code_;
};

}  // namespace

int Steps::add(Code code, int chain, std::vector<int> after) {
  if (!code.empty()) steps_.push_back({std::move(code), chain, std::move(after), matrix_count_ - 1.0});
  return size() - 1;
}

int Steps::add(std::vector<Code> pieces, int chain, const std::vector<int>& after) {
  for (Code& piece : pieces) add(std::move(piece), chain, after);
  return size() - 1;
}

int Steps::add_matrix(Code code, std::vector<int> after) {
  add(std::move(code), kMatrixChain, std::move(after));
  ++matrix_count_;
  return size() - 1;
}

double Steps::spread(const std::vector<int>& chosen, double first, double spacing) {
  double gap = first - spacing;
  for (const int index : chosen) steps_[index].target_gap = gap += spacing;
  return gap;
}

Code Steps::serial() && {
  Code code;
  code.reserve(instruction_count(steps_));
  for (Step& step : steps_) std::ranges::move(step.code, std::back_inserter(code));
  return code;
}

Code Steps::interleave(int slots) && {
  int total = 0;
  for (const Step& step : steps_) total += is_matrix(step) ? 0 : issue_slots(step);
  return Interleaver(steps_, matrix_count_)
      .run(std::max(slots, ceil_div(total, std::max(1, matrix_count_ - 1))));
}

}  // namespace heddle::amd
