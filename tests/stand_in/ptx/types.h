// PTX's types, and the values that their bits stand for.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "problem/data_type.h"
#include "program.h"

namespace heddle::stand_in::ptx {

struct Type {
  enum class Kind { unsigned_integer, signed_integer, floating };

  std::string_view name;
  int bits;  // of one element
  Kind kind = Kind::unsigned_integer;
  DataType format = DataType::f32;  // of a float
  int count = 1;                    // of the elements that are packed in a register

  [[nodiscard]] bool is_float() const { return kind == Kind::floating; }
  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_integer; }
  [[nodiscard]] int bytes() const { return bits * count / 8; }
  [[nodiscard]] Word mask() const { return ~Word{0} >> (64 - bits); }
  [[nodiscard]] Word sign() const { return is_signed() ? Word{1} << (bits - 1) : 0; }

  // An integer, with its sign or with zeros in the upper bits.
  [[nodiscard]] Word extend(Word word) const { return ((word & mask()) ^ sign()) - sign(); }
  // A word that orders as the integer does.
  [[nodiscard]] Word rank(Word word) const { return (word & mask()) ^ sign(); }
  // The integer nearest to a whole number. NaN gives 0.
  [[nodiscard]] Word saturate(long double whole) const;

  [[nodiscard]] double value(Word word, int element = 0) const;
  // A float's bits, rounded to nearest even. The 8-bit ones saturate.
  [[nodiscard]] Word code(double value) const;
};

const Type* find_type(std::string_view name);
const Type& type_named(std::string_view name);

inline float as_float(Word word) { return std::bit_cast<float>(static_cast<std::uint32_t>(word)); }
inline Word as_word(float value) { return std::bit_cast<std::uint32_t>(value); }

// What atomics and reductions make of the old value and their operand.
using Combine = std::function<Word(Word old, Word operand)>;
Combine combination(std::string_view operation, const Type& type);

}  // namespace heddle::stand_in::ptx
