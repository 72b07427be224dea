// What the two halves of the wait pass share: the hardware's counters of outstanding instructions, and a walk
// over every path through a program.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "amd/ir/program.h"

namespace heddle::amd {

// gfx9 counts stores with the loads, and has one field for `lds` and `scalar`. `address` is gfx12's count of
// accesses that may yet be replayed. `scalar` and `address` retire in any order, the others in order of
// issue.
enum Counter : std::uint8_t { kLoads, kStores, kLds, kTensors, kScalars, kAddresses, kCounterCount };

std::optional<Counter> counter_of(const AmdTarget& target, const Instruction& instruction);

inline constexpr int kMostOutstanding = 63;

// Ahead of one instruction: for each counter, how many may stay outstanding.
struct Wait {
  static constexpr int kNone = INT8_MAX;
  std::array<int, kCounterCount> allowed = {kNone, kNone, kNone, kNone, kNone, kNone};
};

// The waits that make LDS safe to share. Each stands ahead of a barrier.
std::vector<Wait> waits_for_barriers(const Program& program);

// Calls visit(position, state) along every path, until it meets a label in a state that it has met there
// before.
template <typename State, typename Visit>
void walk_paths(const Program& program, const State& initial, const Visit& visit) {
  const std::vector<int> positions = program.label_positions();
  std::vector<std::vector<State>> seen(positions.size());
  std::vector<std::pair<int, State>> paths = {{0, initial}};
  while (!paths.empty()) {
    auto [position, state] = std::move(paths.back());
    paths.pop_back();
    for (; position < std::ssize(program.code); ++position) {
      const Instruction& instruction = program.code[position];
      if (instruction.is(isa::label)) {
        std::vector<State>& known = seen[instruction.label()];
        if (std::ranges::find(known, state) != known.end()) break;
        known.push_back(state);
      }
      visit(position, state);
      if (instruction.jumps() && !instruction.settles)
        paths.emplace_back(positions[instruction.label()], state);
      if (!instruction.falls_through()) break;
    }
  }
}

}  // namespace heddle::amd
