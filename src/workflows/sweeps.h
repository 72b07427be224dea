// From configs to kernels: plans every solution of their sweeps, drops duplicates, samples, and generates
// in parallel. Only a few kernels are in memory at a time, and all reports come in the sweeps' order.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/kernel.h"
#include "tensile/config.h"
#include "tensile/logic_config.h"

namespace heddle {

// Without a sample, a run may hold this many solutions.
inline constexpr std::uint64_t kMaxPlannedSolutions = 10'000'000;
// A sample is drawn from this many solutions, evenly spaced, or from 50 times its size if that is more.
inline constexpr std::uint64_t kSamplePool = 50'000;

struct SweepOptions {
  std::uint64_t sample = 0;           // the most kernels; 0 for all
  int threads = 0;                    // 0: one a core
  bool repeat_across_sweeps = false;  // a kernel that an earlier sweep had is no duplicate
  bool lints = false;
  GenerateOptions generator;
  std::function<void(std::string_view stage, std::uint64_t done, std::uint64_t total)> progress;
};

struct BuiltKernel {
  const tensile::Sweep* sweep = nullptr;
  Settings given;
  std::unique_ptr<Kernel> kernel;
  KernelCode code;
  LintResult lint;  // only a hand-written kernel is kept with a fault

  // Throws a Rejection if the code is generated, and fails.
  void run_lint();
};

struct RejectedSolution {
  const tensile::Sweep* sweep = nullptr;
  Settings given;
  Rejection rejection;
};

struct SweepCounts {
  std::uint64_t solutions = 0;  // in the sweeps
  std::uint64_t examined = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t rejected = 0;
  std::uint64_t kernels = 0;
  std::vector<std::string> barren;  // the places of the sweeps whose every solution was rejected
};

// Throws a Rejection.
std::unique_ptr<Kernel> plan_solution(const tensile::Sweep& sweep, const Settings& given);

// Runs on any thread, and may use `threads` itself. What it returns is called on the caller's thread.
using KernelWork = std::function<std::function<void()>(BuiltKernel& built, int threads)>;

SweepCounts for_each_kernel(std::span<const tensile::Sweep> sweeps, const SweepOptions& options,
                            const KernelWork& work,
                            const std::function<void(const RejectedSolution&)>& rejected);

// The sweeps of all these files. `arch` is a name that overrides their targets, or empty. Of a logic
// file it takes what `choice` says, and by default the hand-written kernels of the source tree around it.
tensile::Config read_configs(std::span<const std::string> paths, std::string_view arch,
                             const tensile::LogicChoice& choice = {},
                             const std::filesystem::path& custom_kernels = {});

}  // namespace heddle
