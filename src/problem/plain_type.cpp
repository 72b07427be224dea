#include "problem/plain_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace heddle {
namespace {

struct Aliases {
  DataType type;
  std::array<std::string_view, 4> texts;
};

constexpr auto kAliases = std::to_array<Aliases>({
    {DataType::f64, {"fp64", "float64", "double"}},
    {DataType::f32, {"float", "fp32", "float32"}},
    {DataType::xf32, {"tf32"}},
    {DataType::f16, {"fp16", "float16", "half"}},
    {DataType::bf16, {"bfloat16"}},
    {DataType::i8, {"int8"}},
    {DataType::i32, {"int32"}},
    {DataType::e4m3, {"float8_e4m3fn"}},
    {DataType::e5m2, {"float8_e5m2"}},
    {DataType::e4m3_fnuz, {"float8_e4m3fnuz", "f8_fnuz"}},
    {DataType::e5m2_fnuz, {"float8_e5m2fnuz", "bf8_fnuz"}},
    {DataType::e2m3, {"f6", "f6e2m3", "fp6", "float6_e2m3fn"}},
    {DataType::e3m2, {"f6e3m2", "bf6", "float6_e3m2fn"}},
    {DataType::e2m1, {"f4", "fp4", "float4_e2m1fn"}},
});

}  // namespace

OperandType plain_operand(DataType type, bool k_contiguous) {
  return {type == DataType::xf32 ? DataType::f32 : type, type, k_contiguous};
}

ProblemType plain_type(PerSide<DataType> inputs, DataType output, PerSide<bool> k_contiguous) {
  ProblemType type{.output = output};
  for (const Side side : kSides) type.operands[side] = plain_operand(inputs[side], k_contiguous[side]);
  type.compute = is_integer(inputs[kA]) && !is_integer(output) ? DataType::f32 : accumulator_type(type);
  return type;
}

DataType usual_output(DataType input) {
  if (input == DataType::xf32) return DataType::f32;
  if (is_integer(input)) return DataType::i32;
  return bits(input) <= 8 ? DataType::bf16 : input;
}

std::optional<DataType> data_type_spelt(std::string_view text, bool fnuz) {
  if (same_letters(text.substr(0, 6), "torch.")) text.remove_prefix(6);
  if (text.ends_with("_r") || text.ends_with("_R"))
    text.remove_suffix(2);  // hipBLASLt's suffix for real types
  if (same_letters(text, "fp8") || same_letters(text, "f8"))
    return fnuz ? DataType::e4m3_fnuz : DataType::e4m3;
  if (same_letters(text, "bf8")) return fnuz ? DataType::e5m2_fnuz : DataType::e5m2;
  const std::string lower = lower_case(text);
  for (const Aliases& aliases : kAliases) {
    if (!lower.empty() && std::ranges::count(aliases.texts, lower) > 0) return aliases.type;
  }
  const std::optional<DataType> type = data_type_named(lower);
  return type && is_only_a_scale(*type) ? std::nullopt : type;
}

DataType parse_data_type(std::string_view text, bool fnuz) {
  if (const std::optional<DataType> type = data_type_spelt(text, fnuz)) return *type;
  std::vector<std::string_view> names = {"fp8", "bf8"};
  for (int i = 0; i < static_cast<int>(DataType::e8m0); ++i) names.push_back(name(static_cast<DataType>(i)));
  throw InputError("unknown type '{}': use one of {}", excerpt(text), fmt::join(names, ", "));
}

PerSide<bool> parse_transposes(std::string_view text) {
  for (const std::string_view layout : {"TN", "NN", "NT", "TT"}) {
    if (same_letters(text, layout)) return {layout[0] == 'T', layout[1] == 'N'};
  }
  throw InputError("'{}' is not a pair of transposes: use TN, NN, NT or TT", excerpt(text));
}

}  // namespace heddle
