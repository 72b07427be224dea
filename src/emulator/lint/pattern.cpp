#include "emulator/lint/pattern.h"

#include <algorithm>
#include <initializer_list>
#include <span>

namespace heddle::emulator::lint {

Pattern::Pattern(const Gpu& gpu, std::string_view code)
    : bytes_(code.copy(reinterpret_cast<char*>(words_.data()), kBytes)), word_(words_[0]) {
  word_ >> 30 == 0b10 ? replace_scalar_fields() : replace_vector_fields(gpu);
}

void Pattern::replace_scalar_fields() {
  constexpr u32 kSop1 = 0x17D;
  constexpr u32 kSopc = 0x17E;
  constexpr u32 kSopp = 0x17F;
  const u32 encoding = word_ >> 23;
  family_ = Family::scalar;
  if (encoding != kSopc && encoding != kSopp) replace_scalar(16);
  if (encoding == kSopp || (word_ >> 28 == 0b1011 && encoding < kSop1))  // or SOPK
    return replace_constant(0, 16, 1, INT16_MAX, 0x1234);
  replace_scalar_source(0, 32);
  if (encoding != kSop1) replace_scalar_source(8, 32);
}

void Pattern::replace_vector_fields(const Gpu& gpu) {
  const auto access = [&](std::initializer_list<unsigned> registers, unsigned offset, unsigned offset_bits) {
    for (const unsigned first_bit : registers) replace_register(first_bit);
    replace(offset, offset_bits, 0);
    family_ = Family::access;
  };
  if (!bit(word_, 31)) {
    constexpr u32 kVop1 = 0x3F;
    constexpr u32 kVopc = 0x3E;
    if (word_ >> 25 != kVopc) replace_register(17);
    replace_source(0, 32);
    if (word_ >> 25 != kVop1) replace_register(9);
    return;
  }
  if (const u32 opcode = word_ >> 16; opcode == 0xD3AC || opcode == 0xCC35 || opcode == 0xCC3A) {
    // A matrix instruction behind the prefix that names its scales.
    replace_register(64);
    for (const unsigned first_bit : {96, 105, 114, 32, 41}) replace_source(first_bit, 128);
    return;
  }
  switch (word_ >> 26) {
    case 0b110100:
      if (gpu.vop3_literals) break;  // where VOP3 has moved on, these are image instructions
      [[fallthrough]];
    case 0b110011:  // VOP3P and VOP3
    case 0b110101:
      // The destination of a carry stays as it is, so it must not look like a fixed number. LLVM
      // ignores the lowest bit of a pair.
      if (const u32 carry = read(8, 7) & ~1U; carry != 0 && carry % kScalarStride == 0) break;
      replace_register(0);
      for (const unsigned first_bit : {32, 41, 50}) replace_source(first_bit, 64);
      break;
    case 0b110110: access({32, 40, 48, 56}, 0, 16); break;  // DS
    case 0b110111: access({32, 40, 56}, 0, 12); break;      // FLAT
    case 0b111000: access({32, 40}, 0, 12); break;          // MUBUF
    case 0b110001: access({32, 64}, 72, 23); break;         // VBUFFER, whose offset must not be negative
    case 0b111011: access({32, 55, 64}, 72, 24); break;     // VFLAT
    default: break;
  }
}

// No field crosses a word.
u32 Pattern::read(unsigned first_bit, unsigned bits) const {
  return field(words_[first_bit / 32], first_bit % 32, bits);
}

void Pattern::replace(unsigned first_bit, unsigned bits, u32 value) {
  u32& word = words_[first_bit / 32];
  word = with_field(word, first_bit % 32, bits, value);
}

void Pattern::replace_register(unsigned first_bit) {
  replace(first_bit, 8, vectors_.replace(read(first_bit, 8)));
}

void Pattern::replace_scalar(unsigned first_bit) {
  replace(first_bit, 7, scalars_.replace(read(first_bit, 7)));
}

// A source has a ninth bit, which is set for a vector register.
void Pattern::replace_source(unsigned first_bit, unsigned literal_bit) {
  read(first_bit + 8, 1) != 0 ? replace_register(first_bit) : replace_scalar_source(first_bit, literal_bit);
}

void Pattern::replace_scalar_source(unsigned first_bit, unsigned literal_bit) {
  constexpr u32 kZero = 128;
  constexpr u32 kLargestInline = 64;
  constexpr u32 kLiteral = 255;
  const u32 source = read(first_bit, 8);
  if (source < kZero) return replace_scalar(first_bit);
  if (source == kLiteral) return replace_constant(literal_bit, 32, kLargestInline + 1, INT32_MAX, 0x12345678);
  replace_constant(first_bit, 8, 1, kLargestInline, 41, kZero);
}

// Only positive constants are replaced, which are the same whether the opcode extends their sign or not.
void Pattern::replace_constant(unsigned first_bit, unsigned bits, u32 least, u32 most, u32 fixed, u32 bias) {
  const u32 original = read(first_bit, bits) - bias;
  if (constant_ || original < least || original > most) return;
  constant_ = {fixed, original};
  replace(first_bit, bits, fixed + bias);
}

bool Pattern::is_shown_by(const Instruction& decoded) const {
  const bool is_of_family =
      family_ == Family::scalar ? decoded.unit == Unit::salu || decoded.unit == Unit::branch
      : family_ == Family::vector
          ? decoded.uses_vector_alu()
          : decoded.unit == Unit::vector_memory || decoded.reads_lds || decoded.writes_lds;
  // These name registers in further fields, or halves of registers with a field's highest bit.
  const auto prints = [&](std::string_view part) {
    return decoded.text.find(part) != std::string_view::npos;
  };
  if (!is_of_family || std::ranges::any_of(std::array{"_dpp", "_sdwa", "::", ".l", ".h"}, prints))
    return false;
  u64 vectors = 0;
  u64 scalars = 0;
  int constants = 0;
  for (const Operand& operand : std::span(decoded.operands).first(decoded.operand_count)) {
    if (operand.is_vector() && !decltype(vectors_)::show(operand.reg % kFirstAgpr, vectors)) return false;
    if (operand.is_scalar() && scalars_.fields > 0 && !decltype(scalars_)::show(operand.reg, scalars))
      return false;
    if (is_fixed_constant(operand)) {
      ++constants;
    } else if (constant_ && operand.is_literal) {
      return false;  // this may be half of it
    }
  }
  return vectors == low_bits(vectors_.fields) && scalars == low_bits(scalars_.fields) &&
         constants == (constant_ ? 1 : 0);
}

bool Pattern::fits(const Instruction& decoded) const {
  return std::ranges::all_of(
      std::span(decoded.operands).first(decoded.operand_count), [&](const Operand& operand) {
        if (operand.count <= 1 || (!operand.is_vector() && scalars_.distance(operand.reg) == 0)) return true;
        const int first = operand.reg % kFirstAgpr + distance(operand.is_vector(), operand.reg);
        if (operand.is_vector()) return first % 2 == 0 && first + operand.count <= kFirstAgpr;
        return first % (operand.count > 2 ? 4 : 2) == 0 && first + operand.count <= kPlainScalars;
      });
}

void Pattern::restore(Instruction& decoded) const {
  for (Operand& operand : decoded.operands) {
    if (is_fixed_constant(operand)) operand.value = constant_->original;
    if (operand.is_vector() || operand.is_scalar()) operand.reg += distance(operand.is_vector(), operand.reg);
  }
  for (RegisterList* list : {&decoded.reads, &decoded.writes}) {
    RegisterList moved;
    for (Registers registers : *list) {
      registers.first += distance(registers.is_vector, registers.first);
      moved.add(registers);
    }
    *list = moved;
  }
  if (decoded.half) decoded.half->reg += distance(true, decoded.half->reg);
  decoded.word = word_;
}

}  // namespace heddle::emulator::lint
