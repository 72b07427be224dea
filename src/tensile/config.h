// Reads TensileLite's benchmark configs (docs/reference/configs.md).
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/error.h"
#include "target/arch.h"
#include "tensile/logic.h"
#include "tensile/problem_type.h"
#include "tensile/sizes.h"
#include "tensile/sweep.h"

namespace heddle::tensile {

inline constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxSweeps = 10'000;

// The alpha and beta of a call that is timed. A kernel's time tells apart only 0, 1 and any other value.
struct TimedScalars {
  static constexpr double kOther = 2;

  // The values that stand for these. With an alpha of 0 there would be no product to time. TensileLite's
  // DataInitType numbers 0 and 1 mean themselves too.
  static double beta_for(double value) { return value == 0 || value == 1 ? value : kOther; }
  static double alpha_for(double value) { return value == 0 ? 1 : beta_for(value); }

  double alpha = 1;
  double beta = 0;

  bool operator==(const TimedScalars&) const = default;
};

// Those of TensileLite's client, for a config without DataInitTypeAlpha and DataInitTypeBeta.
inline constexpr TimedScalars kUsualConfigScalars = {TimedScalars::kOther, TimedScalars::kOther};

// A set of solutions for one problem type, and the sizes to run them on.
struct Sweep {
  std::string place;  // "file:line"
  Arch arch = {};
  ProblemType type;
  std::optional<Rejection> refusal;  // rejects every solution: Heddle lacks the target or problem type
  std::optional<int> max_lds_bytes;
  std::int64_t elements_to_validate = 0;  // GlobalParameters' NumElementsToValidate; -1 for all
  TimedScalars scalars = kUsualConfigScalars;
  std::filesystem::path custom_kernels;  // the folder of the hand-written kernels that it names, if known
  SolutionSpace solutions;
  Sizes sizes;
  LogicHeader logic_header;

  // The launch-time choices to check. Each is empty if the file does not give it.
  std::vector<DataType> bias_types;
  std::vector<Activation> activations;
  std::vector<VectorAxis> factor_axes;
};

struct Config {
  std::vector<Sweep> sweeps;
  // Keys without effect: those that steer TensileLite's own tools, unknown ones, and replaced ones.
  std::vector<std::string> unused;
};

// `arch` overrides the file's target. Anything wrong is an InputError that names the file and the line.
Config parse_config(const std::string& text, const std::string& file_name, std::optional<Arch> arch);

// The keys of GlobalParameters, for docs/reference/compatibility.md.
std::vector<KeyGroup> global_keys();

}  // namespace heddle::tensile
