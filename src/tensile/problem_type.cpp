#include "tensile/problem_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "support/text.h"
#include "tensile/keys.h"
#include "tensile/yaml_json.h"

namespace heddle::tensile {
namespace {

constexpr auto kReadKeys = std::to_array<std::string_view>(
    {// The product.
     "OperationType", "DataType", "DataTypeA", "DataTypeB", "MacDataTypeA", "MacDataTypeB", "DestDataType",
     "ComputeDataType", "F32XdlMathOp", "HighPrecisionAccumulate", "TransposeA", "TransposeB", "Batched",
     "StridedBatched", "UseBeta", "MXBlockA", "MXBlockB", "DataTypeMXSA", "DataTypeMXSB", "SwizzleTensorA",
     "SwizzleTensorB", "ComplexConjugateA", "ComplexConjugateB",
     // The epilogue, groups and sparsity.
     "UseBias", "BiasDataTypeList", "Activation", "ActivationType", "ActivationComputeDataType", "UseScaleAB",
     "UseScaleCD", "UseScaleAlphaVec", "GroupedGemm", "Gradient", "UseE", "OutputAmaxD", "BiasSrc",
     "DataTypeE", "DataTypeAmaxD", "Sparse", "MetadataLayout", "StochasticRounding", "UseGateResidual",
     "GateResidualDataTypeList"});

// Features that Heddle lacks. They are refused unless they are False, 0 or empty.
constexpr auto kLackedKeys = std::to_array<std::string_view>(
    {// Strides, mirrored dimensions and fused operations.
     "UseInitialStridesAB", "UseInitialStridesCD", "SetConstStrideA", "SetConstStrideB", "SparseA",
     "MirrorDimsA", "MirrorDimsB", "MirrorDimsMetadata", "B2BGemm", "MirrorDimsMXSA", "MirrorDimsMXSB",
     "SetConstStrideGate", "FusedGemmA2A", "OutputPeerD", "UseRMSEpilogue",
     // Weights of 4 bits with group scales.
     "ScaleBlockSizesA", "ScaleZeroPointA"});

// Likewise, but what asks for nothing is the value at the same place in kUsualValues.
constexpr auto kLackedChoices =
    std::to_array<std::string_view>({"FusedA2A", "Int4EncodingA", "MXBlockFreeA", "MXBlockFreeB"});
constexpr std::array<std::string_view, kLackedChoices.size()> kUsualValues = {"Disabled", "Signed", "1", "1"};

constexpr auto kInertKeys = std::to_array<std::string_view>(
    {// Details of the features above. Every kernel takes the stride of the bias as an argument.
     "SupportUserArgs", "SetConstStrideBias", "DataTypeMetadata", "ActivationFused", "ActivationFuncCall",
     "ActivationNoGuard",
     // Keys that TensileLite itself no longer reads, or derives.
     "ActivationGuard", "ActivationHPA", "BiasTypeList", "BetaOnlyUseBias", "SilentHighPrecisionAccumulate",
     "AllowNoFreeDims", "AssignedDerivedParameters", "TileAwareSelection", "TotalIndices", "isMixMode"});
constexpr auto kInertPrefixes =
    std::to_array<std::string_view>({"Index", "Indices", "NumIndices", "TLU", "Tensor", "Tile"});

// The letters of TensileLite's data types, at the numbers that logic files use for them.
constexpr auto kNumberedTypes = std::to_array<std::string_view>(
    {"S",   "D",     "C",     "Z",  "H",  "4xi8", "I",    "B",  "I8", "I64", "X",  "F8N",
     "B8N", "F8B8N", "B8F8N", "F8", "B8", "F8B8", "B8F8", "F6", "B6", "F4",  "E8", "E5M3"});
// Types that have letters and that Heddle lacks.
constexpr auto kLackedTypes = std::to_array<std::string_view>({"4xi8", "I64", "I4"});

std::optional<DataType> type_lettered(std::string_view letters, Arch arch) {
  for (int i = 0; i < kDataTypeCount; ++i) {
    const auto type = static_cast<DataType>(i);
    if (!same_letters(letters, tensile_letters(type))) continue;
    if (has_fnuz_floats(arch) && type == DataType::e4m3) return DataType::e4m3_fnuz;
    if (has_fnuz_floats(arch) && type == DataType::e5m2) return DataType::e5m2_fnuz;
    return type;
  }
  return std::nullopt;
}

// The types of A and of B that a value stands for.
std::optional<PerSide<DataType>> read_type_pair(const Node& node, std::string_view what, Arch arch) {
  std::string letters = node.text(what);
  if (double number = 0; node.read(number)) {
    constexpr int kMostTypes = 32;  // newer revisions have more than those that Heddle can name
    const auto position = static_cast<std::size_t>(node.integer(what, 0, kMostTypes - 1));
    if (position >= kNumberedTypes.size()) return std::nullopt;
    letters = kNumberedTypes.at(position);
    if (facts_of(arch).has_old_float_numbers && letters.ends_with('N')) letters.pop_back();
  }
  if (const auto type = type_lettered(letters, arch)) return PerSide<DataType>{*type, *type};
  if (letters.size() == 4 || letters.size() == 5) {  // F8B8, B8F8N, F8F4 and the like
    const auto a = type_lettered(letters.substr(0, 2) + letters.substr(4), arch);
    const auto b = type_lettered(letters.substr(2), arch);
    if (a && b) return PerSide<DataType>{*a, *b};
  }
  if (std::ranges::none_of(kLackedTypes,
                           [&](std::string_view known) { return same_letters(known, letters); })) {
    node.fail(
        "{} cannot be {}: the types are S, D, C, Z, H, B, X, I, I8, F8, B8, F8N, B8N, F6, B6, F4 and pairs "
        "such as "
        "F8B8",
        what, node.description());
  }
  return std::nullopt;
}

bool is_narrow_float(DataType type) { return bits(type) <= 8 && !is_integer(type); }

// A data type that has no number keeps its letters. A quoted number or truth value loses its quotes.
Json stored_scalar(const Node& node, std::string_view key, Arch arch) {
  const bool is_type = key.find("DataType") != std::string_view::npos || key == "F32XdlMathOp";
  const bool is_fnuz =
      has_fnuz_floats(arch) && node.scalar.ends_with('8') && !same_letters(node.scalar, "I8");
  for (std::size_t number = 0; is_type && number < kNumberedTypes.size(); ++number) {
    if (same_letters(kNumberedTypes[number], node.scalar + (is_fnuz ? "N" : ""))) return number;
  }
  double number = 0;
  return json_of({.kind = node.kind, .scalar = node.read(number) ? fmt::format("{}", number) : node.scalar});
}

Json stored_value(const Node& node, std::string_view key, Arch arch) {
  if (node.kind == Node::Kind::null || node.kind == Node::Kind::scalar) return stored_scalar(node, key, arch);
  Json json = node.kind == Node::Kind::list ? Json::array() : Json::object();
  for (const Node* item : node.children) json.push_back(stored_value(*item, key, arch));
  for (const auto& [name, value] : node.pairs) json[name->scalar] = stored_value(*value, name->scalar, arch);
  return json;
}

class TypeReader {
 public:
  TypeReader(const Node& node, Arch arch) : node_(node), arch_(arch) {}

  ReadProblemType read() {
    check_keys();
    read_types();
    type().operands[kA].k_contiguous = flag("TransposeA", false);
    type().operands[kB].k_contiguous = !flag("TransposeB", true);
    if (const int sparse = integer("Sparse", 2); sparse != 0) {
      type().operands[sparse - 1].sparse = true;
      type().operands[sparse - 1].metadata_k_contiguous = integer("MetadataLayout", 1) == 0;
    }
    type().batched = flag("Batched", false);
    type().use_beta = flag("UseBeta", true);
    if (!flag("StridedBatched", true)) refuse("StridedBatched");
    if (const Node* operation = node_.find("OperationType");
        operation && !same_letters(operation->scalar, "GEMM")) {
      refuse("OperationType");
    }
    read_epilogue();
    read_side_outputs();
    type().grouped = flag("GroupedGemm", false);
    type().stochastic_rounding = flag("StochasticRounding", false);
    return result_;
  }

 private:
  ProblemType& type() { return result_.type; }

  [[nodiscard]] bool flag(std::string_view key, bool fallback) const {
    const Node* value = node_.find(key);
    return value != nullptr ? value->flag(key) : fallback;
  }

  [[nodiscard]] int integer(std::string_view key, int most) const {
    const Node* value = node_.find(key);
    return value != nullptr ? static_cast<int>(value->integer(key, 0, most)) : 0;
  }

  void refuse(std::string_view key) {
    if (result_.refusal) return;
    const std::string& value = node_.find(key)->scalar;
    result_.refusal.emplace(Rejection::Kind::unsupported,
                            fmt::format("a ProblemType with {}{}{} is not supported", excerpt(key),
                                        value.empty() ? "" : " ", excerpt(value)));
  }

  void check_keys() {
    std::vector<std::string_view> known(kReadKeys.begin(), kReadKeys.end());
    known.insert(known.end(), kLackedKeys.begin(), kLackedKeys.end());
    known.insert(known.end(), kLackedChoices.begin(), kLackedChoices.end());
    known.insert(known.end(), kInertKeys.begin(), kInertKeys.end());
    for (const auto& [key, value] : node_.map("the ProblemType")) {
      const std::string& name = key->scalar;
      const bool is_derived =
          std::ranges::any_of(kInertPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
      // A key of a TensileLite that is newer than Heddle is one more feature that Heddle lacks.
      const bool is_unknown = !is_derived && !is_known_key(*key, known, "the ProblemType");
      if (is_unknown && is_switched_off(*value)) result_.unused.push_back(name);
      // TensileLite would take an empty TransposeB for False, though its default is True.
      if (value->kind == Node::Kind::null &&
          (name == "TransposeB" || name == "UseBeta" || name == "Batched" || name == "TransposeA")) {
        key->fail("{} has no value: write True or False", name);
      }
      if (is_unknown && !is_switched_off(*value)) refuse(name);
      // A list of indices that holds only the index 0 is still switched on.
      const bool is_on = !is_switched_off(*value) || !value->children.empty();
      if (is_on && std::ranges::count(kLackedKeys, name) > 0) refuse(name);
    }
    for (std::size_t i = 0; i < kLackedChoices.size(); ++i) {
      const Node* value = node_.find(kLackedChoices.at(i));
      if (value != nullptr && !is_switched_off(*value) && !same_letters(value->scalar, kUsualValues.at(i)))
        refuse(kLackedChoices.at(i));
    }
  }

  // A list gives the block's extent along M or N, and then along K.
  int read_scale_block(const std::string& key) {
    constexpr int kLongest = 1024;
    const Node* value = node_.find(key);
    if (value == nullptr || value->kind != Node::Kind::list) return integer(key, kLongest);
    if (value->children.size() != 2) value->fail("{} takes a number, or a list of two", key);
    if (value->children[0]->integer(key, 1, kLongest) != 1) refuse(key);
    return static_cast<int>(value->children[1]->integer(key, 0, kLongest));
  }

  PerSide<DataType> types(std::string_view key, const PerSide<DataType>& fallback) {
    const Node* value = node_.find(key);
    if (value == nullptr) return fallback;
    const auto pair = read_type_pair(*value, key, arch_);
    if (!pair) refuse(key);
    return pair.value_or(fallback);
  }

  DataType one_type(std::string_view key, DataType fallback, Side side = kA) {
    return types(key, {fallback, fallback})[side];
  }

  void read_types() {
    if (node_.find("DataType") == nullptr) node_.fail("the ProblemType has no DataType");
    const PerSide<DataType> inputs = types("DataType", {DataType::f32, DataType::f32});
    const bool as_xf32 = one_type("F32XdlMathOp", DataType::f32) == DataType::xf32;
    for (const Side side : kSides) {
      const std::string x = letter(side);
      OperandType& operand = type().operands[side];
      operand.stored = one_type("DataType" + x, one_type("MacDataType" + x, inputs[side], side), side);
      // One instruction takes any two of the narrow floats as they are stored.
      const bool as_stored = is_narrow_float(operand.stored) && is_narrow_float(inputs[side]);
      operand.multiplied = one_type("MacDataType" + x, as_stored ? operand.stored : inputs[side], side);
      if (as_xf32 && operand.multiplied == DataType::f32) operand.multiplied = DataType::xf32;
      if (operand.stored == DataType::xf32) operand.stored = DataType::f32;
      operand.swizzled = flag("SwizzleTensor" + x, false);
      if (flag("ComplexConjugate" + x, false)) {
        operand.conjugated = is_complex(operand.stored);
        if (!operand.conjugated) result_.unused.push_back("ComplexConjugate" + x + " (of real numbers)");
      }
      operand.scale_block = read_scale_block("MXBlock" + x);
      if (operand.scale_block != 0) operand.scale_type = one_type("DataTypeMXS" + x, DataType::e8m0);
    }
    type().output = one_type("DestDataType", inputs[kA]);
    type().compute = one_type("ComputeDataType", type().output);
    if (flag("HighPrecisionAccumulate", false) && bits(type().compute) < 32)
      type().compute = accumulator_type(type());
  }

  // The types among which a launch chooses that of the bias or of the gate.
  std::vector<DataType> read_type_list(std::string_view key) {
    std::vector<DataType> list;
    if (const Node* given = node_.find(key)) {
      for (const Node* item : given->list(key)) {
        const auto listed = read_data_type(*item, key, arch_);
        if (!listed) refuse(key);
        list.push_back(listed.value_or(type().compute));
      }
    }
    if (list.empty()) {
      list = {type().compute, type().output, type().operands[kA].multiplied};
      std::erase_if(list,
                    [](DataType candidate) { return bits(candidate) <= 8 || candidate == DataType::xf32; });
    }
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    return list;
  }

  [[nodiscard]] Scaling read_scaling() const {
    const Node* value = node_.find("UseScaleAB");
    if (value == nullptr || value->text("UseScaleAB").empty()) return Scaling::none;
    if (same_letters(value->scalar, "Scalar")) return Scaling::scalar;
    if (same_letters(value->scalar, "Vector")) return Scaling::vector;
    if (bool truth = false; value->read(truth)) return truth ? Scaling::scalar : Scaling::none;
    value->fail("UseScaleAB must be \"\", Scalar or Vector, not {}", value->description());
  }

  void read_side_outputs() {
    Epilogue& epilogue = type().epilogue;
    if (flag("UseE", false)) epilogue.auxiliary = one_type("DataTypeE", type().output);
    epilogue.amax = flag("OutputAmaxD", false);
    if (epilogue.amax && one_type("DataTypeAmaxD", DataType::f32) != DataType::f32) refuse("DataTypeAmaxD");
    epilogue.gradient = flag("Gradient", false);
    const Node* source = node_.find("BiasSrc");
    if (source == nullptr || !epilogue.sums_bias() || same_letters(source->text("BiasSrc"), "D")) return;
    if (!same_letters(source->scalar, "A") && !same_letters(source->scalar, "B"))
      source->fail("BiasSrc must be A, B or D, not {}", source->description());
    epilogue.bias_source = same_letters(source->scalar, "A") ? BiasSource::a : BiasSource::b;
  }

  void read_epilogue() {
    Epilogue& epilogue = type().epilogue;
    epilogue.scale_a = epilogue.scale_b = read_scaling();
    epilogue.scale_cd = flag("UseScaleCD", false);
    constexpr int kAlphaOnDevice = 4;  // added to the axis
    const int alpha_vector = integer("UseScaleAlphaVec", kAlphaOnDevice + 3);
    if (alpha_vector >= kAlphaOnDevice) refuse("UseScaleAlphaVec");
    epilogue.alpha_vector = static_cast<VectorAxis>(alpha_vector % kAlphaOnDevice);
    epilogue.bias = static_cast<VectorAxis>(integer("UseBias", 3));
    if (epilogue.bias != VectorAxis::none) epilogue.bias_types = read_type_list("BiasDataTypeList");
    if (flag("UseGateResidual", false)) epilogue.gate_types = read_type_list("GateResidualDataTypeList");
    const Node* kind = node_.find("ActivationType");
    if (kind == nullptr && flag("Activation", false))
      result_.unused.emplace_back("Activation (without ActivationType)");
    if (kind == nullptr) return;
    const std::string& name = kind->text("ActivationType");
    const bool is_any = same_letters(name, "all") || same_letters(name, "hipblaslt_all");
    if (flag("Activation", false)) {
      epilogue.any_activation = is_any;
      if (!is_any) epilogue.activation = kind->blame([&] { return activation_named(name); });
    } else if (!is_any && !is_switched_off(*kind)) {  // stored files say `all` even without activations
      result_.unused.emplace_back("ActivationType (without Activation)");
    }
    if (epilogue.activates() && one_type("ActivationComputeDataType", type().compute) != type().compute)
      refuse("ActivationComputeDataType");
  }

  const Node& node_;
  Arch arch_;
  ReadProblemType result_;
};

}  // namespace

ReadProblemType read_problem_type(const Node& node, Arch arch) { return TypeReader(node, arch).read(); }

std::vector<KeyGroup> problem_type_keys() {
  return {{"honoured, or the solution is rejected", kReadKeys},
          {"refused, unless False, 0 or empty", kLackedKeys},
          {"refused, unless Disabled, Signed, 1 and 1", kLackedChoices},
          {"superseded", kInertKeys},
          {"superseded: what TensileLite derives, which begins with", kInertPrefixes}};
}

Json stored_problem_type(const Node& node, Arch arch) { return stored_value(node, "", arch); }

Json stored_problem_type(const ProblemType& type) {
  const auto& [a, b] = type.operands;
  const Epilogue& epilogue = type.epilogue;
  const bool as_xf32 = a.multiplied == DataType::xf32;
  Json keys = {{"OperationType", "GEMM"},
               {"DataType", tensile_number(as_xf32 ? DataType::f32 : a.multiplied)},
               {"DestDataType", tensile_number(type.output)},
               {"ComputeDataType", tensile_number(type.compute)},
               {"F32XdlMathOp", tensile_number(as_xf32 ? DataType::xf32 : DataType::f32)},
               {"HighPrecisionAccumulate", bits(a.multiplied) < bits(type.compute)},
               {"TransposeA", a.k_contiguous},
               {"TransposeB", !b.k_contiguous},
               {"UseBeta", type.use_beta},
               {"Batched", type.batched}};
  const auto put = [&](bool is_needed, const std::string& key, const Json& value) {
    if (is_needed) keys[key] = value;
  };
  const bool is_mixed =
      a.stored != b.stored || a.multiplied != b.multiplied || (a.stored != a.multiplied && !as_xf32);
  for (const Side side : kSides) {
    const std::string x = letter(side);
    const OperandType& operand = type.operands[side];
    put(is_mixed, "DataType" + x, tensile_number(operand.stored));
    put(is_mixed, "MacDataType" + x, tensile_number(operand.multiplied));
    put(operand.scale_block != 0, "MXBlock" + x, operand.scale_block);
    put(operand.scale_type != DataType::e8m0, "DataTypeMXS" + x, tensile_number(operand.scale_type));
    put(operand.swizzled, "SwizzleTensor" + x, true);
    put(operand.conjugated, "ComplexConjugate" + x, true);
    put(operand.sparse, "Sparse", side + 1);
    put(operand.sparse, "MetadataLayout", operand.metadata_k_contiguous ? 0 : 1);
  }
  const Scaling scaling = std::max(epilogue.scale_a, epilogue.scale_b);
  put(type.grouped, "GroupedGemm", true);
  put(epilogue.bias != VectorAxis::none, "UseBias", static_cast<int>(epilogue.bias));
  for (const DataType bias : epilogue.bias_types) keys["BiasDataTypeList"].push_back(tensile_number(bias));
  put(epilogue.sums_bias(), "BiasSrc", std::array{"D", "A", "B"}.at(static_cast<int>(epilogue.bias_source)));
  put(epilogue.activates(), "Activation", true);
  put(epilogue.activates(), "ActivationType",
      epilogue.any_activation ? "hipblaslt_all" : name(epilogue.activation));
  put(scaling != Scaling::none, "UseScaleAB", scaling == Scaling::vector ? "Vector" : "Scalar");
  put(epilogue.scale_cd, "UseScaleCD", true);
  put(epilogue.alpha_vector != VectorAxis::none, "UseScaleAlphaVec", static_cast<int>(epilogue.alpha_vector));
  put(epilogue.auxiliary.has_value(), "UseE", true);
  put(epilogue.auxiliary.has_value(), "DataTypeE", tensile_number(epilogue.auxiliary.value_or(type.output)));
  put(epilogue.amax, "OutputAmaxD", true);
  put(epilogue.gradient, "Gradient", true);
  put(epilogue.has_gate(), "UseGateResidual", true);
  for (const DataType gate : epilogue.gate_types)
    keys["GateResidualDataTypeList"].push_back(tensile_number(gate));
  put(type.stochastic_rounding, "StochasticRounding", true);
  return keys;
}

std::optional<DataType> read_data_type(const Node& node, std::string_view what, Arch arch) {
  const auto pair = read_type_pair(node, what, arch);
  return pair && (*pair)[kA] == (*pair)[kB] ? std::optional((*pair)[kA]) : std::nullopt;
}

}  // namespace heddle::tensile
