// Finds the file that holds Heddle's code in this process.
#pragma once

#include <filesystem>
#include <string>

namespace heddle {

struct OwnBinary {
  std::filesystem::path path;
  bool is_program = false;  // as opposed to the C library or the Python module
};

OwnBinary own_binary();

// Tells this build of Heddle from others, for what is kept of its output. Empty if the file is gone.
const std::string& build_identity();

}  // namespace heddle
