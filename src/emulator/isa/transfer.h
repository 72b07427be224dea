// The parts that memory instructions share: widths, copies to and from registers, transposes and atomics.
#pragma once

#include <array>
#include <optional>

#include "emulator/isa/opcodes.h"

namespace heddle::emulator {

// What one lane moves.
struct Width {
  u8 bytes = 4;
  bool is_signed = false;
  bool is_half = false;   // d16: it is extended to 16 bits, and fills half a register
  bool is_upper = false;  // d16_hi

  [[nodiscard]] int words() const { return (bytes + 3) / 4; }
};

// Parses the end of a mnemonic, in any target's spelling: "dwordx4", "ubyte_d16_hi", "d16_i8", "b96".
// Throws Unsupported.
Width width_named(std::string_view suffix);

// Sets Instruction::half for a load into `data`, or a store from it.
void declare_half(Binding& binding, const Operand& data, Width width, bool loads);

// Each lane's bytes between memory and registers, with the shadow that marks their undefined bits.
struct LaneData {
  static constexpr int kBytes = 16;
  using Bytes = std::array<std::array<u8, kBytes>, kMaxLanes>;
  alignas(16) Bytes data;
  alignas(16) Bytes undefined;
};

// Copies a store's registers to byte `at` of each lane.
void take_from_registers(Wave& wave, int reg, Width width, LaneData& lanes, int at = 0);
// Copies byte `at` onward of the `active` lanes into a load's registers.
void put_in_registers(Wave& wave, const Instruction& instruction, int reg, Width width, const LaneData& lanes,
                      u64 active, int at = 0);

// A load that exchanges elements between lanes.
struct Transpose {
  u8 bytes;
  u8 element_bits;
  u8 group;  // lane l gets element l % group of its sources
  int (*source_lane)(int lane, int element);
  bool is_strict = false;  // every lane must be active, and every address aligned

  void apply(LaneData& data, int lanes) const;
};

// Parses the end of a mnemonic: "b64_tr_b16", "tr8_b64".
std::optional<Transpose> transpose_named(std::string_view suffix, bool is_from_lds);

struct Atomic {
  u8 bytes = 4;
  bool is_real = false;
  bool has_second = false;  // a value to compare with
  u64 (*change)(u64 old, u64 data, u64 second) = nullptr;
};

// Parses the end of a mnemonic: "smax_x2", "add_rtn_u32", "pk_add_bf16". Throws Unsupported.
Atomic atomic_named(std::string_view suffix);

}  // namespace heddle::emulator
