// Makes hipBLASLt's build run Heddle where it would run TensileLite's generator (docs/reference/swap.md).
// Each script that CMake starts for the GEMM library gets a few marked lines at its top, which hand the
// command line to Heddle. No module that other scripts import is changed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amd/workflows/source_tree.h"

namespace heddle::amd {

// What the scripts will run. The flags go ahead of CMake's own.
struct SwapCommand {
  std::vector<std::string> program = {};  // the words that start Heddle
  std::vector<std::string> flags = {};
  std::vector<std::string> build_flags = {};  // not for the check of the logic files
};

// Both change all scripts or none, and return those that have the lines, or had them.

// Throws an InputError if CMake starts the generator in no way that Heddle knows.
std::vector<std::filesystem::path> swap_generator(const SourceTree& tree, const SwapCommand& command);
std::vector<std::filesystem::path> restore_generator(const SourceTree& tree);

}  // namespace heddle::amd
