// Checks one kernel on one size: runs it on test data and compares D with the reference.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace heddle {

// Up to this K the test data's sums stay exact in f32.
inline constexpr std::int64_t kMaxCheckedK = std::int64_t{1} << 20;

struct StrideChoice {
  std::optional<std::int64_t> leading;
  std::optional<std::int64_t> batch;  // 0 makes every batch of an input the same matrix
};

struct CheckOptions {
  std::optional<double> alpha;
  std::optional<double> beta;
  PerSide<StrideChoice> operands;
  StrideChoice c;
  StrideChoice d;
  std::int64_t padding =
      256;  // elements added to each leading dimension that nobody gives: whole cache lines
  bool null_unread = false;
  Settings work_split;                         // put in the arguments instead of the solution's
  std::uint64_t workspace_limit = UINT64_MAX;  // in bytes

  // Every combination that the kernel takes at launch is run. An empty list stands for one default.
  std::vector<DataType> bias_types;
  std::vector<Activation> activations;
  std::vector<VectorAxis> factor_axes;

  std::int64_t tiles = 0;  // the most to check; 0 for as many as the budget allows
  std::uint64_t seed = 0;  // of the data, and of the order in which the emulator starts workgroups
  int threads = 0;
};

struct CheckResult {
  Shape shape;
  std::optional<std::string> not_applicable;  // then nothing was run
  EpilogueArguments arguments;                // of the run that failed, or else of the last
  std::int64_t tiles_checked = 0;
  std::int64_t tiles = 0;
  bool is_exact = true;
  runtime::RunReport report;
  std::vector<std::string> wrong_results;

  [[nodiscard]] bool valid() const {
    return !not_applicable && report.findings.empty() && wrong_results.empty();
  }
};

// Strides that are 0 in `shape` are chosen by the options.
CheckResult check_kernel(runtime::Device& device, const runtime::Kernel& kernel,
                         const runtime::KernelCode& code, const Shape& shape, const CheckOptions& options);

// "StaggerU=4", for a parameter that AMD kernels take in their arguments. Throws an InputError.
Setting parse_work_split(std::string_view assignment);

}  // namespace heddle
