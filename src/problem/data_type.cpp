#include "problem/data_type.h"

#include <array>

namespace heddle {
namespace {

struct Row {
  std::string_view name;
  int bits;
  std::string_view letters;
  int number;
};

// In the order of DataType.
constexpr std::array<Row, kDataTypeCount> kTypes = {{
    {"f64", 64, "D", 1},
    {"f32", 32, "S", 0},
    {"xf32", 32, "X", 10},
    {"f16", 16, "H", 4},
    {"bf16", 16, "B", 7},
    {"i32", 32, "I", 6},
    {"i8", 8, "I8", 8},
    {"e4m3", 8, "F8", 15},
    {"e5m2", 8, "B8", 16},
    {"e4m3_fnuz", 8, "F8N", 11},
    {"e5m2_fnuz", 8, "B8N", 12},
    {"e2m3", 6, "F6", 19},
    {"e3m2", 6, "B6", 20},
    {"e2m1", 4, "F4", 21},
    {"e8m0", 8, "E8", 22},
    {"e5m3", 8, "E5M3", 23},
    {"c32", 64, "C", 2},
    {"c64", 128, "Z", 3},
}};

}  // namespace

int bits(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).bits; }

bool is_integer(DataType type) { return type == DataType::i8 || type == DataType::i32; }

std::string_view name(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).name; }

std::string_view tensile_letters(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).letters; }

int tensile_number(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).number; }

std::optional<DataType> data_type_named(std::string_view name) {
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DataType>(i);
  }
  return std::nullopt;
}

}  // namespace heddle
