// A launch as a JSON file describes it (docs/emulator.md).
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "emulator/emulator.h"
#include "support/json_field.h"

namespace heddle::emulator {

struct LaunchFile {
  struct Output {
    std::filesystem::path path;
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
  };

  // Reads the code and the buffers that `root` names; its paths are relative to `folder`.
  LaunchFile(const JsonField& root, const std::filesystem::path& folder,
             std::uint64_t memory_limit_bytes = Memory::kDefaultLimitBytes);

  // Saves each buffer that has a "write" path.
  void write_outputs() const;

  Program program;
  Launch launch;
  Memory memory;
  std::vector<Output> outputs;
};

}  // namespace heddle::emulator
