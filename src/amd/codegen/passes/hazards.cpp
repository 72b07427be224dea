// Keeps apart the pairs of instructions that the hardware does not interlock, by idle cycles ahead of the
// second. Runs on physical registers in their final order, and looks back along every path and back edge.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>

#include "amd/codegen/passes/passes.h"
#include "amd/codegen/passes/register_mask.h"

namespace heddle::amd {
namespace {

constexpr int kLongestNop = 8;

const Reg& result(const Instruction& instruction) { return instruction.operand[0].reg; }

bool reads_as_input(const Instruction& matrix, const Reg& reg) {
  constexpr std::array kInputs = {1, 2, 3, 4, 5};
  return std::ranges::any_of(kInputs, [&](int i) {
    return i < matrix.operand_count && i != matrix.addend() && matrix.operand[i].reg.overlaps(reg);
  });
}

bool computes(const Instruction& instruction) {
  return instruction.in(Unit::valu) || instruction.in(Unit::matrix);
}

bool is_f64_mfma(const Instruction& instruction) {
  return instruction.in(Unit::matrix) && instruction.matrix->accumulator == DataType::f64;
}

int mfma_result_gap(const Hazards& gaps, const Instruction& mfma) {
  return (is_f64_mfma(mfma) ? 16 : mfma.matrix->cycles / 4) + gaps.mfma_result_gap;
}

// Whether the second matrix instruction goes on with the sums of the first.
bool accumulates_onto(const Instruction& first, const Instruction& second) {
  return second.in(Unit::matrix) && second.matrix == first.matrix &&
         second.operand[second.addend()].reg == result(first);
}

int wmma_gap(const Hazards& gaps, const Instruction& wmma) {
  const MatrixInstruction& matrix = *wmma.matrix;
  const bool slow = matrix.names_formats ? std::max(bits(matrix.inputs[kA]), bits(matrix.inputs[kB])) == 8
                                         : matrix.cycles > 8;
  return gaps.wmma_gap * (slow ? 2 : 1);
}

// Whether `second` reads a vector result of `first`, or with `per_lane` false a scalar one.
bool reads_a_result(const Instruction& first, const Instruction& second, bool per_lane) {
  return std::ranges::any_of(first.results(), [&](const Operand& written) {
    return written.reg.per_lane() == per_lane && second.reads(written.reg);
  });
}

bool is_forwarded(const Instruction& first, const Instruction& second) {
  return second.in(Unit::valu) && first.op->results > 0 && second.reads(result(first));
}

template <int kWaitStates>
int always(const Hazards& /*gaps*/, const Instruction& /*first*/) {
  return kWaitStates;
}

// Between an instruction of `unit` and a later one for which `holds`, `gap` wait states must lie. The gap
// depends on the first alone, so the rules also say how far behind an instruction the search has to look.
struct Rule {
  Hazard hazard;  // target.h describes each
  Unit unit;
  int (*gap)(const Hazards& gaps, const Instruction& first);
  // It is asked only if the gap is not 0, and one of the two may write a register that the other uses.
  bool (*holds)(const Instruction& first, const Instruction& second);
};

int m0_gap(const Hazards& /*gaps*/, const Instruction& first) { return first.writes(kM0) ? 1 : 0; }
bool loads_to_lds(const Instruction& /*first*/, const Instruction& second) { return second.op->has(kToLds); }

constexpr auto kRules = std::to_array<Rule>({
    {kMfmaOperands, Unit::matrix, mfma_result_gap,
     [](const Instruction& first, const Instruction& second) {
       return second.in(Unit::matrix) ? reads_as_input(second, result(first))
                                      : second.reads(result(first)) || second.writes(result(first));
     }},
    // An overlapping C needs two fewer than A or B.
    {kMfmaOperands, Unit::matrix,
     [](const Hazards& gaps, const Instruction& first) { return mfma_result_gap(gaps, first) - 2; },
     [](const Instruction& first, const Instruction& second) {
       return second.in(Unit::matrix) && second.operand[second.addend()].reg.overlaps(result(first)) &&
              !accumulates_onto(first, second);
     }},
    // An instruction of edge 4 is too short to forward its result to the next in time.
    {kMfmaOperands, Unit::matrix,
     [](const Hazards&, const Instruction& first) {
       return first.matrix->edge != 4 ? 0 : is_f64_mfma(first) ? 4 : 2;
     },
     accumulates_onto},
    {kMfmaOperands, Unit::matrix,
     [](const Hazards&, const Instruction& first) { return first.matrix->cycles / 4 - 1; },
     [](const Instruction& first, const Instruction& second) {
       return !second.in(Unit::matrix) && second.writes(first.operand[first.addend()].reg);
     }},

    {kValuResult, Unit::valu, always<2>,
     [](const Instruction& first, const Instruction& second) {
       return second.in(Unit::matrix) && reads_a_result(first, second, true);
     }},
    {kValuResult, Unit::valu,
     [](const Hazards&, const Instruction& first) {
       const auto is_per_lane = [](const Operand& written) { return written.reg.per_lane(); };
       return std::ranges::all_of(first.results(), is_per_lane) ? 0 : 5;
     },
     [](const Instruction& first, const Instruction& second) {
       return second.is_vector_memory() && reads_a_result(first, second, false);
     }},

    {kValuForwarding, Unit::valu, always<2>,
     [](const Instruction& first, const Instruction& second) {
       const bool crosses_lanes = second.op->has(kCrossLane) && !second.is(isa::v_readfirstlane_b32);
       return (crosses_lanes || !result(first).per_lane()) && is_forwarded(first, second);
     }},
    {kValuForwarding, Unit::valu, always<1>,
     [](const Instruction& first, const Instruction& second) {
       return (second.op->has(kCrossLane) || first.op->has(kTranscendental) || first.op->has(kReadsResult)) &&
              is_forwarded(first, second);
     }},

    {kWideStoreData, Unit::store,
     [](const Hazards& gaps, const Instruction& first) {
       return first.operand[1].reg.count > 2 ? gaps.wide_store_gap : 0;
     },
     [](const Instruction& first, const Instruction& second) {
       return computes(second) && second.writes(first.operand[1].reg);
     }},

    {kM0BeforeLdsLoad, Unit::salu, m0_gap, loads_to_lds},
    {kM0BeforeLdsLoad, Unit::valu, m0_gap, loads_to_lds},

    {kWmmaOperands, Unit::matrix,
     [](const Hazards& gaps, const Instruction& first) { return wmma_gap(gaps, first) + 1; },
     [](const Instruction& first, const Instruction& second) {
       return second.in(Unit::matrix) && reads_as_input(second, result(first));
     }},
    {kWmmaOperands, Unit::matrix, wmma_gap,
     [](const Instruction& first, const Instruction& second) {
       const auto overwritten = [&](const Operand& operand) { return second.writes(operand.reg); };
       return second.in(Unit::valu) &&
              (second.reads(result(first)) || std::ranges::any_of(first.operands(), overwritten));
     }},

    {kTransOverlap, Unit::valu,
     [](const Hazards&, const Instruction& first) { return first.op->has(kTranscendental) ? 1 : 0; },
     [](const Instruction& first, const Instruction& second) {
       return second.in(Unit::valu) && (second.reads(result(first)) || second.writes(first.operand[1].reg));
     }},
});

// The gap of each rule behind one instruction.
using Gaps = std::array<std::uint8_t, kRules.size()>;

Gaps gaps_behind(const Hazards& hazards, const Instruction& first) {
  Gaps gaps{};
  for (std::size_t i = 0; i < kRules.size(); ++i) {
    if (first.in(kRules[i].unit) && (hazards.present & kRules[i].hazard) != 0)
      gaps[i] = static_cast<std::uint8_t>(kRules[i].gap(hazards, first));
  }
  return gaps;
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
      const Gaps gaps = gaps_behind(hazards_, each);
      const int longest = std::ranges::max(gaps);
      summaries_.push_back(
          {InstructionMasks(each), wait_states(each), each.is(isa::label) ? kLabel : longest, gaps});
      longest_gap_ = std::max(longest_gap_, longest);
      if (!each.in(Unit::matrix)) longest_without_matrix_ = std::max(longest_without_matrix_, longest);
      if (each.jumps()) jumps_to_[each.label()].push_back(i);
      ++i;
    }
  }

  // The idle wait states to put ahead of each instruction.
  std::vector<int> find() {
    std::vector<int> since_matrix(code_.size() + 1,
                                  longest_gap_);  // the fewest wait states on any path, or fewer
    for (int i = 0; i < std::ssize(code_); ++i) {
      const Instruction& second = code_[i];
      if (second.is(isa::label)) {
        for (const int jump : jumps_to_[second.label()])
          since_matrix[i] = std::min(since_matrix[i], jump < i ? since_matrix[jump] : 0);
      }
      since_matrix[i + 1] = second.in(Unit::matrix) ? 0 : since_matrix[i] + summaries_[i].wait_states;
      horizon_ = since_matrix[i] < longest_gap_ ? longest_gap_ : longest_without_matrix_;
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
    Gaps gaps;
  };

  [[nodiscard]] int wait_states(const Instruction& instruction) const {
    if (hazards_.vector_wait_states) return computes(instruction) ? 1 : 0;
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
    return is_f64_mfma(mfma) && idle_[between] == 0 && writer.in(Unit::valu) && access.reads(result(writer));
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
        for (std::size_t i = 0; i < kRules.size(); ++i) {
          const int lacking = summary.gaps[i] - passed;
          if (lacking > missing && kRules[i].holds(first, code_[second])) missing = lacking;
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
  int longest_gap_ = 0;  // behind any instruction of the program
  int longest_without_matrix_ = 0;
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
