// A wait for an LDS read also retires younger reads that have long since returned, to save them waits of
// their own. Some of those reads turn out to be covered by a later wait anyway. This pass assigns each access
// to the last wait that retires it ahead of its use, and raises every count as far as its accesses allow.
#include "amd/codegen/passes/counters.h"
#include "amd/codegen/passes/register_mask.h"

namespace heddle::amd {
namespace {

struct PendingAccess {
  int position;
  int younger = 0;
  int wait = -1;  // the last wait that covers the access; `count` were younger at that wait
  int count = 0;

  [[nodiscard]] bool same(const PendingAccess& other) const {
    return position == other.position && wait == other.wait;
  }
  bool lower_to(const PendingAccess& other) {
    const bool was_higher = lower(count, other.count);
    return lower(younger, other.younger) || was_higher;
  }
};

struct PendingAccesses {
  std::vector<PendingAccess> open;

  [[nodiscard]] static bool alike(const PendingAccesses& /*other*/) { return true; }
  bool absorb(const PendingAccesses& other) { return absorb_entries(open, other.open); }
};

}  // namespace

void loosen_lds_waits(const Program& program, const std::vector<Wait>& required, std::vector<Wait>& waits) {
  std::vector<int> needed(waits.size(), Wait::kNone);
  const std::vector<InstructionMasks> masks(program.code.begin(), program.code.end());
  walk_paths(program, PendingAccesses{}, [&](int position, PendingAccesses& state) {
    const Instruction& instruction = program.code[position];
    if (state.open.empty() && !instruction.in(Unit::lds_read) && !instruction.in(Unit::lds_write)) return;
    const std::optional<Wait> given = wait_of(instruction);
    std::erase_if(state.open, [&](PendingAccess& access) {
      if (given && access.younger >= given->allowed[kLds]) return true;
      if (access.younger >= waits[position].allowed[kLds])
        access = {access.position, access.younger, position, access.younger};
      if (access.wait < 0) return false;
      const bool due = access.younger >= required[position].allowed[kLds] ||
                       (masks[position].named.meets(masks[access.position].written) &&
                        needs_result(instruction, program.code[access.position]));
      if (due) lower(needed[access.wait], access.count);
      return due;
    });
    if (counter_of(*program.target, instruction) != kLds) return;
    for (PendingAccess& access : state.open) access.younger = std::min(access.younger + 1, kMostOutstanding);
    state.open.push_back({position});
  });
  for (std::size_t i = 0; i < waits.size(); ++i) waits[i].allowed[kLds] = needed[i];
}

}  // namespace heddle::amd
