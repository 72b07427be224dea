// Finds the file that holds Heddle's code in this process.
#pragma once

#include <filesystem>

namespace heddle {

struct OwnBinary {
  std::filesystem::path path;
  bool is_program = false;  // as opposed to the C library or the Python module
};

OwnBinary own_binary();

}  // namespace heddle
