// Derives every wait from the final order. It starts from the waits that barriers need, then follows each
// path with the queue of outstanding instructions and tightens a count wherever a register is touched too
// early, until nothing changes. Runs on physical registers, so that the reuse of one is covered too.
#include "amd/codegen/passes/counters.h"
#include "amd/codegen/passes/passes.h"
#include "amd/codegen/passes/register_mask.h"

namespace heddle::amd {

std::optional<Counter> counter_of(const Target& target, const Instruction& instruction) {
  switch (instruction.op->unit) {
    case Unit::load: return kLoads;
    case Unit::store: return store_counter(target);
    case Unit::lds_read:
    case Unit::lds_write: return kLds;
    case Unit::tdm: return kTensors;
    case Unit::scalar_load: return kScalars;
    default: return std::nullopt;
  }
}

bool needs_result(const Instruction& later, const Instruction& earlier) {
  if (earlier.op->results == 0) return false;
  const Reg& loaded = earlier.operand[0].reg;
  return later.reads(loaded) ||
         (later.writes(loaded) && !(earlier.in(Unit::lds_read) && later.in(Unit::lds_read)));
}

namespace {

constexpr std::array kWaitOpcodes = {&isa::s_wait_loadcnt,   &isa::s_wait_storecnt, &isa::s_wait_dscnt,
                                     &isa::s_wait_tensorcnt, &isa::s_wait_kmcnt,    &isa::s_wait_xcnt};

bool in_order(int counter) { return counter < kScalars; }

// An instruction in flight. Its counts are the least over all paths.
struct Outstanding {
  int position;
  int younger = 0;  // instructions on its counter
  int age = 0;      // in cycles of matrix instructions

  [[nodiscard]] bool same(const Outstanding& other) const { return position == other.position; }
  bool lower_to(const Outstanding& other) {
    const bool was_older = lower(age, other.age);
    return lower(younger, other.younger) || was_older;
  }
};

struct State {
  std::array<std::vector<Outstanding>, kCounterCount> queues;
  std::array<int, kCounterCount> most{};           // that can be outstanding on any path
  std::array<RegisterMask, kCounterCount> loaded;  // covers what the instructions in each queue write
  RegisterMask any_loaded;                         // covers those of all queues

  [[nodiscard]] static bool alike(const State& /*other*/) { return true; }
  bool absorb(const State& other) {
    bool changed = false;
    for (int counter = 0; counter < kCounterCount; ++counter) {
      changed = absorb_entries(queues[counter], other.queues[counter]) ||
                other.most[counter] > most[counter] || changed;
      most[counter] = std::max(most[counter], other.most[counter]);
      loaded[counter] |= other.loaded[counter];
    }
    any_loaded |= other.any_loaded;
    return changed;
  }
};

class RegisterWaits {
 public:
  RegisterWaits(const Program& program, bool full)
      : program_(program),
        masks_(program.code.begin(), program.code.end()),
        waits_(waits_for_barriers(program)) {
    const Code& code = program.code;
    const std::vector<int> positions = program.label_positions();
    for (int i = 0; i < std::ssize(code); ++i) {
      if (code[i].settles) waits_[i].allowed.fill(0);
      if (full && i > 0 && counter_of(*program.target, code[i - 1])) waits_[i].allowed.fill(0);
    }
    required_ = waits_;
    for (int i = 0; i < std::ssize(code); ++i) {
      // Reads issued just ahead of a loop would cost it a wait for each on every iteration. A wait ahead of
      // the label is passed only on the way in.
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
    loosen_lds_waits(program_, required_, waits_);
    return std::move(waits_);
  }

 private:
  void visit(int position, State& state) {
    const Instruction& instruction = program_.code[position];
    if (waits_[position].allowed != Wait{}.allowed) retire(waits_[position], position, state);
    if (instruction.in(Unit::marker)) return;
    if (const std::optional<Wait> given = wait_of(instruction)) retire(*given, position, state);
    const RegisterMask& named = masks_[position].named;
    if (state.any_loaded.meets(named)) {
      for (int counter = 0; counter < kAddresses; ++counter) {
        if (state.loaded[counter].meets(named)) tighten(position, counter, state);
      }
    }
    if (!state.queues[kAddresses].empty()) tighten(position, kAddresses, state);
    if (!instruction.in(Unit::salu) && !instruction.in(Unit::valu)) issue(position, state);
  }

  void retire(const Wait& wait, int position, State& state) {
    for (int counter = 0; counter < kCounterCount; ++counter) {
      const int allowed = wait.allowed[counter];
      if (allowed == Wait::kNone) continue;
      std::erase_if(state.queues[counter], [&](const Outstanding& o) { return o.younger >= allowed; });
      state.loaded[counter] = {};
      for (const Outstanding& o : state.queues[counter]) state.loaded[counter] |= masks_[o.position].written;
      if (lower(state.most[counter], allowed) && &wait == &waits_[position])
        useful_[position][counter] = true;
      if (counter == kScalars) {
        std::erase_if(state.queues[kAddresses],
                      [&](const Outstanding& o) { return program_.code[o.position].in(Unit::scalar_load); });
      }
    }
    state.any_loaded = {};
    for (const RegisterMask& loaded : state.loaded) state.any_loaded |= loaded;
  }

  static bool must_follow(const Instruction& later, const Instruction& earlier, int counter) {
    if (counter == kAddresses) {
      // A replay of the earlier access would repeat an atomic that follows it.
      if (later.op->has(kAtomic) && earlier.is_vector_memory() && !earlier.op->has(kAtomic)) return true;
      return std::ranges::any_of(later.results(),
                                 [&](const Operand& result) { return earlier.reads(result.reg); });
    }
    return needs_result(later, earlier);
  }

  void tighten(int position, int counter, State& state) {
    int allowed = Wait::kNone;
    for (const Outstanding& o : state.queues[counter]) {
      const bool is_apart =
          counter != kAddresses && !masks_[position].named.meets(masks_[o.position].written);
      if (!is_apart && o.younger < allowed &&
          must_follow(program_.code[position], program_.code[o.position], counter))
        allowed = o.younger;
    }
    if (allowed == Wait::kNone) return;
    // Reads that have long since returned are retired by the same wait, which saves them one of their own.
    for (const Outstanding& o : state.queues[counter]) {
      if (counter == kLds && o.age >= program_.target->lds_latency_cycles) lower(allowed, o.younger);
    }
    waits_[position].allowed[counter] = allowed;
    changed_ = true;
    retire(waits_[position], position, state);
  }

  void issue(int position, State& state) const {
    const Instruction& instruction = program_.code[position];
    if (instruction.in(Unit::matrix)) {
      for (Outstanding& o : state.queues[kLds])
        o.age = std::min(o.age + instruction.matrix->cycles, program_.target->lds_latency_cycles);
    }
    const auto push = [&](int counter) {
      std::vector<Outstanding>& queue = state.queues[counter];
      std::erase_if(queue, [&](const Outstanding& o) { return o.position == position; });
      for (Outstanding& o : queue)
        o.younger = in_order(counter) ? std::min(o.younger + 1, kMostOutstanding) : 0;
      // Nothing waits for a store, and a long epilogue has hundreds. LDS writes count for their age.
      if (instruction.op->results > 0 || counter == kLds || counter == kAddresses)
        queue.push_back({position});
      state.loaded[counter] |= masks_[position].written;
      state.any_loaded |= masks_[position].written;
      state.most[counter] = in_order(counter) ? std::min(state.most[counter] + 1, kMostOutstanding + 1) : 1;
    };
    if (const auto counter = counter_of(*program_.target, instruction)) push(*counter);
    if (program_.target->counters.counts_replays &&
        (instruction.is_vector_memory() || instruction.in(Unit::scalar_load)))
      push(kAddresses);
  }

  const Program& program_;
  std::vector<InstructionMasks> masks_;
  std::vector<Wait> waits_;
  std::vector<Wait> required_;                           // the waits that have another cause than a register
  std::vector<std::array<bool, kCounterCount>> useful_;  // whether a wait retires anything on some path
  bool changed_ = false;
};

}  // namespace

std::optional<Wait> wait_of(const Instruction& instruction) {
  if (!instruction.in(Unit::control)) return std::nullopt;
  Wait wait;
  if (instruction.is(isa::s_waitcnt)) {
    const auto [vm, lgkm] = std::pair(instruction.operand[0].value, instruction.operand[1].value);
    if (vm >= 0) wait.allowed[kLoads] = vm;
    if (lgkm >= 0) wait.allowed[kLds] = lgkm;
    if (lgkm == 0) wait.allowed[kScalars] = 0;
    return wait;
  }
  if (instruction.is(isa::s_waitcnt_vscnt)) {
    wait.allowed[kStores] = instruction.operand[1].value;
    return wait;
  }
  const auto* opcode = std::ranges::find(kWaitOpcodes, instruction.op);
  if (opcode == kWaitOpcodes.end()) return std::nullopt;
  wait.allowed[opcode - kWaitOpcodes.begin()] = instruction.operand[0].value;
  return wait;
}

int largest_count(const Target& target, Counter counter) {
  return (counter == kLds ? (1 << target.counters.lds_bits) - 1 : kMostOutstanding) - 1;
}

void emit_wait(const Target& target, const Wait& wait, Code& out) {
  const auto field = [&](int allowed, Counter counter) {
    return allowed == Wait::kNone ? -1 : std::min(allowed, largest_count(target, counter));
  };
  if (!target.counters.split) {
    const int vm = field(wait.allowed[kLoads], kLoads);
    const int lgkm = field(std::min(wait.allowed[kLds], wait.allowed[kScalars]), kLds);
    if (vm >= 0 || lgkm >= 0) out.push_back(instruction(isa::s_waitcnt, {vm, lgkm}));
    if (const int stores = field(wait.allowed[kStores], kStores);
        stores >= 0 && target.counters.counts_stores)
      out.push_back(instruction(isa::s_waitcnt_vscnt, {kNull, stores}));
    return;
  }
  for (int counter = 0; counter < kCounterCount; ++counter) {
    const int count = field(wait.allowed[counter], static_cast<Counter>(counter));
    if (count >= 0) out.push_back(instruction(*kWaitOpcodes[counter], {count}));
  }
}

std::vector<Wait> missing_waits(const Program& program) { return RegisterWaits(program, false).find(); }

void insert_waits(Program& program, bool full) {
  std::vector<Wait> waits = RegisterWaits(program, full).find();
  // An LDS write fills the gap behind a matrix instruction by itself, so its wait goes in the gap before.
  for (std::size_t i = 1; i < waits.size(); ++i) {
    if (program.code[i].in(Unit::lds_write) && program.code[i - 1].in(Unit::matrix)) {
      lower(waits[i - 1].allowed[kLoads], std::exchange(waits[i].allowed[kLoads], Wait::kNone));
    }
  }
  Code out = with_room_for(program.code);
  for (std::size_t i = 0; i < waits.size(); ++i) {
    emit_wait(*program.target, waits[i], out);
    out.push_back(std::move(program.code[i]));
  }
  program.code = std::move(out);
}

}  // namespace heddle::amd
