// The AMD IR: a flat list of machine instructions with labels. Registers are virtual until allocated and may
// be written many times. Each instruction declares all that it reads and writes, LDS included, so that passes
// can derive its waits and hazards from whatever order it ends up in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "amd/codegen/ir/isa.h"
#include "amd/schedule/custom/stream.h"
#include "amd/target/matrix_instruction.h"
#include "amd/target/target.h"

namespace heddle::amd {

enum class File : std::uint8_t { none, scalar, vector, accumulator, trap, special };
enum class Special : std::uint8_t { m0, exec, vcc, scc, null, off };

// Consecutive registers: part of the virtual register `id`, or physical ones.
struct Reg {
  static constexpr int kPhysical = -1;

  int id = kPhysical;
  File file = File::none;
  std::int16_t first = 0;
  std::int16_t count = 0;

  [[nodiscard]] Reg slice(int start, int length) const {
    return {id, file, static_cast<std::int16_t>(first + start), static_cast<std::int16_t>(length)};
  }
  Reg operator[](int i) const { return slice(i, 1); }
  [[nodiscard]] bool is_virtual() const { return id != kPhysical; }
  [[nodiscard]] bool per_lane() const { return file == File::vector || file == File::accumulator; }
  [[nodiscard]] bool overlaps(const Reg& other) const {
    return file == other.file && id == other.id && first < other.first + other.count &&
           other.first < first + count;
  }
  bool operator==(const Reg&) const = default;
};

constexpr Reg physical(File file, int first, int count = 1) {
  return {Reg::kPhysical, file, static_cast<std::int16_t>(first), static_cast<std::int16_t>(count)};
}

inline constexpr Reg kM0 = physical(File::special, static_cast<int>(Special::m0));
inline constexpr Reg kExec = physical(File::special, static_cast<int>(Special::exec));
inline constexpr Reg kVcc = physical(File::special, static_cast<int>(Special::vcc));
inline constexpr Reg kScc = physical(File::special, static_cast<int>(Special::scc));
inline constexpr Reg kNull = physical(File::special, static_cast<int>(Special::null));
inline constexpr Reg kOff = physical(File::special, static_cast<int>(Special::off));

// The regions of a GEMM kernel. Each but the prologue starts at a label of its name, and lasts until the next
// one starts. A region can occur several times, or not at all.
enum class Region : std::uint8_t {
  prologue,
  preloop,
  main_loop,
  main_loop_end,
  ngll,  // the next to last iteration, which loads nothing
  nll,   // the last iteration, which reads nothing ahead either
  blocks_done,
  tail,
  epilogue,
};

struct Label {
  int id = -1;
  std::optional<Region> starts;
};

// A register or a 32-bit constant. In a branch or a label, the constant is the label's id.
struct Operand {
  Reg reg;
  std::int32_t value = 0;
  int origin = Reg::kPhysical;  // once allocated, the virtual register that it was

  Operand(Reg r) : reg(r) {}
  Operand(int constant = 0) : value(constant) {}
  Operand(std::uint32_t bits) : value(static_cast<std::int32_t>(bits)) {}

  [[nodiscard]] bool is_constant() const { return reg.file == File::none; }
  // A literal is a constant that takes a dword of its own in the encoding.
  [[nodiscard]] bool is_literal() const { return is_constant() && (value < -16 || value > 64); }
  bool operator==(const Operand& other) const { return reg == other.reg && value == other.value; }
};

// What an instruction does to the LDS ring of one tensor. The ring has a read and a write position.
struct LdsEffect {
  enum class Kind : std::uint8_t {
    none,
    read,          // `tiles` of the buffer at the read position
    write,         // `tiles` of the buffer at the write position
    advance_read,  // moves that position to the next buffer
    advance_write,
    meeting,  // a barrier before which every LDS instruction is complete, also those outside the rings
    fence,    // a barrier before which every access is complete, and behind which all positions are buffer 0
  };
  Kind kind = Kind::none;
  std::uint8_t tensor = 0;
  std::int16_t first_tile = 0;
  std::int16_t end_tile = INT16_MAX;
  std::uint8_t buffers_ahead = 0;  // the access is so many buffers past the position
  bool next_too = false;           // it also touches the next tensor's ring, at the same position
};

struct Modifiers {
  std::uint8_t cache_policy = 0;         // amd/plan/cache_policy.h
  PerSide<std::uint8_t> scale_select{};  // the byte (MFMA) or half-wave (WMMA) with each input's scales
  PerSide<bool> reuse{};                 // the next matrix instruction has the same input

  bool operator==(const Modifiers&) const = default;
};

struct Instruction {
  static constexpr int kMaxOperands = 6;

  const Opcode* op = nullptr;
  std::array<Operand, kMaxOperands> operand{};  // in the order of the assembly
  int operand_count = 0;
  int offset = 0;  // of a memory access, in bytes
  Modifiers modifiers;
  const MatrixInstruction* matrix = nullptr;
  LdsEffect lds;
  custom::StreamId stream;       // of an instruction in the pipelined loops
  std::optional<Region> starts;  // of a label
  int site = -1;                 // of a buffer load of the pipelined loops, in Context::load_sites
  // Marks a branch over code whose results a later branch, on the same condition, also skips the uses of. All
  // counters are drained ahead of it, and the analysis of LDS assumes that the skipped code has run.
  bool settles = false;
  // A program may have one flag whose value the analyses follow, so that code can serve two paths. This is
  // the value that the instruction gives it or, of a conditional branch, the value with which that is taken.
  std::optional<bool> flag;
  std::string comment;  // for people; the generator never reads it

  [[nodiscard]] std::span<Operand> operands() { return std::span(operand).first(operand_count); }
  [[nodiscard]] std::span<const Operand> operands() const { return std::span(operand).first(operand_count); }
  [[nodiscard]] std::span<const Operand> results() const { return operands().first(op->results); }
  [[nodiscard]] std::span<const Operand> sources() const {
    return operands().subspan(op->has(kReadsResult) ? 0 : op->results);
  }
  [[nodiscard]] bool is(const Opcode& opcode) const { return op == &opcode; }
  [[nodiscard]] bool in(Unit unit) const { return op->unit == unit; }
  [[nodiscard]] bool is_vector_memory() const {
    return in(Unit::load) || in(Unit::store) || in(Unit::prefetch);
  }
  [[nodiscard]] bool jumps() const { return in(Unit::branch) && !is(isa::s_endpgm); }
  [[nodiscard]] bool falls_through() const { return !is(isa::s_branch) && !is(isa::s_endpgm); }
  // The number of a matrix instruction's C operand.
  [[nodiscard]] int addend() const { return is(isa::sparse_matrix) ? 0 : 3; }
  [[nodiscard]] int label() const { return operand[0].value; }

  // These include the registers that an instruction uses implicitly: SCC, M0 and EXEC.
  [[nodiscard]] bool reads(const Reg& reg) const;
  [[nodiscard]] bool writes(const Reg& reg) const;
};

Instruction instruction(const Opcode& op, std::initializer_list<Operand> operands = {});

using Code = std::vector<Instruction>;

struct VirtualRegister {
  File file;
  int count;
  std::string name;  // for `heddle explain`, which leaves out registers without one
  bool low = false;  // must lie among the first 256
  int fixed = -1;    // where the hardware puts it at launch
};

struct Program {
  const Target* target = nullptr;
  Code code;
  std::vector<VirtualRegister> registers;
  std::vector<std::string> labels;
  std::vector<int> ring_buffers;  // by tensor

  // The index in `code` of each label.
  [[nodiscard]] std::vector<int> label_positions() const;
};

}  // namespace heddle::amd
