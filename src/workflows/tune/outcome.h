// What tuning one size came to, and the file that keeps it for a later run or a merge.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "select/records.h"

namespace heddle::tune {

struct Trial {
  std::string kernel;
  double cost = 0;          // the model's
  double microseconds = 0;  // 0 if it was not timed
};

struct Outcome {
  std::optional<select::Record> winner;
  std::string kernel;  // the winner's name
  double cost = 0;
  bool is_verified = false;
  std::string reason;  // why there is no winner
  std::int64_t contenders = 0;
  std::vector<Trial> trials;        // in the model's order
  std::vector<std::string> faults;  // kernels that computed wrong results, and how
};

void save_outcome(const std::filesystem::path& path, const Outcome& outcome);
// Nothing if the file is absent, damaged, or of another version: then the size is tuned again.
std::optional<Outcome> load_outcome(const std::filesystem::path& path);

}  // namespace heddle::tune
