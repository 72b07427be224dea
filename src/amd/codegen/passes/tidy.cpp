// Removes the scalar copies, repeated scalar arithmetic and jumps that come from lowering one expression or
// condition at a time. It leaves the iterations of the pipelined loops as they are, since a schedule table
// counts their instructions. Runs on virtual registers.
#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "amd/codegen/passes/passes.h"

namespace heddle::amd {
namespace {

// The instructions that are searched back. A register may come to live that much longer.
constexpr int kLongestReach = 40;

// By instruction, whether it may change.
std::vector<bool> outside_iterations(const Code& code) {
  std::vector<bool> outside;
  Region region = Region::prologue;
  for (const Instruction& instruction : code) {
    region = instruction.starts.value_or(region);
    outside.push_back(region != Region::main_loop && region != Region::ngll && region != Region::nll &&
                      instruction.lds.kind == LdsEffect::Kind::none && !instruction.flag &&
                      !instruction.settles);
  }
  return outside;
}

bool mentions(const Instruction& instruction, const Reg& reg) {
  return std::ranges::any_of(instruction.operands(),
                             [&](const Operand& each) { return each.reg.overlaps(reg); });
}

// A value that has no name, and is computed only to be copied, is computed into the copy's target.
void fold_copies(Program& program, const std::vector<bool>& may_change, std::vector<bool>& dropped) {
  Code& code = program.code;
  std::vector<int> starts = {0};  // by register, where its words are in `counts`
  for (const VirtualRegister& reg : program.registers)
    starts.push_back(starts.back() + (reg.file == File::scalar ? reg.count : 0));
  std::vector<int> counts(starts.back());  // of mentions
  for (const Instruction& instruction : code) {
    for (const Operand& operand : instruction.operands()) {
      const Reg& reg = operand.reg;
      if (!reg.is_virtual() || reg.file != File::scalar) continue;
      for (int i = 0; i < reg.count; ++i) ++counts[starts[reg.id] + reg.first + i];
    }
  }
  for (int at = 0; at < std::ssize(code); ++at) {
    const Reg to = code[at].operand[0].reg;
    const Reg from = code[at].operand[1].reg;
    if (!may_change[at] || !code[at].is(isa::s_mov_b32) || !to.is_virtual() || !from.is_virtual() ||
        counts[starts[from.id] + from.first] != 2 || !program.registers[from.id].name.empty())
      continue;
    for (int i = at - 1; i >= std::max(0, at - kLongestReach); --i) {
      Instruction& earlier = code[i];
      if (dropped[i]) continue;
      if (!may_change[i] || earlier.is(isa::label) || earlier.in(Unit::branch)) break;
      if (earlier.in(Unit::salu) && earlier.op->results == 1 && earlier.operand[0].reg == from) {
        earlier.operand[0] = to;
        dropped[at] = true;
      }
      if (dropped[at] || mentions(earlier, to)) break;
    }
  }
}

// Whether a later instruction reads the SCC that this one leaves. SCC never lives across a label.
bool feeds_scc(const Code& code, int at) {
  if (!code[at].op->has(kWritesScc)) return false;
  const auto next = std::ranges::find_if(code.begin() + at + 1, code.end(), [](const Instruction& each) {
    return each.op->has(kReadsScc) || each.op->has(kWritesScc) || each.is(isa::label);
  });
  return next != code.end() && next->op->has(kReadsScc);
}

// A value that has just been computed is not computed again, if both results are written only once.
void share_results(Program& program, const std::vector<bool>& may_change, std::vector<bool>& dropped) {
  Code& code = program.code;
  std::vector<int> writers(program.registers.size());
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const Operand& result : code[i].results()) {
      if (!dropped[i] && result.reg.is_virtual()) ++writers[result.reg.id];
    }
  }
  const auto is_value = [&](int at) {
    const Instruction& each = code[at];
    const auto is_tracked = [](const Operand& operand) {
      return operand.is_constant() || operand.reg.is_virtual();
    };
    if (dropped[at] || !each.in(Unit::salu) || each.op->results != 1 || each.op->has(kReadsScc) ||
        !std::ranges::all_of(each.operands(), is_tracked))
      return false;
    const int id = each.operand[0].reg.id;
    return writers[id] == 1 && program.registers[id].count == 1 && program.registers[id].name.empty();
  };
  std::vector<int> replacement(program.registers.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  const auto rename = [&](Instruction& instruction) {
    for (Operand& operand : instruction.operands()) {
      if (operand.reg.is_virtual()) operand.reg.id = replacement[operand.reg.id];
    }
  };
  for (int at = 0; at < std::ssize(code); ++at) {
    rename(code[at]);
    if (!may_change[at] || !is_value(at) || feeds_scc(code, at)) continue;
    const std::span sources = code[at].sources();
    const auto changes_sources = [&](int i) {
      return !dropped[i] && std::ranges::any_of(sources, [&](const Operand& source) {
        return !source.is_constant() && code[i].writes(source.reg);
      });
    };
    for (int i = at - 1; i >= std::max(0, at - kLongestReach); --i) {
      const Instruction& earlier = code[i];
      if (earlier.is(isa::label) || earlier.in(Unit::branch)) break;  // neither has been dropped yet
      if (earlier.op != code[at].op || !std::ranges::equal(earlier.sources(), sources) || !is_value(i))
        continue;
      if (std::ranges::none_of(std::views::iota(i, at), changes_sources)) {
        replacement[code[at].operand[0].reg.id] = earlier.operand[0].reg.id;
        dropped[at] = true;
      }
      break;
    }
  }
  for (Instruction& instruction : code) rename(instruction);  // a use may stand ahead of its value
}

// A jump to a jump goes where that leads, and a jump over nothing is dropped.
void shorten_jumps(Program& program, const std::vector<bool>& may_change, std::vector<bool>& dropped) {
  Code& code = program.code;
  const std::vector<int> positions = program.label_positions();
  const auto first_from = [&](int at) {
    while (at + 1 < std::ssize(code) && (code[at].is(isa::label) || dropped[at])) ++at;
    return at;
  };
  for (auto at = static_cast<int>(code.size()) - 1; at >= 0; --at) {
    if (!may_change[at] || !code[at].jumps() || positions[code[at].label()] < at) continue;
    const int reached = first_from(positions[code[at].label()]);
    if (reached == first_from(at + 1)) {
      dropped[at] = true;
    } else if (may_change[reached] && code[reached].is(isa::s_branch)) {
      code[at].operand[0] = code[reached].operand[0];
    }
  }
}

}  // namespace

void tidy(Program& program) {
  const std::vector<bool> may_change = outside_iterations(program.code);
  std::vector<bool> dropped(program.code.size());
  fold_copies(program, may_change, dropped);
  share_results(program, may_change, dropped);
  shorten_jumps(program, may_change, dropped);
  std::erase_if(program.code,
                [&](const Instruction& each) -> bool { return dropped[&each - program.code.data()]; });
}

}  // namespace heddle::amd
