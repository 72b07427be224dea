// Plans the solutions of a config's sweeps and keeps the valid ones. If there are too many, or too little
// time, it plans an evenly spaced sample.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "tensile/config.h"
#include "workflows/tune/baseline.h"

namespace heddle::tune {

using Clock = std::chrono::steady_clock;
using Progress = std::function<void(std::string_view stage, std::uint64_t done, std::uint64_t total)>;

inline constexpr std::string_view kScaleLayoutParameter = "MXScaleFormat";

struct PlannedSweep {
  struct Solution {
    std::uint64_t index;  // in the sweep
    Settings settings;
    CostOfShape cost;
    std::string scale_layout;  // the MXScaleFormat that planning derived

    [[nodiscard]] bool states_scale_layout() const { return settings.find(kScaleLayoutParameter) != nullptr; }
  };

  const tensile::Sweep* sweep = nullptr;
  std::vector<Solution> solutions;
  std::uint64_t examined = 0;
  std::string first_rejection;
  std::uint64_t identity = 0;      // a hash of the sweep and of its schedule tables
  std::uint64_t kernel_names = 0;  // a hash of the kernels' names, the identity in older folders
  std::map<std::filesystem::path, std::filesystem::path> tables;  // its schedule tables, by table_place()
};

struct PlanningOptions {
  int compute_units = 0;
  const GpuProperties* gpu = nullptr;
  // Planning stops at `enough`, or goes on until `deadline` while some sweep has no valid solution.
  Clock::time_point enough = Clock::time_point::max();
  Clock::time_point deadline = Clock::time_point::max();
  int threads = 0;
  Progress progress;
  BaselineOf baseline_of;          // null unless the run is against a library
  bool opens_activations = false;  // a listed call is tuned in its type with_any_activation()

  [[nodiscard]] Request request_for(Arch arch, const Problem& problem) const {
    return {.arch = arch, .problem = problem, .compute_units = compute_units, .gpu = gpu};
  }
};

// The sweeps must outlive the result.
std::vector<PlannedSweep> plan_sweeps(std::span<const tensile::Sweep> sweeps, const PlanningOptions& options);

// The name of the kernel's MXScaleFormat.
std::string scale_layout_of(const Kernel& kernel);

// Gives `layout` to the solutions that left their MXScaleFormat open. Drops those that cannot have it, and
// returns how many.
std::size_t require_scale_layout(PlannedSweep& planned, const std::string& layout,
                                 const PlanningOptions& options);

}  // namespace heddle::tune
