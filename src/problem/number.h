// Conversions between each DataType's bits and double, which holds all of their values exactly. A complex
// type is converted one part at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "problem/data_type.h"

namespace heddle {

// The layout of a double, for code that takes one apart or builds one from bits.
inline constexpr int kDoubleBias = 1023;
inline constexpr int kDoubleMantissaBits = 52;

double decode(DataType type, std::uint64_t code);

// Rounds to nearest, ties to even. Too large a value becomes infinity in the floats of 16 bits or
// more, and the largest finite value in the other types. NaN becomes 0 in a type that has none.
std::uint64_t encode(DataType type, double value);

inline double rounded(DataType type, double value) { return decode(type, encode(type, value)); }

// A byte that, repeated, is NaN; in a type without NaN, a value large enough to spoil a sum.
std::uint8_t poison_byte(DataType type);

// These two read and write the element of a packed array that starts at the given bit.
std::uint64_t load_element(DataType type, std::string_view bytes, std::size_t bit);
void store_element(DataType type, std::string& bytes, std::size_t bit, std::uint64_t code);

}  // namespace heddle
