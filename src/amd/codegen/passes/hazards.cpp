// Keeps apart the pairs of instructions that the hardware does not interlock, by idle cycles ahead of the
// second. Runs on physical registers in their final order, and looks back along every path and back edge.
#include <algorithm>
#include <climits>

#include "amd/codegen/passes/passes.h"
#include "amd/codegen/passes/register_mask.h"

namespace heddle::amd {
namespace {

constexpr int kLongestGap = 20;
constexpr int kLongestGapWithoutMatrix = 5;
constexpr int kLongestNop = 8;

// A rule returns the wait states that must lie between two instructions. Hazard, in target.h, describes each.
// It is asked only if one of the two may write a register that the other uses.
using Rule = int (*)(const Hazards& gaps, const Instruction& first, const Instruction& second);

const Reg& result(const Instruction& instruction) { return instruction.operand[0].reg; }

bool reads_as_input(const Instruction& matrix, const Reg& reg) {
  constexpr std::array kInputs = {1, 2, 3, 4, 5};
  return std::ranges::any_of(kInputs, [&](int i) {
    return i < matrix.operand_count && i != matrix.addend() && matrix.operand[i].reg.overlaps(reg);
  });
}

int mfma_result(const Hazards& gaps, const Instruction& first, const Instruction& second) {
  if (!first.in(Unit::matrix) || !(second.reads(result(first)) || second.writes(result(first)))) return 0;
  const bool f64 = first.matrix->accumulator == DataType::f64;
  const int passes = f64 ? 16 : first.matrix->cycles / 4;

  if (!second.in(Unit::matrix) || reads_as_input(second, result(first))) return passes + gaps.mfma_result_gap;
  const Reg& addend = second.operand[second.addend()].reg;
  if (!addend.overlaps(result(first))) return 0;
  // An instruction of edge 4 is too short to forward its result to the next in time.
  if (addend == result(first) && second.matrix == first.matrix)
    return first.matrix->edge != 4 ? 0 : f64 ? 4 : 2;
  return passes + gaps.mfma_result_gap - 2;  // an overlapping C needs two fewer than A or B
}

int mfma_addend(const Hazards& /*gaps*/, const Instruction& first, const Instruction& second) {
  const bool overwrites =
      first.in(Unit::matrix) && !second.in(Unit::matrix) && second.writes(first.operand[first.addend()].reg);
  return overwrites ? first.matrix->cycles / 4 - 1 : 0;
}

int valu_result(const Hazards& /*gaps*/, const Instruction& first, const Instruction& second) {
  if (!first.in(Unit::valu)) return 0;
  for (const Operand& written : first.results()) {
    const bool per_lane = written.reg.per_lane();
    if ((per_lane ? second.in(Unit::matrix) : second.is_vector_memory()) && second.reads(written.reg))
      return per_lane ? 2 : 5;
  }
  return 0;
}

int valu_forwarding(const Hazards& /*gaps*/, const Instruction& first, const Instruction& second) {
  if (!first.in(Unit::valu) || !second.in(Unit::valu) || first.op->results == 0 ||
      !second.reads(result(first)))
    return 0;
  if (!result(first).per_lane()) return 2;
  if (second.op->has(kCrossLane)) return second.is(isa::v_readfirstlane_b32) ? 1 : 2;
  return first.op->has(kTranscendental) || first.op->has(kReadsResult) ? 1 : 0;
}

int wide_store_data(const Hazards& gaps, const Instruction& first, const Instruction& second) {
  const Reg& data = first.operand[1].reg;
  const bool computes = second.in(Unit::valu) || second.in(Unit::matrix);
  return first.in(Unit::store) && data.count > 2 && computes && second.writes(data) ? gaps.wide_store_gap : 0;
}

int m0_before_lds_load(const Hazards& /*gaps*/, const Instruction& first, const Instruction& second) {
  return second.op->has(kToLds) && first.writes(kM0) ? 1 : 0;
}

int wmma_operands(const Hazards& gaps, const Instruction& first, const Instruction& second) {
  if (!first.in(Unit::matrix)) return 0;
  const MatrixInstruction& matrix = *first.matrix;
  const bool slow = matrix.names_formats ? std::max(bits(matrix.inputs[kA]), bits(matrix.inputs[kB])) == 8
                                         : matrix.cycles > 8;
  const int gap = gaps.wmma_gap * (slow ? 2 : 1);
  if (second.in(Unit::matrix)) return reads_as_input(second, result(first)) ? gap + 1 : 0;
  if (!second.in(Unit::valu)) return 0;
  const auto overwritten = [&](const Operand& operand) { return second.writes(operand.reg); };
  return second.reads(result(first)) || std::ranges::any_of(first.operands(), overwritten) ? gap : 0;
}

int transcendental(const Hazards& /*gaps*/, const Instruction& first, const Instruction& second) {
  if (!first.op->has(kTranscendental) || !second.in(Unit::valu)) return 0;
  return second.reads(result(first)) || second.writes(first.operand[1].reg) ? 1 : 0;
}

constexpr auto kRules = std::to_array<std::pair<Hazard, Rule>>({
    {kMfmaOperands, mfma_result},
    {kMfmaOperands, mfma_addend},
    {kValuResult, valu_result},
    {kValuForwarding, valu_forwarding},
    {kWideStoreData, wide_store_data},
    {kM0BeforeLdsLoad, m0_before_lds_load},
    {kWmmaOperands, wmma_operands},
    {kTransOverlap, transcendental},
});

// No rule asks for more wait states behind the instruction.
int longest_gap_after(const Hazards& gaps, const Instruction& first) {
  if (first.in(Unit::matrix)) return kLongestGap;
  if (first.in(Unit::valu)) {
    const auto is_per_lane = [](const Operand& written) { return written.reg.per_lane(); };
    return std::ranges::all_of(first.results(), is_per_lane) ? 2 : kLongestGapWithoutMatrix;
  }
  if (first.in(Unit::store)) return gaps.wide_store_gap;
  return first.writes(kM0) ? 1 : 0;
}

class GapFinder {
 public:
  explicit GapFinder(const Program& program)
      : hazards_(program.target->hazards),
        code_(program.code),
        jumps_to_(program.labels.size()),
        idle_(code_.size()) {
    summaries_.reserve(code_.size());
    for (int i = 0; const Instruction& each : code_) {
      summaries_.push_back({InstructionMasks(each), wait_states(each),
                            each.is(isa::label) ? kLabel : longest_gap_after(hazards_, each)});
      if (each.jumps()) jumps_to_[each.label()].push_back(i);
      ++i;
    }
  }

  // The idle wait states to put ahead of each instruction.
  std::vector<int> find() {
    std::vector<int> since_matrix(code_.size() + 1,
                                  kLongestGap);  // the fewest wait states on any path, or fewer
    for (int i = 0; i < std::ssize(code_); ++i) {
      const Instruction& second = code_[i];
      if (second.is(isa::label)) {
        for (const int jump : jumps_to_[second.label()])
          since_matrix[i] = std::min(since_matrix[i], jump < i ? since_matrix[jump] : 0);
      }
      since_matrix[i + 1] = second.in(Unit::matrix) ? 0 : since_matrix[i] + summaries_[i].wait_states;
      horizon_ = since_matrix[i] < kLongestGap ? kLongestGap : kLongestGapWithoutMatrix;
      if (hazards_.vector_wait_states
              ? summaries_[i].wait_states == 0
              : second.operand_count == 0 || second.in(Unit::marker) || second.in(Unit::salu))
        continue;
      seen_.clear();
      idle_[i] = std::max(shortfall(i, i - 1, 0), spoils_replay(i) || reads_past_f64_mfma(i) ? 1 : 0);
    }
    return idle_;
  }

 private:
  static constexpr int kLabel = INT_MAX;

  // All that the search needs of most instructions that it passes.
  struct Summary {
    InstructionMasks masks;
    int wait_states;
    int reach;  // its longest gap, or kLabel
  };

  [[nodiscard]] int wait_states(const Instruction& instruction) const {
    if (hazards_.vector_wait_states)
      return instruction.in(Unit::valu) || instruction.in(Unit::matrix) ? 1 : 0;
    if (instruction.in(Unit::marker)) return 0;
    return instruction.is(isa::s_nop) ? instruction.operand[0].value + 1 : 1;
  }

  // kClauseReplay: after a page fault, a whole clause of memory instructions runs again on the same sources.
  [[nodiscard]] bool spoils_replay(int position) const {
    const Instruction& load = code_[position];
    if ((hazards_.present & kClauseReplay) == 0 || !(load.in(Unit::load) || load.in(Unit::scalar_load)))
      return false;
    for (int i = position - 1; i >= 0; --i) {
      const Instruction& earlier = code_[i];
      if (earlier.in(Unit::marker)) continue;
      if (!(load.in(Unit::load) ? earlier.is_vector_memory() : earlier.in(Unit::scalar_load))) break;
      if (load.op->results > 0 && earlier.reads(result(load))) return true;
      if (idle_[i] > 0) break;
    }
    return false;
  }

  // kAccessPastF64Mfma. On a path through a jump, that is the wait state.
  [[nodiscard]] bool reads_past_f64_mfma(int position) const {
    const Instruction& access = code_[position];
    if ((hazards_.present & kAccessPastF64Mfma) == 0 ||
        !(access.is_vector_memory() || access.in(Unit::lds_read) || access.in(Unit::lds_write)))
      return false;
    const auto before = [&](int at) {
      while (at > 0 && code_[at - 1].in(Unit::marker)) --at;
      return std::max(at - 1, 0);
    };
    const int between = before(position);
    const Instruction& mfma = code_[between];
    const Instruction& writer = code_[before(between)];
    return mfma.in(Unit::matrix) && mfma.matrix->accumulator == DataType::f64 && idle_[between] == 0 &&
           writer.in(Unit::valu) && access.reads(result(writer));
  }

  // The most wait states that the instruction at `second` still lacks, against any instruction from
  // `position` back. `passed` wait states lie between `position` and `second`.
  int shortfall(int second, int position, int passed) {
    int missing = 0;
    for (; position >= 0 && passed < horizon_; --position) {
      const Summary& summary = summaries_[position];
      const Instruction& first = code_[position];
      if (summary.reach == kLabel) {
        if (std::ranges::count(seen_, std::pair(position, passed)) > 0) break;
        seen_.emplace_back(position, passed);
        for (const int jump : jumps_to_[first.label()])
          missing = std::max(missing, shortfall(second, jump, passed));
        if (position > 0 && !code_[position - 1].falls_through()) break;
      } else if (passed < summary.reach && summaries_[second].masks.may_depend_on(summary.masks)) {
        for (const auto& [hazard, rule] : kRules) {
          if ((hazards_.present & hazard) != 0)
            missing = std::max(missing, rule(hazards_, first, code_[second]) - passed);
        }
      }
      passed += summary.wait_states + idle_[position];
    }
    return missing;
  }

  const Hazards& hazards_;
  const Code& code_;
  std::vector<Summary> summaries_;
  std::vector<std::vector<int>> jumps_to_;
  std::vector<int> idle_;
  std::vector<std::pair<int, int>> seen_;
  int horizon_ = 0;  // how many wait states the search goes back
};

}  // namespace

void insert_hazard_gaps(Program& program) {
  const std::vector<int> idle = GapFinder(program).find();
  const bool by_vector = program.target->hazards.vector_wait_states;
  Code out = with_room_for(program.code);
  for (std::size_t i = 0; i < idle.size(); ++i) {
    for (int left = idle[i]; left > 0; left -= by_vector ? 1 : kLongestNop) {
      out.push_back(by_vector ? instruction(isa::v_nop)
                              : instruction(isa::s_nop, {std::min(left, kLongestNop) - 1}));
    }
    out.push_back(std::move(program.code[i]));
  }
  program.code = std::move(out);
}

}  // namespace heddle::amd
