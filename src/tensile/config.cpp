#include "tensile/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "parameters/table.h"
#include "support/spelling.h"
#include "support/text.h"
#include "tensile/keys.h"
#include "tensile/problem_type.h"
#include "tensile/yaml.h"

namespace heddle::tensile {
namespace {

using namespace std::string_view_literals;

constexpr std::array kTopKeys = {"GlobalParameters"sv, "BenchmarkProblems"sv, "LibraryLogic"sv,
                                 "LibraryClient"sv, "TestParameters"sv};
constexpr std::array kGlobalKeys = {
    "Architecture"sv,    "ISA"sv, "MaxLDS"sv, "NumElementsToValidate"sv, "DataInitTypeAlpha"sv,
    "DataInitTypeBeta"sv};
// The common keys of TensileLite's own tools. They have no effect, and are listed to catch misspellings.
constexpr auto kClientKeys = std::to_array<std::string_view>(
    {// How its client benchmarks.
     "NumWarmups", "NumBenchmarks", "EnqueuesPerSync", "SyncsPerBenchmark", "KernelTime", "SleepPercent",
     "BoundsCheck", "MaxWorkspaceSize", "RotatingBufferSize", "MinKForGSU", "MXScaleFormat",
     // How its generator runs.
     "MinimumRequiredVersion", "PrintSolutionRejectionReason", "PrintLevel", "CpuThreads"});
// The rest of them, which are listed only for the reference: too many differ by a letter to guess at slips.
constexpr auto kOtherClientKeys = std::to_array<std::string_view>({"PerformanceMetric",
                                                                   "ClientLogLevel",
                                                                   "PreciseKernelTime",
                                                                   "PinClocks",
                                                                   "HardwareMonitor",
                                                                   "MinFlopsPerSync",
                                                                   "MaxEnqueuesPerSync",
                                                                   "SkipSlowSolutionRatio",
                                                                   "NumElementsToValidateWinner",
                                                                   "ShowProgressBar",
                                                                   "SolutionSelectionAlg",
                                                                   "GenerateSourcesAndExit",
                                                                   "ExitOnFails",
                                                                   "CheckASMCodeSize",
                                                                   "CheckSynchronizer",
                                                                   "TimingInstrumentation",
                                                                   "ParallelGpuExecution",
                                                                   "PythonProfile",
                                                                   "LogicFormat",
                                                                   "MXDataGenerator",
                                                                   "StreamKHybridMode",
                                                                   "HybridAssignmentPolicy",
                                                                   "UniformSummationOrder",
                                                                   "BatchMode",
                                                                   "CEqualD",
                                                                   "PruneSparseMode",
                                                                   "AsanBuild",
                                                                   "KeepBuildTmp",
                                                                   "DumpTensors",
                                                                   "ClientExecutionLockPath",
                                                                   "AMDSMIPath",
                                                                   "HipClangVersion",
                                                                   "RuntimeLanguage",
                                                                   "CodeObjectVersion",
                                                                   "GranularityThreshold",
                                                                   "PredictionThreshold",
                                                                   "PristineOnGPU",
                                                                   "SeparateArchitectures",
                                                                   "LazyLibraryLoading",
                                                                   "EnableMarker",
                                                                   "UseUserArgs",
                                                                   "RotatingMode",
                                                                   "WorldFilter",
                                                                   "BuildIdKind",
                                                                   "AsmDebug",
                                                                   "UseEffLike",
                                                                   "DisableAsmComments",
                                                                   "RocProfCounter",
                                                                   "DisableSTWaitCnt",
                                                                   "Device",
                                                                   "DeviceLDS"});
constexpr auto kClientPrefixes =
    std::to_array<std::string_view>({"CMake", "CpuOnly", "CSV", "DataInit", "Emit", "Force", "Icache",
                                     "Library", "PerfModel", "Print", "Split", "StinkyTofu", "Validat"});
constexpr std::array kLogicKeys = {"ArchitectureName"sv, "ScheduleName"sv, "DeviceNames"sv, "LibraryType"sv,
                                   "Launcher"sv};
constexpr std::array kObsoleteKeys = {"InitialSolutionParameters"sv, "BenchmarkForkParameters"sv,
                                      "JoinParameters"sv, "BenchmarkJoinParameters"sv};
constexpr std::array kSweepKeys = {"BenchmarkCommonParameters"sv, "ForkParameters"sv, "CustomKernels"sv,
                                   "InternalSupportParams"sv, "BenchmarkFinalParameters"sv};
constexpr std::array kFinalKeys = {"ProblemSizes"sv,  "BiasTypeArgs"sv, "ActivationArgs"sv,
                                   "FactorDimArgs"sv, "GateTypeArgs"sv, "ICacheFlush"sv};

bool is_among(std::span<const std::string_view> keys, const Node& key) {
  return std::ranges::count(keys, key.scalar) > 0;
}

// In a sweep, a key that Heddle does not know could change the kernels, unless it is switched off.
bool is_sweep_key(const Node::Entry& entry, std::span<const std::string_view> keys, std::string_view where,
                  std::vector<std::string>& unused) {
  const auto& [key, value] = entry;
  if (is_known_key(*key, keys, where)) return true;
  if (!is_switched_off(*value))
    key->fail("unknown key {} in {}{}", excerpt(key->scalar), where, did_you_mean(key->scalar, keys));
  unused.push_back(key->scalar);
  return false;
}

// Outside the sweeps, an unknown key belongs to TensileLite's own tools or holds the user's anchors.
void check_outer_keys(const Node* map, std::span<const std::string_view> keys, std::string_view where,
                      std::vector<std::string>& unused) {
  if (map == nullptr) return;
  for (const auto& [key, value] : map->map(where)) {
    if (is_among(keys, *key)) continue;
    unused.push_back(key->scalar);
    if (value->anchored || is_known_key(*key, keys, where) || is_known_key(*key, kClientKeys, where))
      continue;
    for (const std::span<const std::string_view> others :
         std::initializer_list<std::span<const std::string_view>>{kTopKeys, kGlobalKeys, kSweepKeys,
                                                                  kFinalKeys}) {
      if (is_among(others, *key))
        key->fail("{} does not belong in {}; check the indentation", key->scalar, where);
    }
  }
}

const Node* find(const Node& root, std::string_view section, std::string_view key) {
  const Node* map = root.find(section);
  return map != nullptr ? map->find(key) : nullptr;
}

// TensileLite's ISA holds the digits of a target's name: [9, 0, 10] is gfx90a.
std::string isa_name(const Node& isa) {
  const auto& entries = isa.list("ISA");
  const auto& digits = entries.size() == 1 ? entries[0]->list("ISA") : entries;
  if (digits.size() != 3) isa.fail("ISA must name one target, such as [9, 5, 0]; or choose one with --arch");
  return fmt::format("gfx{}{}{:x}", digits[0]->integer("ISA", 0, 99), digits[1]->integer("ISA", 0, 9),
                     digits[2]->integer("ISA", 0, 15));
}

std::string target_name(const Node& root) {
  const Node* name = find(root, "GlobalParameters", "Architecture");
  if (name == nullptr || same_letters(name->scalar, "all")) {
    if (const Node* isa = find(root, "GlobalParameters", "ISA")) return isa_name(*isa);
    name = find(root, "LibraryLogic", "ArchitectureName");
  }
  if (name == nullptr)
    root.fail("no target is named: pass --arch ({}), or set Architecture under GlobalParameters",
              arch_choices());
  if (name->scalar.find_first_of(";, ") != std::string::npos)
    name->fail("{} names several targets; choose one with --arch", name->description());
  return read_arch_name(*name);
}

LogicHeader read_logic_header(const Node& root) {
  LogicHeader header;
  if (const Node* name = find(root, "LibraryLogic", "ScheduleName"))
    header.schedule = name->text("ScheduleName");
  if (const Node* names = find(root, "LibraryLogic", "DeviceNames")) {
    for (const Node* name : names->list_or_one(Node::Kind::scalar, "DeviceNames"))
      header.device_names.push_back(name->text("an entry of DeviceNames"));
  }
  if (const Node* type = find(root, "LibraryLogic", "LibraryType")) {
    header.library_type = library_type_named(type->scalar);
    if (!header.library_type || header.library_type == LibraryType::range)
      type->fail("LibraryType must be Equality, GridBased, FreeSize or Prediction, not {}",
                 type->description());
  }
  return header;
}

TimedScalars read_scalars(const Node& root) {
  const auto read = [&](std::string_view key) {
    const Node* way = find(root, "GlobalParameters", key);
    return way == nullptr ? TimedScalars::kOther : static_cast<double>(way->integer(key, 0, kMaxSize));
  };
  return {TimedScalars::alpha_for(read("DataInitTypeAlpha")),
          TimedScalars::beta_for(read("DataInitTypeBeta"))};
}

// Returns a sweep with only the settings that all sweeps of the file share.
Sweep read_globals(const Node& root, std::optional<Arch> arch, std::vector<std::string>& unused) {
  check_outer_keys(&root, kTopKeys, "a config", unused);
  check_outer_keys(root.find("GlobalParameters"), kGlobalKeys, "GlobalParameters", unused);
  check_outer_keys(root.find("LibraryLogic"), kLogicKeys, "LibraryLogic", unused);
  if (root.find("BenchmarkProblems") == nullptr) root.fail("the config has no BenchmarkProblems");
  Sweep common{.scalars = read_scalars(root), .logic_header = read_logic_header(root)};
  // Here, unlike in a sweep, TensileLite passes over a key that it does not know.
  if (const Node* launcher = find(root, "LibraryLogic", "Launcher"))
    common.solutions.add_constant(read_setting(parameter_table().named("Launcher"), *launcher));
  if (const Node* limit = find(root, "GlobalParameters", "MaxLDS")) {
    if (const auto bytes = limit->integer("MaxLDS", -1, kMaxSize); bytes > 0)
      common.max_lds_bytes = static_cast<int>(bytes);
  }
  if (const Node* count = find(root, "GlobalParameters", "NumElementsToValidate"))
    common.elements_to_validate = count->integer("NumElementsToValidate", -1, kMaxSize);
  if (!arch) {
    const std::string name = target_name(root);
    arch = arch_named(name);
    if (!arch) {
      common.refusal.emplace(Rejection::Kind::unsupported,
                             fmt::format("the architecture {} is not supported; Heddle has {}", excerpt(name),
                                         fmt::join(kArchNames, ", ")));
    }
  }
  common.arch = arch.value_or(common.arch);
  return common;
}

// Each entry is `[Enum: relu]`.
void read_activations(const Node& entries, Sweep& sweep) {
  for (const Node* entry : entries.list("ActivationArgs")) {
    for (const Node* map : entry->kind == Node::Kind::list ? entry->children : std::vector{entry}) {
      const Node* name = map->find("Enum");
      if (name == nullptr || map->pairs.size() > 1)
        entry->fail("an entry of ActivationArgs must be like [Enum: relu]");
      const std::string& text = name->text("Enum");
      sweep.activations.push_back(name->blame([&] { return activation_named(text); }));
    }
  }
}

void read_final_parameters(const Node& list, Sweep& sweep, std::vector<std::string>& unused) {
  for (const Node* item : list.list_or_one(Node::Kind::map, "BenchmarkFinalParameters")) {
    for (const auto& [key, values] : item->map("an entry of BenchmarkFinalParameters")) {
      if (!is_sweep_key({key, values}, kFinalKeys, "BenchmarkFinalParameters", unused)) continue;
      if (key->scalar == "GateTypeArgs" || key->scalar == "ICacheFlush") unused.push_back(key->scalar);
      if (key->scalar == "ProblemSizes") sweep.sizes.read(*values, sweep.type.batched);
      if (key->scalar == "ActivationArgs") read_activations(*values, sweep);
      if (key->scalar == "BiasTypeArgs") {
        for (const Node* value : values->list(key->scalar)) {
          if (const auto type = read_data_type(*value, key->scalar, sweep.arch)) {
            sweep.bias_types.push_back(*type);
          } else {
            unused.push_back("BiasTypeArgs " + value->scalar);
          }
        }
      }
      if (key->scalar == "FactorDimArgs") {
        for (const Node* value : values->list(key->scalar)) {
          sweep.factor_axes.push_back(value->integer(key->scalar, 0, 1) == 0 ? VectorAxis::m : VectorAxis::n);
        }
      }
    }
  }
}

Sweep read_sweep(const Node& node, Sweep sweep, std::vector<std::string>& unused) {
  sweep.place = node.place();
  for (const auto& [key, value] : node.map("a sweep")) {
    if (!is_among(kObsoleteKeys, *key)) {
      is_sweep_key({key, value}, kSweepKeys, "a sweep", unused);
    } else if (!value->list(key->scalar).empty()) {
      key->fail("{} must be empty; move its entries to ForkParameters", key->scalar);
    }
  }
  for (const std::string_view key : {"BenchmarkCommonParameters", "ForkParameters"}) {
    if (const Node* list = node.find(key)) sweep.solutions.read_parameters(*list, key, unused);
  }
  if (const Node* map = node.find("InternalSupportParams"))
    sweep.solutions.read_constants(*map, "InternalSupportParams");
  if (const Node* names = node.find("CustomKernels")) sweep.solutions.read_custom_kernels(*names);
  sweep.solutions.finish(node);
  if (const Node* list = node.find("BenchmarkFinalParameters")) read_final_parameters(*list, sweep, unused);
  return sweep;
}

}  // namespace

std::vector<KeyGroup> global_keys() {
  return {{"honoured", kGlobalKeys},
          {"superseded, and a slip in one is an error", kClientKeys},
          {"superseded", kOtherClientKeys},
          {"superseded: those that begin with", kClientPrefixes}};
}

Config parse_config(const std::string& text, const std::string& file_name, std::optional<Arch> arch) {
  Config config;
  // As in TensileLite, a setting that is given again is replaced. In a group, that would hide a missing dash.
  const auto may_replace = [&](std::string_view section, const Node::Entry& earlier, const Node& later_key) {
    config.unused.push_back(replaced_key(*earlier.first, later_key));
    if (section == "ForkParameters" || section == "BenchmarkCommonParameters")
      return later_key.scalar != "Groups";
    return earlier.second->kind == Node::Kind::scalar && section != "Groups" && section != "ActivationArgs";
  };
  const Document document(text, file_name, may_replace);
  const Node& root = document.root();
  if (root.kind == Node::Kind::list)
    root.fail("this is a list, as a logic file is; a config is a map with BenchmarkProblems");
  const Sweep common = read_globals(root, arch, config.unused);
  for (const Node* problem : root.find("BenchmarkProblems")->list("BenchmarkProblems")) {
    const auto& items = problem->list("an entry of BenchmarkProblems (a ProblemType, then its sweeps)");
    if (items.size() < 2)
      problem->fail("an entry of BenchmarkProblems needs a ProblemType and then at least one sweep");
    const ReadProblemType read = read_problem_type(*items.front(), common.arch);
    config.unused.insert(config.unused.end(), read.unused.begin(), read.unused.end());
    Sweep typed = common;
    typed.type = read.type;
    typed.logic_header.problem_type =
        std::make_shared<Json>(stored_problem_type(*items.front(), common.arch));
    if (!typed.refusal) typed.refusal = read.refusal;
    for (const Node* item : std::span(items).subspan(1)) {
      if (config.sweeps.size() == kMaxSweeps)
        item->fail("the config has more sweeps than the limit of {}", kMaxSweeps);
      config.sweeps.push_back(read_sweep(*item, typed, config.unused));
    }
  }
  return config;
}

}  // namespace heddle::tensile
