// Computes the address of each lane of a vector memory instruction, and decodes the instruction's coherence.
#pragma once

#include <array>

#include "emulator/checks/global_races.h"
#include "emulator/isa/opcodes.h"

namespace heddle::emulator {

// A buffer's descriptor, in four scalar registers.
struct BufferDescriptor {
  BufferDescriptor(Wave& wave, const Instruction& instruction, const Operand& registers);

  u64 base;
  u64 records;  // in bytes; a 32-bit size counts strides if the access is indexed
  u32 stride;
  bool is_swizzled;
  bool adds_lane;           // the lane's number is added to the index
  bool checks_stride;       // an offset must stay within its record
  u8 oob_select = 0;        // how bounds are checked, where the descriptor says so
  bool is_unbound = false;  // it has no format, and so admits no vector access
};

enum class Segment : u8 { buffer, global, flat, scratch };

struct LaneAddresses {
  std::array<u64, kMaxLanes> address;
  std::array<u8, kMaxLanes> bytes;  // how many of the lane's bytes the descriptor admits
};

// The operands and modifiers that make up an address.
class Addressing {
 public:
  // `vector` and `scalar` are the indices of those operands; a buffer's offset follows its descriptor. Either
  // may be absent or off.
  Addressing(Binding& binding, Segment segment, int vector, int scalar, int bytes);

  // A scratch address comes back in the private aperture.
  void compute(Wave& wave, const Instruction& instruction, u64 active, LaneAddresses& lanes) const;
  [[nodiscard]] i64 offset() const { return offset_; }

 private:
  void in_buffer(Wave& wave, const Instruction& instruction, u64 active, LaneAddresses& lanes) const;

  Segment segment_;
  Operand vector_;
  Operand scalar_;
  Operand buffer_offset_;
  i64 offset_;
  u32 bytes_;
  u32 scale_;
  bool has_index_;
  bool has_offset_;
};

// These read the modifiers sc0, sc1, glc, scope and th.
bool is_device_scope(const Binding& binding);
Coherence coherence_of_atomic(const Binding& binding);
bool returns_old_value(const Binding& binding);

}  // namespace heddle::emulator
