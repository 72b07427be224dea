// Describes a generated loop to the checker. The generated order is correct, so any other order must give
// each instruction the values that it reads there, and keep the same accesses to LDS apart.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "amd/codegen/custom/loop.h"

namespace heddle::amd::custom {
namespace {

using Effect = LdsEffect::Kind;

// Names the read or the write position of a tensor's ring as if it were a register.
std::tuple<File, int, int> ring_position(const LdsEffect& effect) {
  return {File::none, effect.tensor, effect.kind == Effect::read || effect.kind == Effect::advance_read};
}

bool advances(const LdsEffect& effect) {
  return effect.kind == Effect::advance_read || effect.kind == Effect::advance_write;
}

using RingAdvances = std::map<std::tuple<File, int, int>, int>;

// How far each ring position has moved when the main loop starts. Paths that skip loads meet the others on
// the way there, but never enter the loop, so where paths meet the larger count holds.
RingAdvances advances_on_entry(const Loop& loop) {
  const auto join = [](RingAdvances& into, const RingAdvances& from) {
    for (const auto& [position, count] : from) into[position] = std::max(into[position], count);
  };
  RingAdvances counts;
  std::map<int, RingAdvances> at_labels;
  for (const Instruction& instruction : std::span(loop.program.code).first(loop.copies.front().begin)) {
    if (instruction.is(isa::label)) join(counts, at_labels[instruction.label()]);
    if (instruction.lds.kind == Effect::fence) counts.clear();
    if (advances(instruction.lds)) ++counts[ring_position(instruction.lds)];
    if (instruction.jumps()) join(at_labels[instruction.label()], counts);
    if (!instruction.falls_through()) counts.clear();
  }
  return counts;
}

// The rule that makes `reader` wait for the result of `writer`.
Rule rule_between(const Instruction& writer, const Instruction& reader) {
  const auto kinds = std::pair(writer.stream.kind, reader.stream.kind);
  if (kinds.first == StreamKind::pack || kinds.second == StreamKind::pack) return Rule::pack;
  if (kinds.first == StreamKind::lr && reader.in(Unit::matrix)) return Rule::read_before_mfma;
  return kinds == std::pair(StreamKind::gr_inc, StreamKind::gr) ? Rule::advance_before_load : Rule::dataflow;
}

class GraphBuilder {
 public:
  GraphBuilder(const Loop& loop, const std::vector<const Iteration*>& iterations, RingAdvances on_entry)
      : loop_(loop),
        graph_(ids_of(iterations), loop.item_count()),
        instructions_(graph_.operations.size()),
        ring_advances_(std::move(on_entry)) {
    for (const Reg& reg : {kScc, kM0}) cell({reg.file, reg.id, reg.first});
    for (int number = 0; const Iteration* iteration : iterations) {
      for (const int item : iteration->items())
        add(graph_.operation(number, item), iteration->positions[item]);
      if (iteration->phase == Phase::main) add(graph_.operation(number, graph_.branch), iteration->end);
      ++number;
    }
  }

  DependenceGraph finish() && {
    graph_.cell_count = static_cast<int>(writers_.size());
    // Nothing behind the loop reads SCC or M0 before it has set them.
    for (int cell = kM0Cell + 1; cell < graph_.cell_count; ++cell) {
      if (writers_[cell] >= 0) graph_.live_out.push_back({.writer = writers_[cell], .cell = cell});
    }
    for (int counter = 0; counter < kWaitCounters; ++counter)
      graph_.largest_counts[counter] = largest_count(*loop_.program.target, kHardwareCounters[counter]);
    graph_.store_counter = store_counter(*loop_.program.target) == kStores ? kStoreCounter : kLoadCounter;
    return std::move(graph_);
  }

 private:
  static std::vector<IterationId> ids_of(const std::vector<const Iteration*>& iterations) {
    std::vector<IterationId> ids;
    for (const Iteration* iteration : iterations) ids.push_back(*iteration);
    return ids;
  }

  int cell(const std::tuple<File, int, int>& place) {
    const auto [entry, is_new] = cells_.try_emplace(place, static_cast<int>(cells_.size()));
    if (is_new) writers_.push_back(-1);
    return entry->second;
  }

  std::vector<int> cells(std::span<const Operand> operands) {
    std::vector<int> result;
    for (const auto& [reg, value, origin] : operands) {
      for (int i = 0; reg != kNull && reg != kOff && i < reg.count; ++i)
        result.push_back(cell({reg.file, reg.id, reg.first + i}));
    }
    return result;
  }

  void add(int number, int position) {
    const Instruction& instruction = *(instructions_[number] = &loop_.program.code[position]);
    Operation& operation = graph_.operations[number];
    operation = {.runs = true, .kind = instruction.stream.kind, .writes = cells(instruction.results())};
    if (const std::optional<Counter> counter = counter_of(*loop_.program.target, instruction)) {
      const auto* found = std::ranges::find(kHardwareCounters, *counter);
      if (found == kHardwareCounters.end())
        reject_unsupported("a custom schedule cannot wait for scalar loads");
      operation.counter = static_cast<WaitCounter>(found - kHardwareCounters.begin());
    }
    if (instruction.writes(kScc)) operation.writes.push_back(kSccCell);
    if (advances(instruction.lds)) operation.writes.push_back(cell(ring_position(instruction.lds)));

    std::vector<int> read = cells(instruction.sources());
    for (const Reg& reg : {kScc, kM0, kExec}) {
      if (instruction.reads(reg)) read.push_back(cell({reg.file, reg.id, reg.first}));
    }
    if (instruction.lds.kind != Effect::none) read.push_back(cell(ring_position(instruction.lds)));
    for (const int cell : read) {
      const int writer = writers_[cell];
      const bool is_input = instruction.in(Unit::matrix) && std::ranges::count(operation.writes, cell) == 0;
      operation.reads.push_back(
          {writer, writer < 0 ? Rule::dataflow : rule_between(*instructions_[writer], instruction), cell,
           cell == kSccCell ? Rule::scc
           : is_input       ? Rule::mfma_before_read
                            : Rule::dataflow});
    }
    for (const int cell : operation.writes) writers_[cell] = number;
    if (instruction.lds.kind != Effect::none) add_lds_effect(number, instruction);
  }

  // A stream keeps its order, so between two streams only the conflicts that no other implies are listed.
  void add_lds_effect(int later, const Instruction& instruction) {
    const LdsEffect& effect = instruction.lds;
    int& position = ring_advances_[ring_position(effect)];
    if (advances(effect)) {
      ++position;
      return;
    }
    const int buffer = (position + effect.buffers_ahead) % loop_.program.ring_buffers[effect.tensor];
    const Rule rule = effect.kind == Effect::write ? Rule::read_before_overwrite : Rule::load_before_read;
    std::set<StreamId> met;
    for (auto access = accesses_.rbegin(); access != accesses_.rend(); ++access) {
      const Instruction& earlier = *instructions_[access->operation];
      if (access->buffer != buffer || !conflict(earlier.lds, effect)) continue;
      if (met.insert(earlier.stream).second && access->followed_by.insert(instruction.stream).second)
        graph_.conflicts.push_back({access->operation, later, rule});
    }
    accesses_.push_back({later, buffer});
  }

  struct Access {
    int operation;
    int buffer;
    std::set<StreamId> followed_by;  // the streams with which it has a conflict already
  };

  const Loop& loop_;
  DependenceGraph graph_;
  std::vector<const Instruction*> instructions_;  // by operation
  std::map<std::tuple<File, int, int>, int> cells_;
  std::vector<int> writers_;  // by cell, the latest so far
  RingAdvances ring_advances_;
  std::vector<Access> accesses_;
};

}  // namespace

void add_dependences(Loop& loop) {
  // So many iterations go round every ring.
  int least = 3;
  for (const int buffers : loop.program.ring_buffers) least = std::max(least, buffers + 2);
  const int copies = static_cast<int>(loop.copies.size());
  const RingAdvances on_entry = advances_on_entry(loop);
  for (int last = 0; last < copies; ++last) {
    std::vector<const Iteration*> iterations;
    while (std::ssize(iterations) < least || iterations.back()->copy != last)
      iterations.push_back(&loop.copies[iterations.size() % copies]);
    loop.steady.push_back(GraphBuilder(loop, iterations, on_entry).finish());
    if (!loop.exits) continue;
    // The exit loops of one way out follow one another, with only a label between them.
    bool is_taken = false;
    for (int end = -1; const Iteration& exit : *loop.exits) {
      if (exit.begin != std::exchange(end, exit.end) + 1) is_taken = exit.copy == (last + 1) % copies;
      if (is_taken) iterations.push_back(&exit);
    }
    loop.with_exits.push_back(GraphBuilder(loop, iterations, on_entry).finish());
  }
}

}  // namespace heddle::amd::custom
