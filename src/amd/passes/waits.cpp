// Derives every wait from the final order. It starts from the waits that barriers need, then follows each
// path with the queue of outstanding instructions and tightens a count wherever a register is touched too
// early, until nothing changes. Runs on physical registers, so that the reuse of one is covered too.
#include "amd/passes/counters.h"
#include "amd/passes/passes.h"

namespace heddle::amd {

std::optional<Counter> counter_of(const AmdTarget& target, const Instruction& instruction) {
  switch (instruction.op->unit) {
    case Unit::load: return kLoads;
    case Unit::store: return target.is_gfx12() ? kStores : kLoads;
    case Unit::lds_read:
    case Unit::lds_write: return kLds;
    case Unit::tdm: return kTensors;
    case Unit::scalar_load: return kScalars;
    default: return std::nullopt;
  }
}

namespace {

constexpr int kMostOutstandingLdsGfx9 = 15;

bool in_order(int counter) { return counter < kScalars; }

struct Outstanding {
  int position;
  int issued;  // on the clock of State
  bool operator==(const Outstanding& other) const { return position == other.position; }
};

struct State {
  std::array<std::vector<Outstanding>, kCounterCount> queues;  // oldest first
  int clock = 0;                                               // cycles of matrix instructions
  bool operator==(const State& other) const { return queues == other.queues; }
};

class RegisterWaits {
 public:
  RegisterWaits(const Program& program, bool full) : program_(program), waits_(waits_for_barriers(program)) {
    const Code& code = program.code;
    const std::vector<int> positions = program.label_positions();
    for (int i = 0; i < std::ssize(code); ++i) {
      if (code[i].settles) waits_[i].allowed.fill(0);
      if (full && i > 0 && counter_of(*program.target, code[i - 1])) waits_[i].allowed.fill(0);
      // Reads issued just ahead of a loop would cost it a wait for each on every trip. A wait ahead of the
      // label is passed only on the way in.
      if (code[i].jumps() && positions[code[i].label()] < i) {
        Wait& entry = waits_[positions[code[i].label()]];
        entry.allowed[kLds] = entry.allowed[kScalars] = 0;
      }
    }
  }

  std::vector<Wait> find() {
    do {
      changed_ = false;
      useful_.assign(waits_.size(), {});
      walk_paths(program_, State{}, [this](int position, State& state) { visit(position, state); });
    } while (changed_);
    for (std::size_t i = 0; i < waits_.size(); ++i) {
      for (int counter = 0; counter < kCounterCount; ++counter) {
        if (!useful_[i][counter]) waits_[i].allowed[counter] = Wait::kNone;
      }
    }
    return std::move(waits_);
  }

 private:
  void visit(int position, State& state) {
    const Instruction& instruction = program_.code[position];
    if (!instruction.is(isa::label)) apply_wait(position, state);
    if (!instruction.in(Unit::marker)) {
      for (int counter = 0; counter < kCounterCount; ++counter) tighten(position, counter, state);
    }
    issue(position, state);
    const bool enters_label = instruction.falls_through() && !instruction.jumps() &&
                              position + 1 < std::ssize(waits_) && program_.code[position + 1].is(isa::label);
    if (enters_label) apply_wait(position + 1, state);
  }

  void apply_wait(int position, State& state) {
    for (int counter = 0; counter < kCounterCount; ++counter) {
      std::vector<Outstanding>& queue = state.queues[counter];
      const int allowed = waits_[position].allowed[counter];
      if (std::ssize(queue) <= allowed) continue;
      useful_[position][counter] = true;
      queue.erase(queue.begin(), queue.end() - allowed);
      if (counter == kScalars) {
        std::erase_if(state.queues[kAddresses],
                      [&](const Outstanding& o) { return program_.code[o.position].in(Unit::scalar_load); });
      }
    }
  }

  static bool must_follow(const Instruction& later, const Instruction& earlier, int counter) {
    if (counter == kAddresses) {
      return std::ranges::any_of(later.results(),
                                 [&](const Operand& result) { return earlier.reads(result.reg); });
    }
    if (earlier.op->results == 0) return false;
    const Reg& loaded = earlier.operand[0].reg;
    return later.reads(loaded) || (later.writes(loaded) && !(counter == kLds && later.in(Unit::lds_read)));
  }

  void tighten(int position, int counter, State& state) {
    const std::vector<Outstanding>& queue = state.queues[counter];
    const auto youngest = std::find_if(queue.rbegin(), queue.rend(), [&](const Outstanding& o) {
      return must_follow(program_.code[position], program_.code[o.position], counter);
    });
    if (youngest == queue.rend()) return;
    auto allowed = in_order(counter) ? youngest - queue.rbegin() : 0;
    // Reads that have long since returned are retired by the same wait, which saves them one of their own.
    while (counter == kLds && allowed > 0 &&
           state.clock - queue[queue.size() - allowed].issued >= program_.target->lds_latency_cycles) {
      --allowed;
    }
    waits_[position].allowed[counter] = static_cast<int>(allowed);
    changed_ = true;
    apply_wait(position, state);
  }

  void issue(int position, State& state) const {
    const Instruction& instruction = program_.code[position];
    if (instruction.in(Unit::matrix)) state.clock += instruction.matrix->cycles;
    const auto push = [&](int counter) {
      std::vector<Outstanding>& queue = state.queues[counter];
      // Nothing waits for a store; it matters only as something younger than a load.
      if (in_order(counter) && queue.empty() && instruction.in(Unit::store)) return;
      if (!in_order(counter)) std::erase(queue, Outstanding{position, 0});
      // An older one than a counter can count stays in the queue, so that it is waited for all the same.
      if (in_order(counter) && std::ssize(queue) > 2 * kMostOutstanding) queue.erase(queue.begin());
      queue.push_back({position, state.clock});
    };
    if (const auto counter = counter_of(*program_.target, instruction)) push(*counter);
    if (program_.target->is_gfx12() && (instruction.is_vector_memory() || instruction.in(Unit::scalar_load)))
      push(kAddresses);
  }

  const Program& program_;
  std::vector<Wait> waits_;
  std::vector<std::array<bool, kCounterCount>> useful_;  // it retires something on some path
  bool changed_ = false;
};

// A field's largest value waits for nothing, so a larger count is clamped to one below it.
void emit_wait(const AmdTarget& target, const Wait& wait, Code& out) {
  const auto field = [](int allowed, int most) {
    return allowed == Wait::kNone ? -1 : std::min(allowed, most - 1);
  };
  if (!target.is_gfx12()) {
    const int vm = field(wait.allowed[kLoads], kMostOutstanding);
    const int lgkm = field(std::min(wait.allowed[kLds], wait.allowed[kScalars]), kMostOutstandingLdsGfx9);
    if (vm >= 0 || lgkm >= 0) out.push_back(instruction(isa::s_waitcnt, {vm, lgkm}));
    return;
  }
  constexpr std::array kOpcodes = {&isa::s_wait_loadcnt,   &isa::s_wait_storecnt, &isa::s_wait_dscnt,
                                   &isa::s_wait_tensorcnt, &isa::s_wait_kmcnt,    &isa::s_wait_xcnt};
  for (int counter = 0; counter < kCounterCount; ++counter) {
    const int count = field(wait.allowed[counter], kMostOutstanding);
    if (count >= 0) out.push_back(instruction(*kOpcodes[counter], {count}));
  }
}

}  // namespace

void insert_waits(Program& program, bool full) {
  const std::vector<Wait> waits = RegisterWaits(program, full).find();
  Code out;
  for (std::size_t i = 0; i < waits.size(); ++i) {
    emit_wait(*program.target, waits[i], out);
    out.push_back(std::move(program.code[i]));
  }
  program.code = std::move(out);
}

}  // namespace heddle::amd
