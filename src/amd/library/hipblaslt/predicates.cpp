#include "amd/library/hipblaslt/predicates.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "amd/library/hipblaslt/records.h"
#include "amd/target/target.h"
#include "support/text.h"

namespace heddle::amd::hipblaslt {
namespace {

constexpr double kBufferBytes = 0x1p32;

bool lists(const Json& list, const Json& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

double real(std::int64_t count) { return static_cast<double>(count); }

double bytes_of(DataType type) { return bits(type) / 8.0; }

// The loader's synchronizer has grown twice: with ROCm 6.4, and when it began to count threads.
double synchronizer_words(const Release& release) {
  return release.launcher == Launcher::hipblaslt_2024 ? 40960 : release.checks_threads ? 16 * 409600 : 409600;
}

}  // namespace

CallTests::CallTests(const LibraryCall& call)
    : call_(call), shape_(with_least_strides(call.problem.type, call.problem.shape)) {
  const ProblemType& type = call.problem.type;
  if (static_cast<int>(type.epilogue.activation) >= kLaunchActivationCount)
    throw InputError("hipBLASLt has no activation {}", name(type.epilogue.activation));
  ServedType served{call.arch,
                    release_named("newest").launcher,
                    type,
                    {bits(type.compute) > bits(type.operands[kA].stored), true}};
  served.type.epilogue.any_activation = false;
  activation_ = activation_name(served);
  // hipBLASLt asks for a kernel that chooses among its activations, whichever the caller names.
  served.type.epilogue.any_activation = type.epilogue.activates();
  for (const Release& release : hipblaslt_releases()) {
    served.loader = release.launcher;
    types_.push_back(part_predicates(served).at(0).at("value"));
  }
  served.loader = release_named("newest").launcher;
  asked_ = problem_type_record(served);
  for (const Json& each : type_predicates(served)) {
    if (each.contains("value")) equal_[each["type"].get<std::string>()] = each["value"];
  }
  equal_["Processor"] = name(call.arch);
  equal_["CUCount"] = call.compute_units != 0 ? call.compute_units : facts_of(call.arch).compute_units;
  equal_["PciChipId"] = target_of(call.arch).pci_device_id;
  equal_["DeterministicMode"] = false;
  equal_["BatchSizeEqual"] = shape_.batch;
}

std::optional<bool> CallTests::test_type(const std::string& name, const Json& value) const {
  const Epilogue& epilogue = call_.problem.type.epilogue;
  const bool has_bias = epilogue.bias != VectorAxis::none;
  if (name == "TypesEqual") return std::ranges::count(types_, value) > 0;
  if (name == "Activation") return !epilogue.activates() || value == "All" || value == "Hipblaslt_all";
  if (name == "ActivationEnumWhiteList") return !epilogue.activates() || lists(value, activation_);
  if (name == "ActivationComputeType") return !epilogue.activates() || value == asked_["computeType"];
  if (name == "UseBias") return !has_bias || (value != 0 && value != false);
  if (name == "BiasDataTypeWhiteList")
    return !has_bias || lists(value, asked_["biasDataTypeWhiteList"].at(0));
  if (name == "BiasSrcWhiteList") return !has_bias || lists(value, asked_["biasSrcWhiteList"].at(0));
  if (name == "UseScaleAB") return epilogue.scale_a == Scaling::none || value == asked_["useScaleAB"];
  if (name == "UseScaleCD") return !epilogue.scale_cd || value == true;
  if (name == "UseScaleAlphaVec")
    return epilogue.alpha_vector == VectorAxis::none ||
           (value.get<int>() & static_cast<int>(epilogue.alpha_vector)) != 0;
  if (name == "SupportDeviceUserArguments") return !call_.problem.type.grouped || value == true;
  if (name == "TruePred" || name == "KernelLanguageCompatible" || name.ends_with("Matching")) return true;
  if (name == "CUEfficiency" || name == "BetaZero" || name.starts_with("Experimental")) return false;
  if (equal_.contains(name)) return value == equal_[name];
  if (name.starts_with("DataType")) return false;  // of a tensor that the call lacks
  return std::nullopt;
}

std::optional<bool> CallTests::test_size(const std::string& name, const Json& value, int index) const {
  const ProblemType& type = call_.problem.type;
  const auto number = [&] { return value.get<std::int64_t>(); };
  const auto divides = [&](std::int64_t size) { return size % std::max<std::int64_t>(number(), 1) == 0; };
  const std::array sizes = {shape_.m, shape_.n, shape_.batch, shape_.k};
  if (name == "Free0SizeMultiple") return divides(shape_.m);
  if (name == "Free1SizeMultiple") return divides(shape_.n);
  if (name == "BoundSizeMultiple") return divides(shape_.k);
  if (name == "SizeLessThan") return sizes.at(index) < number();
  if (name == "SizeGreaterThan") return sizes.at(index) > number();
  if (name == "LeadingFree0SizesGreaterOrEqual") return shape_.m >= number();
  if (name == "LeadingFree1SizesGreaterOrEqual") return shape_.n >= number();
  if (name == "GlobalSplitUCheckMinK")
    return value.at(1) <= 1 || real(shape_.k) >= value.at(0).get<double>() * value.at(1).get<double>();
  if (name == "AIGreaterThanEqual" || name == "AILessThanEqual") {
    const double results = real(shape_.m) * real(shape_.n);
    double bytes = 2 * results * bytes_of(type.output);
    for (const Side side : kSides)
      bytes += real(shape_.rows(side)) * real(shape_.k) * bytes_of(type.operands[side].stored);
    const double intensity = 2 * results * real(shape_.k) / bytes;
    return name == "AILessThanEqual" ? intensity <= value.get<double>() : intensity >= value.get<double>();
  }
  if (name == "BufferLoadOffsetLimitCheck") {
    return std::ranges::all_of(kSides, [&](Side side) {
      const double lines = value.at(side == kA ? "DUorMT0" : "DUorMT1").get<double>();
      const double length = value.at("ShiftPtrElem" + letter(side)).get<double>();
      return (real(shape_.operands[side].leading) * lines + length) * bytes_of(type.operands[side].stored) <
             kBufferBytes;
    });
  }
  if (name == "BufferLoadOffsetLimitCheck_Beta" || name == "BufferStoreOffsetLimitCheck")
    return real(shape_.d.leading) * bytes_of(type.output) * value.get<double>() < kBufferBytes;
  return std::nullopt;
}

std::optional<bool> CallTests::test_launch(const std::string& name, const Json& value,
                                           const Json& record) const {
  const Json& mapping = record.at("sizeMapping");
  const double splits = std::max(mapping.at("globalSplitU").get<double>(), 1.0);
  const double batch = real(shape_.batch);
  const auto at = [&](int i) { return value.at(i).get<double>(); };
  const auto tiles = [&](const Json& tile) {
    return std::ceil(real(shape_.m) / tile.at(0).get<double>()) *
           std::ceil(real(shape_.n) / tile.at(1).get<double>());
  };
  if (name == "WorkspaceCheck") {
    // Where this is a predicate of the problem, the loader also has a limit of its own.
    const std::int64_t limit =
        value.is_null() ? call_.workspace_bytes : std::min(call_.workspace_bytes, kUsualWorkspaceBytes);
    const double each = splits > 1 ? splits * mapping.at("workspaceSizePerElemC").get<double>()
                                   : mapping.at("workspaceSizePerElemBias").get<double>();
    return real(shape_.m) * real(shape_.n) * batch * each <= real(limit);
  }
  if (name == "WorkgroupNumberCheck") return tiles(value) * at(2) * batch <= 0x1p24;
  if (name == "LaunchLimits") {
    double threads = tiles(mapping.at("macroTile")) * batch * splits;
    for (const Json& extent : mapping.at("workGroup")) threads *= extent.get<double>();
    return mapping.at("streamK") != 0 || threads < 0x1p32;
  }
  if (name != "SynchronizerSizeCheck") return std::nullopt;
  const double words = tiles(value) * at(2) * at(3) * at(4);
  const Release& release = release_in(record);
  return (release.synchronizer_check == SynchronizerCheck::threads ? words / 64 : words * batch) <=
         synchronizer_words(release);
}

std::optional<std::string> CallTests::first_failure(const Json& predicate, const Json* record) const {
  const auto name = predicate.at("type").get<std::string>();
  const Json none;
  const Json& value = predicate.contains("value") ? predicate["value"] : none;
  if (name == "AMDGPU") return first_failure(value, record);
  if (name == "And") {
    for (const Json& each : value) {
      if (std::optional<std::string> failure = first_failure(each, record)) return failure;
    }
    return std::nullopt;
  }
  std::optional<bool> holds;
  if (name == "Or") {
    holds = std::any_of(value.begin(), value.end(),
                        [&](const Json& each) { return !first_failure(each, record); });
  }
  if (name == "Not") holds = first_failure(value, record).has_value();
  if (!holds) holds = test_type(name, value);
  if (!holds) holds = test_size(name, value, predicate.value("index", 0));
  if (!holds && record != nullptr) holds = test_launch(name, value, *record);
  if (!holds) throw InputError("it has the predicate {}, which Heddle does not know", excerpt(name));
  if (*holds) return std::nullopt;
  return name == "Or" ? "a limit on the grid" : value.is_null() ? name : name + " " + serialised(value);
}

std::optional<std::string> CallTests::why_not(const Json& record) const {
  for (const char* key : {"hardwarePredicate", "problemPredicate", "taskPredicate"}) {
    if (!record.contains(key) || record[key].is_null()) continue;
    if (std::optional<std::string> failure = first_failure(record[key], &record)) return failure;
  }
  return std::nullopt;
}

}  // namespace heddle::amd::hipblaslt
