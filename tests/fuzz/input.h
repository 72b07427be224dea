// What the fuzzers share: the only ways in which a reader may fail, and a folder for readers that want a
// file.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string_view>

#include "support/error.h"

namespace heddle::fuzz {

// Any other exception ends the process, which libFuzzer reports.
template <typename Read>
void tolerating_bad_input(const Read& read) {
  try {
    read();
  } catch (const InputError&) {
    return;
  } catch (const Rejection&) {
    return;
  }
}

inline const std::filesystem::path& folder() {
  static const struct Folder {
    Folder() { std::filesystem::create_directories(path); }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / fmt::format("heddle-fuzz-{}", getpid());
  } made;
  return made.path;
}

inline std::filesystem::path saved(std::string_view name, std::string_view content) {
  std::ofstream(folder() / name, std::ios::binary) << content;
  return folder() / name;
}

}  // namespace heddle::fuzz
