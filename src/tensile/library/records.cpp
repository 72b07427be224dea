#include "tensile/library/records.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "plan/kernel_name.h"

namespace heddle::tensile {
namespace {

// In the order of DataType and of Activation. On gfx942, Float8 and BFloat8 are the FNUZ encodings.
constexpr std::array<std::string_view, kDataTypeCount> kLoaderTypes = {
    "Double",  "Float",  "XFloat32", "Half",   "BFloat16", "Int32",  "Int8", "Float8",
    "BFloat8", "Float8", "BFloat8",  "Float6", "BFloat6",  "Float4", "E8"};
constexpr std::array<std::string_view, kActivationNames.size()> kLoaderActivations = {
    "None",    "Abs",  "Clippedrelu", "Gelu",        "Leakyrelu", "Relu",
    "Sigmoid", "Tanh", "Dgelu",       "Geluscaling", "Silu"};

constexpr int kTensorD = 3;
constexpr int kSumInOneKernel = 3;
constexpr int kLeastKPerSplit = 32;
// The host rounds the splits up to a power of two, at most this, and puts that in the reduction kernel's
// name.
constexpr int kReductionUnroll = 1;

std::string loader_name(DataType type) {
  return std::string(kLoaderTypes.at(static_cast<std::size_t>(type)));
}

std::string loader_name(Activation activation) {
  return std::string(kLoaderActivations.at(static_cast<std::size_t>(activation)));
}

std::string loader_letters(DataType type) {
  std::string letters(tensile_letters(type));
  std::erase(letters, 'N');
  return letters;
}

bool uses_xf32(const ProblemType& type) { return type.operands[kA].multiplied == DataType::xf32; }

std::string input_name(const ProblemType& type) {
  if (uses_xf32(type)) return "Float";
  const auto& [a, b] = type.operands;
  return loader_name(a.multiplied) + (a.multiplied == b.multiplied ? "" : loader_name(b.multiplied));
}

std::string activation_name(const LibraryPart& part) {
  if (!part.type.epilogue.any_activation) return loader_name(part.type.epilogue.activation);
  return part.host.only_hipblaslt_activations ? "Hipblaslt_all" : "All";
}

// Integers have only the activations that are piecewise linear.
Json activation_list(const LibraryPart& part) {
  using enum Activation;
  std::vector list = {none, relu};
  if (!part.host.only_hipblaslt_activations) list.insert(list.end(), {abs, clipped_relu, leaky_relu});
  if (!is_integer(part.type.compute)) list.push_back(gelu);
  if (!is_integer(part.type.compute) && !part.host.only_hipblaslt_activations)
    list.insert(list.end(), {sigmoid, tanh, scaled_gelu, silu});
  Json names = Json::array();
  for (const Activation activation : list) names.push_back(loader_name(activation));
  return names;
}

const char* scaling_name(Scaling scaling) {
  return std::array{"", "Scalar", "Vector"}.at(static_cast<std::size_t>(scaling));
}

Json bias_list(const Epilogue& epilogue) {
  Json names = Json::array();
  for (const DataType type : epilogue.bias_types) names.push_back(loader_name(type));
  return names;
}

Json indexed_predicate(const char* type, int index, const Json& value) {
  return {{"type", type}, {"index", index}, {"value", value}};
}

int partial_bytes(const ProblemType& type) { return bits(accumulator_type(type)) / 8; }

// Who adds up the parts of a split K.
int accumulation_code(const Solution& solution) {
  if (solution.stream_k != 0) return 4;
  if (solution.global_split_u_algorithm == SplitAlgorithm::single_buffer) return 1;
  return solution.global_split_u_algorithm == SplitAlgorithm::multiple_buffer ? 2 : kSumInOneKernel;
}

int wave_count(const Solution& solution) {
  return solution.matrix_instruction[7] * solution.matrix_instruction[8] * solution.work_group[2];
}

Json problem_type_record(const LibraryPart& part) {
  const ProblemType& type = part.type;
  const Epilogue& epilogue = type.epilogue;
  Json record = {{"operationIdentifier", operation_identifier(type)},
                 {"transA", type.operands[kA].k_contiguous},
                 {"transB", !type.operands[kB].k_contiguous},
                 {"aType", loader_name(type.operands[kA].stored)},
                 {"bType", loader_name(type.operands[kB].stored)},
                 {"cType", loader_name(type.output)},
                 {"dType", loader_name(type.output)},
                 {"eType", loader_name(epilogue.auxiliary.value_or(type.output))},
                 {"useE", epilogue.auxiliary.has_value()},
                 {"computeInputType", input_name(type)},
                 {"computeType", loader_name(type.compute)},
                 {"f32XdlMathOp", uses_xf32(type) ? "XFloat32" : "Float"},
                 {"highPrecisionAccumulate", part.host.high_precision_accumulate},
                 {"useBeta", type.use_beta},
                 {"useBias", static_cast<int>(epilogue.bias)},
                 {"biasSrcWhiteList", Json::array({kTensorD})},
                 {"biasDataTypeWhiteList", bias_list(epilogue)},
                 {"useScaleAB", scaling_name(epilogue.scale_a)},
                 {"useScaleCD", epilogue.scale_cd},
                 {"useScaleAlphaVec", static_cast<int>(epilogue.alpha_vector)},
                 {"activationType", activation_name(part)},
                 {"activationArgLength", epilogue.activates() ? 2 : 0},
                 {"activationComputeDataType", loader_name(type.compute)},
                 {"activationNoGuard", part.host.activation_no_guard},
                 {"stridedBatched", true},
                 {"sparse", 0}};
  for (const char* lacked : {"useGradient", "outputAmaxD", "groupedGemm", "useInitialStridesAB",
                             "useInitialStridesCD", "supportDeviceUserArguments"})
    record[lacked] = false;
  if (type.operands[kA].scale_block != 0) record["mxBlockA"] = type.operands[kA].scale_block;
  if (type.operands[kB].scale_block != 0) record["mxBlockB"] = type.operands[kB].scale_block;
  return record;
}

void add_size_predicates(Json& all, const ProblemType& type, const LibrarySolution& entry) {
  const Solution& solution = entry.solution;
  const auto multiple = [&](const char* name, int index, int value) {
    if (value > 1) all.push_back(indexed_predicate(name, index, value));
  };
  multiple("Free0SizeMultiple", 0, solution.operands[kA].assert_free_multiple);
  multiple("Free1SizeMultiple", 0, solution.operands[kB].assert_free_multiple);
  multiple("BoundSizeMultiple", -1, solution.assert_summation_multiple);
  if (entry.intensity[0] > 0) all.push_back(predicate("AIGreaterThanEqual", entry.intensity[0]));
  if (entry.intensity[1] > 0) all.push_back(predicate("AILessThanEqual", entry.intensity[1]));

  // A slice must lie within 4 GiB of its corner: so many lines of it, and one line's length.
  PerSide<int> lines = {};
  PerSide<int> length = {};
  for (const Side side : kSides) {
    const bool k_contiguous = type.operands[side].k_contiguous;
    lines[side] = entry.macro_tile[k_contiguous ? side : 2];
    length[side] = entry.macro_tile[k_contiguous ? 2 : side];
    // TensileLite's kernels shift a load that would cross the edge back into the matrix.
    if (entry.is_custom && !k_contiguous) {
      all.push_back(
          predicate(side == kA ? "LeadingFree0SizesGreaterOrEqual" : "LeadingFree1SizesGreaterOrEqual",
                    std::max(solution.operands[side].global_read_vector_width, 1)));
    }
  }
  all.push_back(predicate("BufferLoadOffsetLimitCheck", {{"ShiftPtrElemA", length[kA]},
                                                         {"ShiftPtrElemB", length[kB]},
                                                         {"DUorMT0", lines[kA]},
                                                         {"DUorMT1", lines[kB]}}));
  all.push_back(predicate("BufferLoadOffsetLimitCheck_Beta", entry.macro_tile[kB]));
  all.push_back(predicate("BufferStoreOffsetLimitCheck", entry.macro_tile[kB]));
}

void add_split_predicates(Json& all, const ProblemType& type, const LibrarySolution& entry) {
  const Solution& solution = entry.solution;
  const int splits = std::max(solution.global_split_u, 1);
  all.push_back(indexed_predicate("WorkspaceCheck", 0, {partial_bytes(type), 0, splits}));
  all.push_back(predicate("GlobalSplitUCheckMinK", {kLeastKPerSplit, splits}));
  if (accumulation_code(solution) != kSumInOneKernel) return;
  const int wave_tiles = solution.matrix_instruction[5] * solution.matrix_instruction[6];
  const int threads = std::max(64, wave_count(solution) * solution.wavefront_size);
  all.push_back(indexed_predicate("SynchronizerSizeCheck", 0,
                                  {entry.macro_tile[kA], entry.macro_tile[kB], wave_tiles, 1, threads}));
  if (splits > 1) all.push_back(predicate("DeterministicMode", false));
}

Json problem_predicate(const LibraryPart& part, const LibrarySolution& entry) {
  const ProblemType& type = part.type;
  Json all = type_predicates(part);
  all.push_back(predicate("OperationIdentifierEqual", operation_identifier(type)));
  all.push_back(predicate("KernelLanguageCompatible", "Assembly"));
  all.push_back(predicate("BiasDataTypeWhiteList", bias_list(type.epilogue)));
  all.push_back(predicate("BiasSrcWhiteList", Json::array({kTensorD})));
  all.push_back(predicate("AmaxDCheck", false));
  if (!type.use_beta) all.push_back(predicate("BetaZero", nullptr));
  if (type.epilogue.any_activation)
    all.push_back(predicate("ActivationEnumWhiteList", activation_list(part)));
  add_size_predicates(all, type, entry);
  add_split_predicates(all, type, entry);
  return predicate("And", all);
}

Json size_mapping(const ProblemType& type, const LibrarySolution& entry) {
  const Solution& solution = entry.solution;
  const std::vector<int>& instruction = solution.matrix_instruction;
  const auto width = [](int elements) { return std::max(elements, 1); };
  // The launch takes only the product of workGroup.
  const int along_m = instruction[7] * solution.wavefront_size / instruction[0];
  return {{"waveNum", wave_count(solution)},
          {"workGroup", {along_m, instruction[8] * instruction[0], solution.work_group[2]}},
          {"macroTile", {entry.macro_tile[kA], entry.macro_tile[kB], 1}},
          {"threadTile", {1, 1}},
          {"matrixInstruction", std::vector(instruction.begin(), instruction.begin() + 4)},
          {"grvwA", width(solution.operands[kA].global_read_vector_width)},
          {"grvwB", width(solution.operands[kB].global_read_vector_width)},
          {"gwvwC", width(solution.store_vector_width)},
          {"gwvwD", width(solution.store_vector_width)},
          {"depthU", entry.macro_tile[2]},
          {"staggerU", solution.stagger_u},
          {"staggerUMapping", solution.stagger_u_mapping},
          {"staggerStrideShift", entry.stagger_shift},
          {"globalSplitU", std::max(solution.global_split_u, 1)},
          {"globalSplitUPGR", kReductionUnroll},
          {"globalSplitUCoalesced", solution.global_split_u_coalesced},
          {"globalSplitUWorkGroupMappingRoundRobin", solution.global_split_u_round_robin},
          {"globalAccumulation", accumulation_code(solution)},
          {"workspaceSizePerElemC", partial_bytes(type)},
          {"workspaceSizePerElemBias", 0},
          {"workGroupMapping", solution.work_group_mapping},
          {"workGroupMappingXCC", solution.work_group_mapping_xcc},
          {"workGroupMappingXCCGroup", solution.work_group_mapping_xcc_group},
          {"streamK", solution.stream_k},
          {"streamKAtomic", 0},
          {"packBatchDims", 0},
          {"magicDivAlg", 2},
          {"sourceKernel", false},
          {"activationFused", true},
          {"CustomKernelName", entry.is_custom ? entry.kernel : ""}};
}

}  // namespace

Json predicate(const char* type, const Json& value) {
  Json json = {{"type", type}};
  if (!value.is_null()) json["value"] = value;
  return json;
}

std::string operation_identifier(const ProblemType& type) {
  return fmt::format("Contraction_l_A{}k_B{}k_Cijk_Dijk", type.operands[kA].k_contiguous ? "li" : "il",
                     type.operands[kB].k_contiguous ? "lj" : "jl");
}

Json hardware_predicate(const LibraryPart& part) {
  const Json processor = predicate("Processor", name(part.arch));
  if (part.compute_units == 0) return predicate("AMDGPU", processor);
  return predicate("AMDGPU",
                   predicate("And", Json::array({processor, predicate("CUCount", part.compute_units)})));
}

Json type_predicates(const LibraryPart& part) {
  const Json type = problem_type_record(part);
  Json all = Json::array({predicate("TypesEqual", Json::array({type["aType"], type["bType"], type["cType"],
                                                               type["dType"], type["computeInputType"]}))});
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
  return all;
}

Json solution_record(const LibraryPart& part, const LibrarySolution& entry) {
  const ArgumentSupport& support = entry.support;
  return {{"name", entry.kernel},
          {"kernelName", entry.kernel},
          {"index", entry.index},
          {"libraryLogicIndex", entry.logic_index},
          {"debugKernel", false},
          {"problemType", problem_type_record(part)},
          {"hardwarePredicate", hardware_predicate(part)},
          {"problemPredicate", problem_predicate(part, entry)},
          {"sizeMapping", size_mapping(part.type, entry)},
          {"internalArgsSupport",
           {{"version", entry.solution.kern_args_version},
            {"gsu", support.splits},
            {"wgm", support.work_group_mapping},
            {"staggerU", support.stagger},
            {"useUniversalArgs", support.universal}}},
          {"ideals", Json::object()},
          {"linearModel", Json::object()}};
}

LibraryPart::LibraryPart(const Logic& logic)
    : arch(logic.arch),
      compute_units(logic.compute_units),
      cu_efficiency(logic.cu_efficiency),
      type(logic.type),
      host(logic.host) {
  stem = fmt::format("TensileLibrary_{}{}{}{}{}{}_{}", problem_type_name(type),
                     host.high_precision_accumulate ? "_HPA" : "",
                     type.epilogue.any_activation && !host.only_hipblaslt_activations ? "_All" : "",
                     host.activation_no_guard ? "_NG" : "", cu_efficiency ? "_CUEfficiency" : "",
                     compute_units != 0 ? fmt::format("_CU{}", compute_units) : "", name(arch));
}

std::optional<Rejection> why_not_launchable(const ProblemType& type, const Solution& solution) {
  const auto unsupported = [](const char* reason) { return Rejection(Rejection::Kind::unsupported, reason); };
  if (!type.batched)
    return Rejection(Rejection::Kind::invalid, "hipBLASLt asks only for problem types that are Batched");
  if (type.grouped || type.epilogue.gradient || type.epilogue.amax)
    return unsupported(
        "GroupedGemm, Gradient and OutputAmaxD: Heddle does not put these kernels in a library");
  if (solution.cluster_dim[0] * solution.cluster_dim[1] > 1)
    return unsupported("ClusterDim: the library format that Heddle writes has no clusters");
  if (solution.global_split_u < 0)
    return unsupported("GlobalSplitU -1: the library format that Heddle writes needs a number of splits");
  if (solution.stream_k > 3 || solution.stream_k_atomic != 0 || solution.stream_k_whole_tiles != 0)
    return unsupported(
        "StreamK: the library format that Heddle writes has modes 1 to 3, without atomics or "
        "StreamKForceDPOnly");
  if (solution.global_split_u_algorithm == SplitAlgorithm::single_buffer)
    return unsupported("GlobalSplitUAlgorithm SingleBuffer needs a helper kernel that Heddle lacks");
  return std::nullopt;
}

std::string reduction_kernel_name(const LibraryPart& part, DataType bias_type, int elements_per_thread) {
  const ProblemType& type = part.type;
  const Epilogue& epilogue = type.epilogue;
  std::string kernel = "Cijk_" + loader_letters(accumulator_type(type)) + loader_letters(type.output);
  if (epilogue.bias != VectorAxis::none) kernel += "_Bias" + loader_letters(bias_type);
  kernel += std::array{"", "", "_FDN", "_FDMN"}.at(
      static_cast<std::size_t>(std::max(epilogue.bias, epilogue.alpha_vector)));
  if (epilogue.auxiliary) kernel += "_Aux" + loader_letters(*epilogue.auxiliary);
  if (epilogue.activates()) {
    std::string activation = activation_name(part);
    for (char& c : activation) c = static_cast<char>(std::toupper(c));
    if (epilogue.any_activation) activation = part.host.only_hipblaslt_activations ? "_HA" : "_A";
    kernel += activation + loader_letters(type.compute) + (part.host.activation_no_guard ? "ng" : "");
  }
  kernel += std::array{"", "_ScaleAB", "_ScaleABVec"}.at(static_cast<std::size_t>(epilogue.scale_a));
  if (epilogue.scale_cd) kernel += "_ScaleCD";
  if (epilogue.alpha_vector != VectorAxis::none) kernel += "_ScaleAlphaVec";
  return fmt::format("{}_PostGSU{}_VW{}", kernel, kReductionUnroll, elements_per_thread);
}

std::string helper_file_name(Arch arch) { return fmt::format("Kernels.so-000-{}.hsaco", name(arch)); }

}  // namespace heddle::tensile
