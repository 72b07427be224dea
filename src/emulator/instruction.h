// A decoded instruction, in plain structs that know nothing of LLVM.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace heddle::emulator {

enum class Arch : std::uint8_t { gfx942, gfx950, gfx1250 };

constexpr int lanes_of(Arch arch) { return arch == Arch::gfx1250 ? 32 : 64; }
std::string_view name_of(Arch arch);

// Scalar registers share one numbering: s0 to s105, then these.
inline constexpr int kVcc = 106;
inline constexpr int kTtmp = 108;
inline constexpr int kM0 = 124;
inline constexpr int kExec = 126;
inline constexpr int kScc = 128;
inline constexpr int kNull = 130;  // reads as 0, whatever is written
inline constexpr int kScalarRegisters = 148;

// Vector registers too: v0 up, and on gfx942 and gfx950 a0 is number 256.
inline constexpr int kFirstAgpr = 256;

// Flat addresses with these upper halves lead to the LDS and to scratch.
inline constexpr std::uint64_t kSharedAperture = std::uint64_t{1} << 48;
inline constexpr std::uint64_t kPrivateAperture = std::uint64_t{2} << 48;

struct Operand {
  enum class Kind : std::uint8_t { off, vector, scalar, constant };
  Kind kind = Kind::off;
  std::uint8_t count = 0;  // registers in the tuple
  std::uint16_t reg = 0;   // the first of them, with the bits of s_set_vgpr_msb added
  bool neg = false;
  bool abs = false;
  bool sext = false;
  bool high = false;        // the upper half of the register: v1.h
  bool is_real = false;     // a constant such as 0.5; `value` has its f32 bits until the opcode is bound
  bool is_literal = false;  // 32 bits that follow the instruction, as opposed to an inline constant
  std::uint64_t value = 0;  // of a constant

  [[nodiscard]] bool is_vector() const { return kind == Kind::vector; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_constant() const { return kind == Kind::constant; }
};

// Consecutive registers of one file.
struct Registers {
  std::uint16_t first = 0;
  std::uint8_t count = 0;
  bool is_vector = false;

  [[nodiscard]] bool overlaps(const Registers& other) const {
    return is_vector == other.is_vector && first < other.first + other.count && other.first < first + count;
  }
  bool operator==(const Registers&) const = default;
};

inline Registers registers_of(const Operand& operand) {
  if (!operand.is_vector() && !operand.is_scalar()) return {};
  return {operand.reg, operand.count, operand.is_vector()};
}

class RegisterList {
 public:
  void add(Registers registers) {
    if (registers.count != 0) items_.at(size_++) = registers;
  }
  [[nodiscard]] const Registers* begin() const { return items_.data(); }
  [[nodiscard]] const Registers* end() const { return items_.data() + size_; }
  [[nodiscard]] bool overlaps(const Registers& registers) const {
    for (const Registers& item : *this) {
      if (item.overlaps(registers)) return true;
    }
    return false;
  }

 private:
  std::array<Registers, 10> items_;
  std::uint8_t size_ = 0;
};

// Where an instruction is sent.
enum class Unit : std::uint8_t {
  salu,
  branch,          // taken or not; s_setpc and s_swappc too
  nop,             // s_nop and s_sleep: see `idle_cycles`
  hint,            // s_delay_alu, s_clause, s_setprio, s_set_vgpr_msb and their like
  wait,            // see `wait_for`
  barrier,         // s_barrier: signal and wait in one
  barrier_signal,  // the barrier's number is operand 0
  barrier_wait,
  end,
  valu,
  transcendental,
  matrix,
  lds,            // ds_*, permutes included
  scalar_memory,  // s_load and its like
  vector_memory,  // buffer_*, global_* and flat_*: to or from registers or LDS, and cache controls
  tensor,         // the tensor data mover
  invalid,        // undecodable or unknown; an error if a wave gets there
};

// The queues that waits count. On gfx942 and gfx950 `load` is vmcnt, which counts stores as well, and
// lgkmcnt is the sum of `lds` and `scalar`: a wait on it sets both.
enum class Counter : std::uint8_t { load, store, lds, scalar, async, tensor, none };
inline constexpr int kCounters = 6;
inline constexpr std::uint8_t kNoWait = 255;

struct Wave;

namespace matrix {
struct Operation;
}

struct Instruction {
  std::string_view text;       // as LLVM prints it
  std::string_view mnemonic;   // without _e32, _e64, _dpp or _sdwa
  std::string_view modifiers;  // the text after the operands: "offen offset:16 sc1"
  std::uint32_t index = 0;     // in Kernel::instructions
  std::uint32_t offset = 0;    // of its first byte in the code section
  std::uint8_t bytes = 0;

  std::uint8_t operand_count = 0;
  std::array<Operand, 6> operands;  // in printed order, so destinations first

  // What it does, for the checks and the cycle model.
  Unit unit = Unit::invalid;
  Counter counter = Counter::none;  // the one that it raises
  RegisterList reads;               // implicit ones included, but not the EXEC that masks its lanes
  RegisterList writes;
  bool loads = false;   // from global memory
  bool stores = false;  // to global memory; an atomic does both
  bool reads_lds = false;
  bool writes_lds = false;
  std::uint8_t lane_bytes = 0;  // that each lane moves at one address (ds_read2 has two addresses)
  std::uint16_t idle_cycles = 0;
  std::int32_t target = -1;  // a direct branch's destination, as an index
  std::array<std::uint8_t, kCounters> wait_for = {kNoWait, kNoWait, kNoWait, kNoWait, kNoWait, kNoWait};
  const matrix::Operation* matrix = nullptr;
  bool is_dpp = false;
  bool shifts_result = false;   // puts a narrow result anywhere but at the bottom of its register
  bool keeps_old_bits = false;  // of a register that it writes, even in an active lane
  bool synchronises = false;    // an atomic, or a load narrow and coherent enough to poll a flag
  bool undeclared = false;      // names a register that the kernel does not declare

  std::uint32_t register_mode = 0;  // the one that its vector operands were resolved under (isa/binder.h)
  std::function<void(Wave&, const Instruction&)> execute;

  // A modifier's value as printed ("16", "[0,1]", "MATRIX_FMT_FP4"); "" for a bare flag such as "offen".
  [[nodiscard]] std::optional<std::string_view> modifier(std::string_view name) const;
  // As a number. In a list such as op_sel:[0,1], item i is bit i.
  [[nodiscard]] std::int64_t number(std::string_view name, std::int64_t absent = 0) const;
};

}  // namespace heddle::emulator
