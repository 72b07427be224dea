#include "nvidia/pipeline/k_mask.h"

#include <array>
#include <vector>

namespace heddle::nvidia {
namespace {

constexpr int kLineUnits = kLineBytes / kUnitBytes;
constexpr int kUnitWords = kUnitBytes / 4;

}  // namespace

void KMask::begin_tile(const TileCoord& tile) {
  begin_.set(tile.begin - tile.first_k);
  end_.set(tile.end - tile.first_k);
}

// Each thread takes one unit of a line, in lines that are a pass apart.
void KMask::apply(const Reg& stage) {
  code_.when((begin_ > 0) | (end_ < plan_.depth), [&] {
    const int threads = lines_per_pass_ * kLineUnits;
    const Reg thread = plan_.ping_pong ? thread_.index % threads : thread_.index;
    const Reg unit = thread_.shared + stage * code_.stage_bytes() + thread * kUnitBytes;
    for (const OperandPlan& operand : plan_.operands) {
      if (operand.k_major) {
        clear_in_lines(operand, unit, thread);
      } else {
        clear_lines(operand, unit, thread);
      }
    }
    code_.emit("fence.proxy.async.shared::cta");
    const Reg barrier =
        plan_.ping_pong ? thread_.warpgroup + kFirstWarpgroupBarrier : code_.integer(kAllConsumersBarrier);
    code_.emit("bar.sync", {barrier, threads});
  });
  begin_.set(0);
  end_.set(end_ - plan_.depth);
}

void KMask::clear_lines(const OperandPlan& operand, const Reg& unit, const Reg& thread) {
  const std::vector<Reg> zeros(kUnitWords, code_.integer(0));
  for (int first = 0; first < operand.lines; first += lines_per_pass_) {
    const Reg k = thread / kLineUnits + first;
    const Reg clears = ((k < begin_) | (k >= end_)) & (k < operand.lines);
    for (int panel = 0; panel < operand.panels; ++panel) {
      const int offset = operand.offset + panel * operand.panel_bytes() + first * kLineBytes;
      code_.emit_if(clears, "st.shared.v4.b32", {at(unit, offset), ptx::braced(zeros)});
    }
  }
}

void KMask::clear_in_lines(const OperandPlan& operand, const Reg& unit, const Reg& thread) {
  const Reg first_line = thread / kLineUnits;
  const Reg first_bit = (thread ^ first_line) % kLineUnits * (kUnitBytes * 8);  // undoes the swizzle
  const int element_bits = plan_.element_bytes() * 8;
  for (int panel = 0; panel < operand.panels; ++panel) {
    // The range in bits, from the start of the unit. A shift by 32 or more gives 0.
    const Reg begin = begin_ * element_bits - first_bit - panel * kLineBytes * 8;
    const Reg end = min(end_, plan_.depth) * element_bits - first_bit - panel * kLineBytes * 8;
    const auto from = [&](const Reg& bit) { return code_.integer(-1) << max(bit, 0); };
    const Reg line = code_.integer(first_line);
    const Reg address = unit + (operand.offset + panel * operand.panel_bytes());
    const auto clear = [&] {
      const std::vector<Reg> words = code_.zeros(kUnitWords, Type::i32);
      code_.emit("ld.shared.v4.b32", {ptx::braced(words), at(address)});
      for (int i = 0; i < kUnitWords; ++i)
        words[i].set(words[i] & from(begin - 32 * i) & (from(end - 32 * i) ^ -1));
      code_.emit("st.shared.v4.b32", {at(address), ptx::braced(words)});
      address.set(address + lines_per_pass_ * kLineBytes);
      line.set(line + lines_per_pass_);
      return line < operand.lines;
    };
    code_.when(((begin > 0) | (end < kUnitBytes * 8)) & (line < operand.lines),
               [&] { code_.repeat("clear", clear, Flow::divergent); }, Flow::divergent);
  }
}

}  // namespace heddle::nvidia
