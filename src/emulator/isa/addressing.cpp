#include "emulator/isa/addressing.h"

#include <algorithm>

#include "emulator/checks/uninitialised.h"
#include "emulator/machine/wave.h"

namespace heddle::emulator {
namespace {

// The bytes that OOB_SELECT admits from an address on. Only its raw mode counts the scalar offset.
i64 selected_room(const BufferDescriptor& buffer, u64 index, u32 own_offset, u64 shared_offset) {
  constexpr i64 kAll = INT32_MAX;
  if (buffer.is_unbound) return 0;
  switch (buffer.oob_select) {
    case 0: return index < buffer.records ? i64{buffer.stride} - own_offset : 0;
    case 1: return index < buffer.records ? kAll : 0;
    case 2: return buffer.records != 0 ? kAll : 0;
    default: return static_cast<i64>(buffer.records - shared_offset - own_offset);
  }
}

}  // namespace

BufferDescriptor::BufferDescriptor(Wave& wave, const Instruction& instruction, const Operand& registers) {
  constexpr std::array<u32, 4> kEmpty = {};
  const bool is_undefined =
      require_defined(wave, instruction, registers_of(registers), 1, "a buffer's descriptor") != 0;
  const u32* words = is_undefined ? kEmpty.data() : wave.registers.scalars() + registers.reg;
  const bool is_wide = wave.gpu.buffer_layout == BufferLayout::records45;
  constexpr std::array<u32, 4> kStrideScales = {1, 4, 8, 32};
  base = wide_field(words, 0, is_wide ? 57 : 48);
  records = is_wide ? wide_field(words, 57, 45) : words[2];
  stride = is_wide ? wide_field(words, 108, 14) * kStrideScales[wide_field(words, 122, 2)]
                   : wide_field(words, 48, 14);
  is_swizzled = wide_field(words, is_wide ? 124 : 63, 1) != 0;
  adds_lane = !is_wide && wide_field(words, 119, 1) != 0;
  checks_stride = is_wide && wide_field(words, 125, 1) != 0;
  if (wave.gpu.buffer_layout != BufferLayout::records32_oob_select) return;
  is_swizzled = wide_field(words, 62, 2) != 0;
  oob_select = wide_field(words, 124, 2);
  is_unbound = wide_field(words, 108, 6) == 0;
}

Addressing::Addressing(Binding& binding, Segment segment, int vector, int scalar, int bytes)
    : segment_(segment),
      offset_(binding.instruction.number("offset")),
      bytes_(bytes),
      scale_(binding.has("scale_offset") ? bytes : 1),
      has_index_(binding.has("idxen")),
      has_offset_(binding.has("offen")) {
  if (binding.has("tfe")) throw Unsupported{"the emulator does not know tfe"};
  if (binding.has(vector)) vector_ = binding.read(vector, Slot::src0);
  if (binding.has(scalar) || segment == Segment::buffer) scalar_ = binding.read(scalar);
  if (segment == Segment::buffer) buffer_offset_ = binding.read(scalar + 1);
}

void Addressing::in_buffer(Wave& wave, const Instruction& instruction, u64 active,
                           LaneAddresses& lanes) const {
  const BufferDescriptor buffer(wave, instruction, scalar_);
  if (buffer.is_swizzled || buffer.adds_lane)
    wave.fail(instruction, "the emulator does not know swizzled or per-lane buffers");
  require_defined(wave, instruction, registers_of(buffer_offset_), 1, "an offset in a buffer");
  const bool is_wide = wave.gpu.buffer_layout == BufferLayout::records45;
  const u64 shared_offset = static_cast<u32>(wave.registers.value(buffer_offset_));
  const u32* indices = wave.registers.vector(vector_.reg);
  const u32* offsets = has_index_ ? indices + wave.lanes : indices;
  for (const int lane : Lanes(active)) {
    const u64 index = has_index_ ? indices[lane] : 0;
    const u64 own_offset = u64{has_offset_ ? offsets[lane] : 0} + offset_;
    const u64 offset = shared_offset + (is_wide ? own_offset : static_cast<u32>(own_offset));
    const u64 start = index * buffer.stride + offset;
    auto room = static_cast<i64>(buffer.records - start);
    if (!is_wide && has_index_ && buffer.stride != 0) room = index < buffer.records ? bytes_ : 0;
    if (buffer.checks_stride) room = std::min<i64>(room, buffer.stride - offset);
    if (wave.gpu.buffer_layout == BufferLayout::records32_oob_select)
      room = selected_room(buffer, index, own_offset, shared_offset);
    lanes.address[lane] = buffer.base + start;
    lanes.bytes[lane] = room >= bytes_ ? bytes_ : std::max<i64>(room, 0) / 4 * 4;
  }
}

void Addressing::compute(Wave& wave, const Instruction& instruction, u64 active, LaneAddresses& lanes) const {
  require_defined(wave, instruction, registers_of(vector_), active, "an address");
  if (segment_ == Segment::buffer) return in_buffer(wave, instruction, active, lanes);
  require_defined(wave, instruction, registers_of(scalar_), 1, "an address");
  const u64 base = wave.registers.value(scalar_) + offset_;
  const u32* words = wave.registers.vector(vector_.reg);
  for (const int lane : Lanes(active)) {
    u64 own = vector_.is_vector() ? words[lane] : 0;
    if (vector_.count == 2) {
      own |= u64{words[wave.lanes + lane]} << 32;
    } else if (wave.gpu.signed_global_offsets) {
      own = sign_extend(own, 32) * scale_;
    }
    lanes.address[lane] =
        segment_ == Segment::scratch ? kPrivateAperture | static_cast<u32>(base + own) : base + own;
    lanes.bytes[lane] = bytes_;
  }
}

bool is_device_scope(const Binding& binding) {
  const std::optional<std::string_view> scope = binding.instruction.modifier("scope");
  return binding.has("sc1") || binding.has("glc") || scope == "SCOPE_DEV" || scope == "SCOPE_SYS";
}

Coherence coherence_of_atomic(const Binding& binding) {
  return !binding.gpu.scoped_atomics || is_device_scope(binding) ? Coherence::atomic : Coherence::cached;
}

bool returns_old_value(const Binding& binding) {
  return binding.has("sc0") || binding.has("glc") ||
         binding.instruction.modifier("th").value_or("").ends_with("RETURN");
}

}  // namespace heddle::emulator
