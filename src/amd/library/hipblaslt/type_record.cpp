// A problem type's record and predicates, and the way back from the record of an earlier run.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "amd/library/hipblaslt/records.h"
#include "amd/plan/arguments.h"
#include "amd/plan/output.h"

namespace heddle::amd::hipblaslt {
namespace {

// The loader's names, in the order of DataType, Activation and Scaling.
constexpr std::array<std::string_view, kDataTypeCount> kLoaderTypes = {
    "Double",  "Float",  "XFloat32", "Half",        "BFloat16",     "Int32",
    "Int8",    "Float8", "BFloat8",  "Float8_fnuz", "BFloat8_fnuz", "Float6",
    "BFloat6", "Float4", "E8",       "E5M3",        "ComplexFloat", "ComplexDouble"};
constexpr std::array<std::string_view, kLaunchActivationCount> kLoaderActivations = {
    "None", "Abs",   "Clippedrelu", "Gelu", "Leakyrelu", "Relu",  "Sigmoid",
    "Tanh", "Dgelu", "Geluscaling", "Silu", "Swish",     "Clamp", "Drelu"};
constexpr std::array<std::string_view, 3> kLoaderScalings = {"", "Scalar", "Vector"};
// In the order of BiasSource. The loader numbers its tensors A, B, C, D.
constexpr std::array kLoaderBiasSources = {3, 0, 1};

std::string without_encoding(std::string_view name) { return std::string(name.substr(0, name.find('_'))); }

std::string loader_name(const ServedType& served, DataType type) {
  const std::string_view name = kLoaderTypes.at(static_cast<std::size_t>(type));
  return served.release().names_fnuz ? std::string(name) : without_encoding(name);
}

// One name for both inputs. B's follows A's if it differs, and the encoding stands once.
std::string joint_name(std::string_view a, std::string_view b) {
  return (a == b ? "" : without_encoding(a)) + std::string(b);
}

std::string loader_name(Activation activation) {
  return std::string(kLoaderActivations.at(static_cast<std::size_t>(activation)));
}

bool uses_xf32(const ProblemType& type) { return type.operands[kA].multiplied == DataType::xf32; }

std::string input_name(const ServedType& served, Side side) {
  return uses_xf32(served.type) ? "Float" : loader_name(served, served.type.operands[side].multiplied);
}

// Only f32 has the activations that are not piecewise linear.
Json activation_list(const ServedType& served) {
  using enum Activation;
  std::vector list = served.release().asked_activations;
  if (!served.host.only_hipblaslt_activations)
    list = {none, relu, gelu, sigmoid, silu, abs, clipped_relu, leaky_relu, tanh, scaled_gelu, swish, clamp};
  if (served.type.epilogue.gradient) list = {none, dgelu, drelu};
  Json names = Json::array();
  for (const Activation activation : list) {
    if (activation <= served.release().last_activation &&
        (working_type(served.type) == DataType::f32 || !is_transcendental(activation)))
      names.push_back(loader_name(activation));
  }
  return names;
}

Json bias_list(const ServedType& served) {
  Json names = Json::array();
  for (const DataType type : served.type.epilogue.bias_types) names.push_back(loader_name(served, type));
  return names;
}

Json bias_sources(const Epilogue& epilogue) {
  return Json::array({kLoaderBiasSources.at(static_cast<std::size_t>(epilogue.bias_source))});
}

template <typename Enum, typename Table>
Enum position_in(const Table& table, const Json& value) {
  const auto* found = std::ranges::find_if(table, [&](const auto& entry) { return Json(entry) == value; });
  if (found == table.end()) throw InputError("it has the value {}", value.dump());
  return static_cast<Enum>(found - table.begin());
}

DataType type_named(const ServedType& served, const Json& name) {
  const auto type = position_in<DataType>(kLoaderTypes, name);
  if (served.release().names_fnuz || !has_fnuz_floats(served.arch)) return type;
  return type == DataType::e4m3 ? DataType::e4m3_fnuz : type == DataType::e5m2 ? DataType::e5m2_fnuz : type;
}

DataType multiplied_type(const ServedType& served, const Json& record, Side side) {
  if (record.at("f32XdlMathOp") == "XFloat32") return DataType::xf32;
  if (served.release().has_input_type_per_operand)
    return type_named(served, record.at("computeInputType" + letter(side)));
  const auto both = record.at("computeInputType").get<std::string>();
  for (const std::string_view a : kLoaderTypes) {
    for (const std::string_view b : kLoaderTypes) {
      if (both == joint_name(a, b) && a.ends_with("_fnuz") == b.ends_with("_fnuz"))
        return type_named(served, side == kA ? a : b);
    }
  }
  throw InputError("it has the input type {}", both);
}

Epilogue epilogue_of(const ServedType& served, const Json& record) {
  const auto axis = [&](const char* field) {
    return position_in<VectorAxis>(std::array{0, 1, 2, 3}, record.at(field));
  };
  const Json& activation = record.at("activationType");
  Epilogue epilogue;
  epilogue.scale_a = epilogue.scale_b = position_in<Scaling>(kLoaderScalings, record.at("useScaleAB"));
  record.at("useScaleCD").get_to(epilogue.scale_cd);
  epilogue.alpha_vector = axis("useScaleAlphaVec");
  epilogue.bias = axis("useBias");
  for (const Json& name : record.at("biasDataTypeWhiteList"))
    epilogue.bias_types.push_back(type_named(served, name));
  epilogue.any_activation = activation == "All" || activation == "Hipblaslt_all";
  if (!epilogue.any_activation) epilogue.activation = position_in<Activation>(kLoaderActivations, activation);
  if (record.at("useE").get<bool>()) epilogue.auxiliary = type_named(served, record.at("eType"));
  record.at("outputAmaxD").get_to(epilogue.amax);
  record.at("useGradient").get_to(epilogue.gradient);
  epilogue.bias_source = position_in<BiasSource>(kLoaderBiasSources, record.at("biasSrcWhiteList").at(0));
  return epilogue;
}

}  // namespace

Json problem_type_record(const ServedType& served) {
  const ProblemType& type = served.type;
  const Epilogue& epilogue = type.epilogue;
  const auto& [a, b] = type.operands;
  const int sparse_side = a.sparse ? 1 : b.sparse ? 2 : 0;
  Json record = {{"operationIdentifier", operation_identifier(type)},
                 {"transA", a.k_contiguous},
                 {"transB", !b.k_contiguous},
                 {"aType", loader_name(served, a.stored)},
                 {"bType", loader_name(served, b.stored)},
                 {"cType", loader_name(served, type.output)},
                 {"dType", loader_name(served, type.output)},
                 {"eType", loader_name(served, epilogue.auxiliary.value_or(type.output))},
                 {"useE", epilogue.auxiliary.has_value()},
                 {"computeType", loader_name(served, type.compute)},
                 {"f32XdlMathOp", uses_xf32(type) ? "XFloat32" : "Float"},
                 {"highPrecisionAccumulate", served.host.high_precision_accumulate},
                 {"useBeta", type.use_beta},
                 {"useBias", static_cast<int>(epilogue.bias)},
                 {"biasSrcWhiteList", bias_sources(epilogue)},
                 {"biasDataTypeWhiteList", bias_list(served)},
                 {"useScaleAB", kLoaderScalings.at(static_cast<std::size_t>(epilogue.scale_a))},
                 {"useScaleCD", epilogue.scale_cd},
                 {"useScaleAlphaVec", static_cast<int>(epilogue.alpha_vector)},
                 {"activationType", activation_name(served)},
                 {"activationArgLength", epilogue.activates() ? 2 : 0},
                 {"activationComputeDataType", loader_name(served, type.compute)},
                 {"activationNoGuard", served.host.activation_no_guard},
                 {"useGradient", epilogue.gradient},
                 {"outputAmaxD", epilogue.amax},
                 {"groupedGemm", type.grouped},
                 {"supportDeviceUserArguments", type.grouped && !why_not_in_records(type)},
                 {"stridedBatched", true},
                 {"useInitialStridesAB", false},
                 {"useInitialStridesCD", false},
                 {"sparse", sparse_side}};
  const bool names_each = served.release().has_input_type_per_operand;
  if (!names_each) record["computeInputType"] = joint_name(input_name(served, kA), input_name(served, kB));
  for (const Side side : kSides) {
    const OperandType& operand = type.operands[side];
    if (names_each) record["computeInputType" + letter(side)] = input_name(served, side);
    if (operand.sparse && !operand.metadata_k_contiguous) record["metadataLayout"] = 1;
    if (operand.swizzled) record["swizzleTensor" + letter(side)] = true;
    if (operand.scale_block == 0) continue;
    record["mxBlock" + letter(side)] = operand.scale_block;
    record["mxType" + letter(side)] = loader_name(served, operand.scale_type);
  }
  return record;
}

std::string activation_name(const ServedType& served) {
  if (!served.type.epilogue.any_activation) return loader_name(served.type.epilogue.activation);
  return served.host.only_hipblaslt_activations ? "Hipblaslt_all" : "All";
}

Json predicate(std::string_view type, const Json& value) {
  Json json = {{"type", type}};
  if (!value.is_null()) json["value"] = value;
  return json;
}

Json indexed_predicate(std::string_view type, int index, const Json& value) {
  return {{"type", type}, {"index", index}, {"value", value}};
}

std::string operation_identifier(const ProblemType& type) {
  const auto& [a, b] = type.operands;
  return fmt::format("Contraction_l_A{}k{}_B{}k{}_Cijk_Dijk", a.k_contiguous ? "li" : "il",
                     a.conjugated ? "C" : "", b.k_contiguous ? "lj" : "jl", b.conjugated ? "C" : "");
}

Json part_predicates(const ServedType& served) {
  const Json type = problem_type_record(served);
  Json types = Json::array();
  for (const char* field :
       {"aType", "bType", "cType", "dType", "computeInputType", "computeInputTypeA", "computeInputTypeB"}) {
    if (type.contains(field)) types.push_back(type[field]);
  }
  Json all = Json::array({predicate("TypesEqual", types)});
  constexpr std::pair<const char*, const char*> kFeatures[] = {
      {"HighPrecisionAccumulate", "highPrecisionAccumulate"},
      {"Activation", "activationType"},
      {"ActivationComputeType", "activationComputeDataType"},
      {"ActivationNoGuard", "activationNoGuard"},
      {"UseGradient", "useGradient"},
      {"UseBias", "useBias"},
      {"UseE", "useE"},
      {"StridedBatched", "stridedBatched"},
      {"GroupedGemm", "groupedGemm"},
      {"UseScaleAB", "useScaleAB"},
      {"UseScaleCD", "useScaleCD"},
      {"UseScaleAlphaVec", "useScaleAlphaVec"},
      {"Sparse", "sparse"},
      {"F32XdlMathOp", "f32XdlMathOp"},
      {"SupportDeviceUserArguments", "supportDeviceUserArguments"}};
  for (const auto& [name, field] : kFeatures) all.push_back(predicate(name, type[field]));
  // The Activation predicate accepts every call without an activation, but this kernel would apply its own.
  if (served.type.epilogue.activation != Activation::none)
    all.push_back(predicate("Not", predicate("Activation", "None")));
  // A predicate that is left out holds for every call, so each feature that the loader has needs its own. One
  // that it does not know makes it refuse the library.
  const Release& release = served.release();
  if (release.has_gates_and_peers) {
    for (const char* lacked : {"UseGateResidual", "FusedGemmA2A"}) all.push_back(predicate(lacked, false));
  }
  if (release.compares_type_of_e && served.type.epilogue.auxiliary)
    all.push_back(predicate("DataTypeE", type["eType"]));
  for (const Side side : kSides) {
    const std::string x = letter(side);
    const int block = served.type.operands[side].scale_block;
    if (release.has_swizzled_operands)
      all.push_back(predicate("SwizzleTensor" + x, served.type.operands[side].swizzled));
    if (release.has_block_scales) all.push_back(predicate("MXBlock" + x, block));
    if (block != 0) all.push_back(predicate("DataTypeMXS" + x, type["mxType" + x]));
  }
  return all;
}

Json type_predicates(const ServedType& served) {
  const ProblemType& type = served.type;
  Json all = part_predicates(served);
  all.push_back(predicate("OperationIdentifierEqual", operation_identifier(type)));
  all.push_back(predicate("KernelLanguageCompatible", "Assembly"));
  all.push_back(predicate("BiasDataTypeWhiteList", bias_list(served)));
  all.push_back(predicate("BiasSrcWhiteList", bias_sources(type.epilogue)));
  all.push_back(predicate("AmaxDCheck", type.epilogue.amax));
  if (!type.use_beta) all.push_back(predicate("BetaZero", nullptr));
  if (type.epilogue.any_activation)
    all.push_back(predicate("ActivationEnumWhiteList", activation_list(served)));
  // The host has one vector for all batches, and sums the first alone.
  if (type.epilogue.sums_bias()) all.push_back(indexed_predicate("BatchSizeEqual", 0, 1));
  return all;
}

Json own_record(const ServedType& served) {
  return {{"release", served.release().name}, {"stochasticRounding", served.type.stochastic_rounding}};
}

const Release& release_in(const Json& record) {
  const Json own = record.value(kOwnKey, Json::object());
  return release_named(own.value("release", record.contains("taskPredicate") ? "newest" : "2024"));
}

ServedType read_served_type(const Json& record, Arch arch) {
  const Json& stated = record.at("problemType");
  const Json own = record.value(kOwnKey, Json::object());
  ServedType served{.arch = arch,
                    .loader = release_in(record).launcher,
                    .host = {.high_precision_accumulate = stated.at("highPrecisionAccumulate").get<bool>(),
                             .only_hipblaslt_activations = stated.at("activationType") == "Hipblaslt_all",
                             .activation_no_guard = stated.at("activationNoGuard").get<bool>()}};
  ProblemType& type = served.type;
  const auto operation = stated.at("operationIdentifier").get<std::string>();
  for (const Side side : kSides) {
    const bool sparse = stated.at("sparse") == 1 + side;
    type.operands[side] = {.stored = type_named(served, stated.at(side == kA ? "aType" : "bType")),
                           .multiplied = multiplied_type(served, stated, side),
                           .k_contiguous = stated.at("trans" + letter(side)) == (side == kA),
                           .scale_block = stated.value("mxBlock" + letter(side), 0),
                           .scale_type = type_named(served, stated.value("mxType" + letter(side), "E8")),
                           .sparse = sparse,
                           .metadata_k_contiguous = !sparse || stated.value("metadataLayout", 0) == 0,
                           .swizzled = stated.value("swizzleTensor" + letter(side), false),
                           .conjugated = operation.find(side == kA ? "kC_B" : "kC_C") != std::string::npos};
  }
  type.output = type_named(served, stated.at("dType"));
  type.compute = type_named(served, stated.at("computeType"));
  stated.at("useBeta").get_to(type.use_beta);
  stated.at("groupedGemm").get_to(type.grouped);
  type.stochastic_rounding = own.value("stochasticRounding", false);
  type.epilogue = epilogue_of(served, stated);

  Json again = problem_type_record(served);
  if (stated.contains("mxScaleFormat")) again["mxScaleFormat"] = stated["mxScaleFormat"];
  if (again != stated) throw InputError("it has a problem type that Heddle lacks");
  return served;
}

}  // namespace heddle::amd::hipblaslt
