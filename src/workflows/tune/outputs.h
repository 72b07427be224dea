// What a tuning run leaves for people and for other programs.
#pragma once

#include <span>

#include "support/json.h"
#include "workflows/tune/tune.h"

namespace heddle::tune {

// Where in the run's folder they go. TensileLite's command has folders of its own.
struct OutputFolders {
  std::filesystem::path data;
  std::filesystem::path logic;
};

struct OutputFiles {
  std::filesystem::path records;
  std::filesystem::path table;
  std::filesystem::path report;
  std::vector<std::filesystem::path> logic;
};

OutputFiles write_outputs(std::span<const TunedSize> sizes, const OutputFolders& folders);

// Adds the winners to the user's own records, and returns the file that holds them.
std::filesystem::path install_records(std::span<const TunedSize> sizes);

// Fills in `winners`, `unsolved`, `unfinished` and `faults`, and a line for each size.
void describe(std::span<const TunedSize> sizes, Json& json, std::string& text);

// "12.3 us, 456 TFLOP/s" for a measurement, and otherwise the model's figure, called that.
std::string speed_text(const Outcome& outcome);

}  // namespace heddle::tune
