// A decoded instruction, as plain structs that do not depend on LLVM. The rules, the checks and the cycle
// model all work from these.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "emulator/decode/bits.h"
#include "emulator/target/gpu.h"

namespace heddle::emulator {

// Scalar registers share one numbering: s0 to s105, then these.
inline constexpr int kVcc = 106;
inline constexpr int kTtmp = 108;
inline constexpr int kM0 = 124;
inline constexpr int kExec = 126;
inline constexpr int kScc = 128;
inline constexpr int kNull = 130;  // reads as 0, whatever is written
inline constexpr int kScalarRegisters = 148;

// Vector registers share one numbering too: v0 is 0, and where there are AGPRs, a0 is 256.
inline constexpr int kFirstAgpr = 256;

// Flat addresses with these upper halves lead to the LDS and to scratch.
inline constexpr u64 kSharedAperture = u64{1} << 48;
inline constexpr u64 kPrivateAperture = u64{2} << 48;

struct Operand {
  enum class Kind : u8 { off, vector, scalar, constant };
  Kind kind = Kind::off;
  u8 count = 0;  // registers in the tuple
  u16 reg = 0;   // the first of them, with the bits of s_set_vgpr_msb added
  bool neg = false;
  bool abs = false;
  bool sext = false;
  bool high = false;        // the upper half of the register: v1.h
  bool is_real = false;     // a constant such as 0.5; `value` has its f32 bits until the opcode is bound
  bool is_literal = false;  // 32 bits that follow the instruction, as opposed to an inline constant
  u64 value = 0;            // of a constant

  [[nodiscard]] bool is_vector() const { return kind == Kind::vector; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_constant() const { return kind == Kind::constant; }
};

// Consecutive registers of one file.
struct Registers {
  u16 first = 0;
  u8 count = 0;
  bool is_vector = false;

  [[nodiscard]] bool overlaps(const Registers& other) const {
    return is_vector == other.is_vector && first < other.first + other.count && other.first < first + count;
  }
  [[nodiscard]] bool is_null() const { return !is_vector && first == kNull; }
  bool operator==(const Registers&) const = default;
};

inline constexpr Registers kSccRegister{kScc, 1, false};
inline constexpr Registers kM0Register{kM0, 1, false};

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
    return std::ranges::any_of(*this, [&](const Registers& item) { return item.overlaps(registers); });
  }

 private:
  std::array<Registers, 10> items_;
  u8 size_ = 0;
};

// The part of the compute unit that an instruction is issued to.
enum class Unit : u8 {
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

// A wave's memory operations go into queues, and a wait counter counts the unfinished ones (rules/waits.h).
// `issued_vector` is no real queue: it numbers the `load` operations that have reached an in-order cache.
enum class Queue : u8 { load, store, lds, scalar, async_load, tensor, async_store, issued_vector, none };
inline constexpr int kQueues = 8;

// Each counter counts the queue of its name. Without a store counter, `load` is vmcnt and counts stores as
// well. Without split counters, lgkmcnt is the sum of `lds` and `scalar`, so a wait on it sets both.
enum class Counter : u8 { load, store, lds, scalar, async, tensor, none };
inline constexpr int kCounters = 6;

// By counter, how many operations a wait lets stay unfinished.
using WaitCounts = std::array<u8, kCounters>;
inline constexpr u8 kNoWait = 255;
inline constexpr WaitCounts kNoWaits = {kNoWait, kNoWait, kNoWait, kNoWait, kNoWait, kNoWait};

inline constexpr u32 kMsbModeMask = 0xFF;  // the bits of s_set_vgpr_msb that are the new register mode

// The half of a vector register that holds a narrow load's or store's data.
struct RegisterHalf {
  u16 reg;
  bool is_upper;
};

struct Wave;

namespace matrix {
struct Operation;
}

struct Instruction {
  std::string_view text;       // as LLVM prints it
  std::string_view mnemonic;   // without _e32, _e64, _dpp or _sdwa
  std::string_view modifiers;  // the text after the operands: "offen offset:16 sc1"
  u32 index = 0;               // in Kernel::instructions
  u32 offset = 0;              // of its first byte in the code section
  u8 bytes = 0;
  u32 word = 0;  // the first dword of the encoding
  // The register mode changes which vector registers the operands name. It is the byte of s_set_vgpr_msb, or
  // the index and the four enables of s_set_gpr_idx_on. An instruction is bound under one mode, so that its
  // registers are constants.
  u32 register_mode = 0;

  u8 operand_count = 0;
  std::array<Operand, 6> operands;  // in printed order, so destinations first

  // What the instruction does. Binding fills these in (isa/binder.h).
  Unit unit = Unit::invalid;
  Queue queue = Queue::none;
  RegisterList reads;  // implicit ones included, but not the EXEC that masks its lanes
  RegisterList writes;
  bool loads = false;   // from global memory
  bool stores = false;  // to global memory; an atomic does both
  bool reads_lds = false;
  bool writes_lds = false;
  u8 lane_bytes = 0;    // what each lane moves at one address (ds_read2 has two addresses)
  u16 idle_cycles = 0;  // of an s_nop
  i32 target = -1;      // a direct branch's destination, as an index
  WaitCounts wait_for = kNoWaits;
  std::optional<RegisterHalf> half;  // where a GPU loads halves apart, and the other one is left alone
  const matrix::Operation* matrix = nullptr;
  bool is_dpp = false;
  bool shifts_result = false;   // puts a narrow result anywhere but at the bottom of its register
  bool keeps_old_bits = false;  // leaves part of a destination unchanged, even in an active lane
  bool synchronises = false;    // an atomic, or a load narrow and coherent enough to poll a flag
  bool undeclared = false;      // names a register that the kernel does not declare

  std::function<void(Wave&, const Instruction&)> execute;

  [[nodiscard]] bool is_valu() const { return unit == Unit::valu || unit == Unit::transcendental; }
  [[nodiscard]] bool uses_vector_alu() const { return is_valu() || unit == Unit::matrix; }
  [[nodiscard]] bool is_packed_f32() const {
    return mnemonic.starts_with("v_pk_") && mnemonic.ends_with("_f32");
  }
  [[nodiscard]] bool is_global_atomic() const { return loads && stores; }
  [[nodiscard]] bool is_lds_atomic() const { return reads_lds && writes_lds; }

  // A modifier's value as printed ("16", "[0,1]", "MATRIX_FMT_FP4"); "" for a bare flag such as "offen".
  [[nodiscard]] std::optional<std::string_view> modifier(std::string_view name) const;
  // The same as a number. In a list such as op_sel:[0,1], item i is bit i.
  [[nodiscard]] i64 number(std::string_view name, i64 absent = 0) const;
};

}  // namespace heddle::emulator
