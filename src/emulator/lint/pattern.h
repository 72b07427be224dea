// Most instructions differ from some earlier one only in their registers, a constant or their offset. A
// pattern is an encoding with fixed numbers in those fields, so that one decoding serves all such
// instructions.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "emulator/decode/instruction.h"

namespace heddle::emulator::lint {

class Pattern {
 public:
  static constexpr std::size_t kBytes = 20;  // of the longest encoding

  // The pattern of the instruction that `code` starts with.
  Pattern(const Gpu& gpu, std::string_view code);

  [[nodiscard]] std::string_view code() const {
    return {reinterpret_cast<const char*>(words_.data()), bytes_};
  }
  [[nodiscard]] bool replaces_any() const {
    return vectors_.fields > 0 || scalars_.fields > 0 || constant_ || family_ == Family::access;
  }
  // Whether decoding code() gave an instruction whose registers and constant are just the fixed numbers. The
  // fields are a guess from the encoding's family, and this is the proof that they fit its opcode.
  [[nodiscard]] bool is_shown_by(const Instruction& decoded) const;
  // Whether the original's registers make valid tuples in the place of that instruction's.
  [[nodiscard]] bool fits(const Instruction& decoded) const;
  // Gives it the original's registers, constant and first word. Its text and modifiers remain the pattern's.
  void restore(Instruction& decoded) const;

 private:
  enum class Family : u8 { scalar, vector, access };

  // Field n of a file gets the register kStride * n, which leaves room for the widest tuple. Register 0
  // stays, since that is also what a field holds that the opcode does not use. So do those from kEnd on.
  template <int kStride, int kEnd>
  struct Renumbering {
    int fields = 0;
    std::array<i16, (kEnd - 1) / kStride + 1> distances = {};  // by field, from its number to the original's

    // Returns the number that takes the register's place.
    int replace(int reg) {
      if (reg == 0 || reg >= kEnd || fields + 1 == std::ssize(distances)) return reg;
      ++fields;
      distances[fields] = reg - kStride * fields;
      return kStride * fields;
    }
    [[nodiscard]] int distance(int reg) const { return reg < kEnd ? distances[reg / kStride] : 0; }
    // Adds the register's field to those that are `shown`. Returns false if it is no field's, or is there
    // already.
    static bool show(int reg, u64& shown) {
      if (reg == 0 || reg >= kEnd) return true;
      if (reg % kStride != 0 || bit(shown, reg / kStride - 1)) return false;
      shown |= u64{1} << (reg / kStride - 1);
      return true;
    }
  };
  static constexpr int kVectorStride = 40;
  static constexpr int kScalarStride = 20;
  static constexpr int kPlainScalars = 100;  // on some GPUs, higher numbers name special registers

  struct Constant {
    u32 fixed;
    u32 original;
  };

  void replace_scalar_fields();
  void replace_vector_fields(const Gpu& gpu);
  void replace_register(unsigned first_bit);
  void replace_source(unsigned first_bit, unsigned literal_bit);
  void replace_scalar(unsigned first_bit);
  void replace_scalar_source(unsigned first_bit, unsigned literal_bit);
  void replace_constant(unsigned first_bit, unsigned bits, u32 least, u32 most, u32 fixed, u32 bias = 0);
  void replace(unsigned first_bit, unsigned bits, u32 value);
  [[nodiscard]] u32 read(unsigned first_bit, unsigned bits) const;
  [[nodiscard]] int distance(bool is_vector, int reg) const {
    return is_vector ? vectors_.distance(reg % kFirstAgpr) : scalars_.distance(reg);
  }
  [[nodiscard]] bool is_fixed_constant(const Operand& operand) const {
    return constant_ && operand.is_constant() && operand.value == constant_->fixed;
  }

  std::array<u32, kBytes / 4> words_ = {};
  std::size_t bytes_;
  u32 word_;
  Family family_ = Family::vector;
  Renumbering<kVectorStride, kFirstAgpr> vectors_;
  Renumbering<kScalarStride, kPlainScalars> scalars_;
  std::optional<Constant> constant_;
};

}  // namespace heddle::emulator::lint
