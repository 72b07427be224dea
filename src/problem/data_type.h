// The number formats of operands, scales and outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace heddle {

enum class DataType : std::uint8_t {
  f64,
  f32,
  xf32,  // stored as f32, multiplied with 10 bits of mantissa
  f16,
  bf16,
  i32,
  i8,
  e4m3,
  e5m2,
  e4m3_fnuz,
  e5m2_fnuz,
  e2m3,
  e3m2,
  e2m1,
  // These two are only block scales, and have no sign.
  e8m0,
  e5m3,
};

inline constexpr int kDataTypeCount = 16;

constexpr bool is_only_a_scale(DataType type) { return type >= DataType::e8m0; }

// Elements narrower than a byte are packed little-endian.
int bits(DataType type);
bool is_integer(DataType type);
std::string_view name(DataType type);
std::optional<DataType> data_type_named(std::string_view name);

// TensileLite's spellings as of 2026: letters in configs and names, and numbers in logic files and arguments.
std::string_view tensile_letters(DataType type);
int tensile_number(DataType type);

}  // namespace heddle
