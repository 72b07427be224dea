// A whole tuning run (docs/tuning.md): shares a budget among the sizes, and keeps each size's outcome on disk
// as soon as it is known, which is all that resuming, sharding and merging need.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "workflows/tune/outcome.h"
#include "workflows/tune/search_space.h"

namespace heddle::tune {

inline constexpr double kUsualSecondsPerSize = 10;

struct TuneOptions {
  std::filesystem::path folder;
  std::optional<double> budget_seconds;  // for the whole run
  bool is_exhaustive = false;
  bool is_fresh = false;  // earlier outcomes are not used
  int shard = 0;          // the run takes the jobs whose position is this, modulo `shards`
  int shards = 1;
  bool only_merges = false;
  std::vector<std::filesystem::path> other_folders;  // of runs whose outcomes count too
  int threads = 0;
  std::function<void(std::string_view stage, std::uint64_t done, std::uint64_t total)> progress;
};

struct TunedSize {
  const Job* job;
  std::optional<Outcome> outcome;  // nothing if the run did not get to it
  bool is_resumed = false;
};

// The shard's sizes. The budget runs from `start`. `gpu` may be null.
std::vector<TunedSize> tune_all(const SearchSpace& space, runtime::Device* gpu,
                                std::chrono::steady_clock::time_point start, const TuneOptions& options);

}  // namespace heddle::tune
