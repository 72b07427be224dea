// With more than 256 vector registers, an instruction names the low 8 bits of each and takes the rest from a
// mode, which has two bits for each operand position. This pass sets that mode wherever it has to change. A
// position that an instruction leaves unused takes the bank of its next use, which saves a later change.
#include <algorithm>

#include "amd/codegen/passes/passes.h"

namespace heddle::amd {
namespace {

constexpr int kAny = -1;
constexpr int kResultPosition = 3;

using Banks = std::array<int, 4>;  // of the three sources and the result
constexpr Banks kAnyBanks = {kAny, kAny, kAny, kAny};

Banks needed_banks(const Instruction& instruction) {
  Banks banks = kAnyBanks;
  const int results = instruction.op->results;
  // A matrix instruction's scales, which come after its three sources, ignore the mode.
  for (int i = 0; i < std::min(instruction.operand_count, results + 3); ++i) {
    const Reg& reg = instruction.operand[i].reg;
    if (reg.file == File::vector)
      banks[i < results ? kResultPosition : i - results] = reg.first / kRegistersPerBank;
  }
  return banks;
}

bool satisfies(const Banks& mode, const Banks& needed) {
  return std::ranges::equal(mode, needed, [](int have, int need) { return need == kAny || have == need; });
}

int encode(const Banks& mode) { return mode[0] | mode[1] << 2 | mode[2] << 4 | mode[3] << 6; }

bool may_be_replayed(const Instruction& instruction) {
  return instruction.is_vector_memory() || instruction.in(Unit::scalar_load);
}

// Other instructions wait by themselves until the accesses just ahead of them cannot be replayed.
// s_set_vgpr_msb may not, so it needs an explicit wait after an access, unless another access follows it.
bool ends_with_access(const Code& code) {
  const auto last = std::find_if(code.rbegin(), code.rend(),
                                 [](const Instruction& each) { return !each.in(Unit::marker); });
  return last != code.rend() && may_be_replayed(*last);
}

}  // namespace

void select_register_banks(Program& program) {
  if (program.target->vgprs <= kRegistersPerBank) return;
  Code& code = program.code;
  std::vector<Banks> needed(code.size());
  std::ranges::transform(code, needed.begin(), needed_banks);
  if (std::ranges::all_of(needed, [](const Banks& banks) { return std::ranges::max(banks) <= 0; })) return;

  std::vector<Banks> wanted(code.size());
  Banks upcoming{};
  for (auto i = std::ssize(code) - 1; i >= 0; --i) {
    for (std::size_t n = 0; n < upcoming.size(); ++n)
      upcoming[n] = needed[i][n] == kAny ? upcoming[n] : needed[i][n];
    wanted[i] = upcoming;
  }

  // Every way into a label arrives in the mode that the code behind it wants first. A trap handler restores
  // the mode from the operand's high byte, which therefore always holds the exact previous one.
  const std::vector<int> positions = program.label_positions();
  Code out = with_room_for(program.code);
  Banks mode{};
  bool reachable = true;
  const auto set_mode = [&](const Banks& banks, const Instruction& next) {
    if (reachable && banks != mode) {
      if (ends_with_access(out) && !may_be_replayed(next)) out.push_back(instruction(isa::s_wait_xcnt, {0}));
      out.push_back(instruction(isa::s_set_vgpr_msb, {encode(banks) | encode(mode) << 8}));
    }
    mode = banks;
  };
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i].jumps()) {
      set_mode(wanted[positions[code[i].label()]], code[i]);
    } else if (code[i].is(isa::label) || !satisfies(mode, needed[i])) {
      set_mode(wanted[i], code[i]);
    }
    reachable = code[i].falls_through();
    out.push_back(std::move(code[i]));
  }
  code = std::move(out);
}

}  // namespace heddle::amd
