#include "tensile/library/records.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "plan/amd/split.h"
#include "plan/kernel_name.h"
#include "plan/parameters.h"

namespace heddle::tensile {
namespace {

// In the order of DataType and of Activation.
constexpr std::array<std::string_view, kDataTypeCount> kLoaderTypes = {
    "Double",  "Float",       "XFloat32",     "Half",   "BFloat16", "Int32",  "Int8", "Float8",
    "BFloat8", "Float8_fnuz", "BFloat8_fnuz", "Float6", "BFloat6",  "Float4", "E8"};
constexpr std::array<std::string_view, kActivationNames.size()> kLoaderActivations = {
    "None",    "Abs",  "Clippedrelu", "Gelu",        "Leakyrelu", "Relu",
    "Sigmoid", "Tanh", "Dgelu",       "Geluscaling", "Silu"};

constexpr int kLeastKPerSplit = 32;

// In 2024 the 8-bit floats have one encoding, and no suffix.
std::string loader_name(const LibraryPart& part, DataType type) {
  const std::string_view name = kLoaderTypes.at(static_cast<std::size_t>(type));
  return std::string(part.is_of_2026() ? name : name.substr(0, name.find('_')));
}

std::string loader_name(Activation activation) {
  return std::string(kLoaderActivations.at(static_cast<std::size_t>(activation)));
}

bool uses_xf32(const ProblemType& type) { return type.operands[kA].multiplied == DataType::xf32; }

std::string input_name(const LibraryPart& part, Side side) {
  return uses_xf32(part.type) ? "Float" : loader_name(part, part.type.operands[side].multiplied);
}

// Only f32 has the activations that are not piecewise linear.
Json activation_list(const LibraryPart& part) {
  using enum Activation;
  const bool has_all = !part.host.only_hipblaslt_activations;
  std::vector list = {none, relu, gelu};
  if (has_all || part.is_of_2026()) list.insert(list.end(), {sigmoid, silu});
  if (has_all) list.insert(list.end(), {abs, clipped_relu, leaky_relu, tanh, scaled_gelu});
  if (part.type.epilogue.gradient) list = {none, dgelu};
  Json names = Json::array();
  for (const Activation activation : list) {
    if (working_type(part.type) == DataType::f32 || !is_transcendental(activation))
      names.push_back(loader_name(activation));
  }
  return names;
}

const char* scaling_name(Scaling scaling) {
  return std::array{"", "Scalar", "Vector"}.at(static_cast<std::size_t>(scaling));
}

Json bias_list(const LibraryPart& part) {
  Json names = Json::array();
  for (const DataType type : part.type.epilogue.bias_types) names.push_back(loader_name(part, type));
  return names;
}

// The loader numbers its tensors A, B, C, D.
Json bias_sources(const Epilogue& epilogue) {
  return Json::array({std::array{3, 0, 1}.at(static_cast<std::size_t>(epilogue.bias_source))});
}

Json indexed_predicate(const char* type, int index, const Json& value) {
  return {{"type", type}, {"index", index}, {"value", value}};
}

int partial_bytes(const ProblemType& type) { return bits(accumulator_type(type)) / 8; }

// Of the workspace, for each element of D that the gradient of the bias sums.
int unrounded_bytes(const ProblemType& type, const Solution& solution) {
  return keeps_unrounded(type, solution) ? bits(working_type(type)) / 8 : 0;
}

// Who adds up the parts of a split K.
int accumulation_code(const Solution& solution) {
  return solution.stream_k != 0 ? 4 : sums_own_parts(solution) ? 3 : 2;
}

// -1 leaves it to the host.
int default_splits(const Solution& solution) {
  return solution.global_split_u != 0 ? solution.global_split_u : 1;
}

int wave_count(const Solution& solution) {
  return solution.matrix_instruction[7] * solution.matrix_instruction[8] * solution.work_group[2];
}

// The words that a workgroup takes of the host's flags. TensileLite's kernels take up to one for each result.
int flags_per_tile(const LibrarySolution& entry) {
  return entry.is_custom ? entry.macro_tile[kA] * entry.macro_tile[kB] / entry.solution.wavefront_size : 1;
}

Json problem_type_record(const LibraryPart& part) {
  const ProblemType& type = part.type;
  const Epilogue& epilogue = type.epilogue;
  const auto& [a, b] = type.operands;
  Json record = {{"operationIdentifier", operation_identifier(type)},
                 {"transA", a.k_contiguous},
                 {"transB", !b.k_contiguous},
                 {"aType", loader_name(part, a.stored)},
                 {"bType", loader_name(part, b.stored)},
                 {"cType", loader_name(part, type.output)},
                 {"dType", loader_name(part, type.output)},
                 {"eType", loader_name(part, epilogue.auxiliary.value_or(type.output))},
                 {"useE", epilogue.auxiliary.has_value()},
                 {"computeType", loader_name(part, type.compute)},
                 {"f32XdlMathOp", uses_xf32(type) ? "XFloat32" : "Float"},
                 {"highPrecisionAccumulate", part.host.high_precision_accumulate},
                 {"useBeta", type.use_beta},
                 {"useBias", static_cast<int>(epilogue.bias)},
                 {"biasSrcWhiteList", bias_sources(epilogue)},
                 {"biasDataTypeWhiteList", bias_list(part)},
                 {"useScaleAB", scaling_name(epilogue.scale_a)},
                 {"useScaleCD", epilogue.scale_cd},
                 {"useScaleAlphaVec", static_cast<int>(epilogue.alpha_vector)},
                 {"activationType", activation_name(part)},
                 {"activationArgLength", epilogue.activates() ? 2 : 0},
                 {"activationComputeDataType", loader_name(part, type.compute)},
                 {"activationNoGuard", part.host.activation_no_guard},
                 {"useGradient", epilogue.gradient},
                 {"outputAmaxD", epilogue.amax},
                 {"groupedGemm", type.grouped},
                 {"supportDeviceUserArguments", type.grouped},
                 {"stridedBatched", true},
                 {"useInitialStridesAB", false},
                 {"useInitialStridesCD", false},
                 {"sparse", a.sparse   ? 1
                            : b.sparse ? 2
                                       : 0}};
  if (!part.is_of_2026())
    record["computeInputType"] =
        input_name(part, kA) + (a.multiplied == b.multiplied ? "" : input_name(part, kB));
  for (const Side side : kSides) {
    const OperandType& operand = type.operands[side];
    if (part.is_of_2026()) record["computeInputType" + letter(side)] = input_name(part, side);
    if (operand.sparse && !operand.metadata_k_contiguous) record["metadataLayout"] = 1;
    if (operand.scale_block == 0) continue;
    record["mxBlock" + letter(side)] = operand.scale_block;
    record["mxType" + letter(side)] = loader_name(part, DataType::e8m0);
  }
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

void add_split_predicates(Json& all, const LibraryPart& part, const LibrarySolution& entry) {
  const Solution& solution = entry.solution;
  const int splits = default_splits(solution);
  if (!part.is_of_2026()) {
    all.push_back(indexed_predicate(
        "WorkspaceCheck", 0, {partial_bytes(part.type), unrounded_bytes(part.type, solution), splits}));
  }
  all.push_back(predicate("GlobalSplitUCheckMinK", {kLeastKPerSplit, splits}));
  if (!sums_own_parts(solution)) return;
  const auto [m, n, depth] = entry.macro_tile;
  const int wave_tiles = solution.matrix_instruction[5] * solution.matrix_instruction[6];
  const int threads = std::max(64, wave_count(solution) * solution.wavefront_size);
  all.push_back(indexed_predicate("SynchronizerSizeCheck", 0,
                                  part.is_of_2026() ? Json{m, n, flags_per_tile(entry), 1, 1, splits}
                                                    : Json{m, n, wave_tiles, 1, threads}));
  if (splits != 1 && entry.is_custom) all.push_back(predicate("DeterministicMode", false));
}

Json problem_predicate(const LibraryPart& part, const LibrarySolution& entry) {
  const ProblemType& type = part.type;
  Json all = type_predicates(part);
  all.push_back(predicate("OperationIdentifierEqual", operation_identifier(type)));
  all.push_back(predicate("KernelLanguageCompatible", "Assembly"));
  all.push_back(predicate("BiasDataTypeWhiteList", bias_list(part)));
  all.push_back(predicate("BiasSrcWhiteList", bias_sources(type.epilogue)));
  all.push_back(predicate("AmaxDCheck", type.epilogue.amax));
  if (!type.use_beta) all.push_back(predicate("BetaZero", nullptr));
  if (type.epilogue.any_activation)
    all.push_back(predicate("ActivationEnumWhiteList", activation_list(part)));
  // The host has one vector for all batches, and sums the first alone.
  if (type.epilogue.sums_bias()) all.push_back(indexed_predicate("BatchSizeEqual", 0, 1));
  add_size_predicates(all, type, entry);
  add_split_predicates(all, part, entry);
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
          {"globalSplitU", default_splits(solution)},
          {"globalSplitUPGR", kReductionUnroll},
          {"globalSplitUCoalesced", solution.global_split_u_coalesced},
          {"globalSplitUWorkGroupMappingRoundRobin", solution.global_split_u_round_robin},
          {"globalAccumulation", accumulation_code(solution)},
          {"workspaceSizePerElemC", partial_bytes(type)},
          {"workspaceSizePerElemBias", unrounded_bytes(type, solution)},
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

// Most of these only feed the model by which the host ranks the solutions of a Prediction table.
Json size_mapping_of_2026(const LibrarySolution& entry) {
  const Solution& solution = entry.solution;
  Json mapping = {{"streamKForceDPOnly", solution.stream_k_whole_tiles},
                  {"prefetchAcrossPersistent", solution.prefetch_across_persistent},
                  {"clusterDim", {solution.cluster_dim[kA], solution.cluster_dim[kB], 1}},
                  {"synchronizerSizePerWG", flags_per_tile(entry)},
                  {"CUOccupancy", entry.occupancy},
                  {"MathClocksUnrolledLoop", 0},
                  {"PrefetchGlobalRead", solution.prefetch_global_read},
                  {"customMainLoopScheduling", solution.use_custom_schedule == 1 ? 1 : 0},
                  {"useSubtileImpl", solution.use_subtile_impl},
                  {"SourceSwap", solution.source_swap},
                  {"NonTemporalD", solution.non_temporal_d},
                  {"UnrollLoopSwapGlobalReadOrder", solution.swap_global_read_order},
                  {"WaveGroup", {solution.matrix_instruction[7], solution.matrix_instruction[8]}},
                  {"LocalSplitU", solution.work_group[2]}};
  for (const Side side : kSides) {
    const OperandTuning& operand = solution.operands[side];
    const std::string x = letter(side);
    mapping["nonTemporal" + x] = operand.non_temporal;
    mapping["WaveSeparateGlobalRead" + x] = operand.wave_separate_global_read;
    mapping["DirectToVgpr" + x] = operand.direct_to_vgpr;
    mapping["DirectToLds" + x] = solution.direct_to_lds == 1 || solution.direct_to_lds == 2 + side;
    mapping["NumLoadsCoalesced" + x] = std::max(operand.num_loads_coalesced, 1);
    mapping["VectorWidth" + x] = std::max(operand.vector_width, 1);
  }
  return mapping;
}

void add_fields_of_2026(Json& record, const LibrarySolution& entry) {
  const Solution& solution = entry.solution;
  record["taskPredicate"] = predicate(
      "And", Json::array({predicate("WorkspaceCheck", nullptr), predicate("LaunchLimits", nullptr)}));
  record["sizeMapping"].update(size_mapping_of_2026(entry));
  record["internalArgsSupport"]["useSFC"] = false;
  record["internalArgsSupport"]["persistentLoopArgsVersion"] =
      solution.kern_args_version == 3 ? solution.stream_k_whole_tiles : 0;
  if (record["problemType"].contains("mxBlockA") || record["problemType"].contains("mxBlockB")) {
    record["problemType"]["mxScaleFormat"] =
        std::max(static_cast<int>(solution.mx_scale_format) - static_cast<int>(ScaleFormat::no_swizzle), 0);
  }
}

}  // namespace

std::string activation_name(const LibraryPart& part) {
  if (!part.type.epilogue.any_activation) return loader_name(part.type.epilogue.activation);
  return part.host.only_hipblaslt_activations ? "Hipblaslt_all" : "All";
}

Json predicate(std::string_view type, const Json& value) {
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
  if (!part.is_of_2026()) return all;
  if (part.type.epilogue.auxiliary) all.push_back(predicate("DataTypeE", type["eType"]));
  for (const Side side : kSides) {
    const std::string x = letter(side);
    const int block = part.type.operands[side].scale_block;
    all.push_back(predicate("SwizzleTensor" + x, false));
    all.push_back(predicate("MXBlock" + x, block));
    if (block != 0) all.push_back(predicate("DataTypeMXS" + x, type["mxType" + x]));
  }
  return all;
}

Json solution_record(const LibraryPart& part, const LibrarySolution& entry) {
  const ArgumentSupport& support = entry.support;
  Json record = {{"name", entry.kernel},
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
  if (part.is_of_2026()) add_fields_of_2026(record, entry);
  return record;
}

LibraryPart::LibraryPart(const Logic& logic, Launcher its_loader)
    : loader(its_loader),
      arch(logic.arch),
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

}  // namespace heddle::tensile
