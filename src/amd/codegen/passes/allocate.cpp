// Register allocation. The longest live ranges are placed first, each in the lowest aligned registers that
// are free throughout. Nothing is moved, and no vector register is spilled, because a GEMM that spills those
// is not worth running.
#include <algorithm>
#include <numeric>

#include "amd/codegen/passes/lives.h"
#include "amd/codegen/passes/passes.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kAccumulatorAlignment = 4;  // of the first accumulator register in the unified file

class RegisterFile {
 public:
  // The file grows without bound, so that a refusal can say how many registers the kernel would take.
  int place(const VirtualRegister& reg, const Life& life) {
    const int alignment = reg.count == 1 ? 1 : reg.file == File::scalar && reg.count > 2 ? 4 : 2;
    int first = std::max(reg.fixed, 0);
    while (reg.fixed < 0 && !fits(first, reg.count, life)) first += alignment;
    busy_.resize(std::max<int>(size(), first + reg.count));
    blockers_.resize(busy_.size());
    for (int i = first; i < first + reg.count; ++i)
      busy_[i].insert(first_ending_after(busy_[i], life.first), life);
    return first;
  }

  [[nodiscard]] int size() const { return static_cast<int>(busy_.size()); }

 private:
  static std::vector<Life>::const_iterator first_ending_after(const std::vector<Life>& lives, int time) {
    return std::ranges::lower_bound(lives, time, {}, &Life::last);
  }

  bool fits(int first, int count, const Life& life) {
    const auto overlaps = [&](const Life& other) {
      return other.first <= life.last && life.first <= other.last;
    };
    if (first < size() && overlaps(blockers_[first])) return false;
    if (first / kRegistersPerBank != (first + count - 1) / kRegistersPerBank) return false;
    for (int i = first; i < std::min(first + count, size()); ++i) {
      const auto next = first_ending_after(busy_[i], life.first);
      if (next == busy_[i].end() || !overlaps(*next)) continue;
      blockers_[i] = *next;
      return false;
    }
    return true;
  }

  std::vector<std::vector<Life>> busy_;  // by register, in order of time
  std::vector<Life> blockers_;           // by register, the life that was last in the way; it mostly is again
};

void check_limits(const Target& target, const RegisterCounts& counts, int vector_budget) {
  const int unified = round_up(counts.vgprs, kAccumulatorAlignment) + counts.agprs;
  if (counts.vgprs > target.vgprs || counts.agprs > target.agprs || unified > vector_budget) {
    throw OutOfRegisters(fmt::format(
        "the kernel needs {} vector and {} accumulator registers, and can have {} and {}, {} together",
        counts.vgprs, counts.agprs, target.vgprs, target.agprs, vector_budget));
  }
  if (counts.sgprs > target.sgprs) {
    throw OutOfScalars(counts.sgprs, target.sgprs);
  }
}

}  // namespace

Allocation allocate_registers(const Program& program, int vector_budget) {
  const std::vector<Life> life = lives(program);
  std::vector<int> order(life.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int id) { return life[id].last < 0; });
  std::vector<std::uint64_t> urgencies(life.size());
  for (const int id : order) {
    const VirtualRegister& reg = program.registers[id];
    // Named tuples first, so that single registers fill the holes between them and make none.
    const bool tuple = reg.count > 1 && !reg.name.empty();
    const std::uint64_t rank = (reg.fixed >= 0 ? 4 : 0) + (reg.low ? 2 : 0) + (tuple ? 1 : 0);
    urgencies[id] = rank << 32 | (life[id].last - life[id].first);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int id) { return urgencies[id]; });

  Allocation allocation{.first = std::vector<int>(life.size(), -1)};
  RegisterFile scalars;
  RegisterFile vectors;
  RegisterFile accumulators;
  for (const int id : order) {
    const VirtualRegister& reg = program.registers[id];
    RegisterFile& file = reg.file == File::scalar   ? scalars
                         : reg.file == File::vector ? vectors
                                                    : accumulators;
    allocation.first[id] = file.place(reg, life[id]);
    if (reg.low && allocation.first[id] >= kRegistersPerBank) {
      throw OutOfRegisters(fmt::format(
          "the block scales need more than the first {} vector registers, the only ones they can use",
          kRegistersPerBank));
    }
  }
  allocation.counts = {scalars.size(), vectors.size(), accumulators.size()};
  check_limits(*program.target, allocation.counts, vector_budget);
  return allocation;
}

void apply_allocation(Program& program, const Allocation& allocation) {
  for (Instruction& instruction : program.code) {
    for (Operand& operand : instruction.operands()) {
      Reg& reg = operand.reg;
      operand.origin = reg.id;
      if (reg.is_virtual()) reg = physical(reg.file, allocation.first[reg.id] + reg.first, reg.count);
    }
  }
  std::erase_if(program.code, [](const Instruction& instruction) {
    const bool moves =
        instruction.is(isa::s_mov_b32) || instruction.is(isa::s_mov_b64) || instruction.is(isa::v_mov_b32);
    return moves && instruction.operand[0] == instruction.operand[1];
  });
}

}  // namespace heddle::amd
