#include "problem/data_type.h"

#include <array>

namespace heddle {
namespace {

struct Row {
  std::string_view name;
  int bits;
};

// In the order of DataType.
constexpr std::array<Row, 15> kTypes = {{
    {"f64", 64},
    {"f32", 32},
    {"xf32", 32},
    {"f16", 16},
    {"bf16", 16},
    {"i32", 32},
    {"i8", 8},
    {"e4m3", 8},
    {"e5m2", 8},
    {"e4m3_fnuz", 8},
    {"e5m2_fnuz", 8},
    {"e2m3", 6},
    {"e3m2", 6},
    {"e2m1", 4},
    {"e8m0", 8},
}};

}  // namespace

int bits(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).bits; }

bool is_integer(DataType type) { return type == DataType::i8 || type == DataType::i32; }

std::string_view name(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).name; }

std::optional<DataType> data_type_named(std::string_view name) {
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DataType>(i);
  }
  return std::nullopt;
}

}  // namespace heddle
