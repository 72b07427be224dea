// Recognises a source tree of hipBLASLt, and reads from it what a library for that hipBLASLt must know
// (docs/reference/swap.md).
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "amd/plan/release.h"

namespace heddle::amd {

class SourceTree {
 public:
  // `folder` is hipBLASLt's own, or that of rocm-libraries. Throws an InputError if it is neither.
  explicit SourceTree(const std::filesystem::path& folder);
  // The tree that `path` lies in, if any.
  static std::optional<SourceTree> around(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  // hipBLASLt's own version, which is not that of ROCm.
  [[nodiscard]] std::optional<std::array<int, 3>> version() const;
  // The release whose loader the tree has. Throws an InputError if Heddle cannot tell, or does not know it.
  [[nodiscard]] const Release& release() const;
  // The folder of the hand-written kernels. It is empty if there is none.
  [[nodiscard]] std::filesystem::path custom_kernels() const;
  // Whether the build makes a folder for each target. Where there is one, the loader looks nowhere else.
  [[nodiscard]] bool has_target_folders() const { return cmake_has("/library/${arch}"); }
  // Whether the CMake files that build the device libraries have `text`, outside comments.
  [[nodiscard]] bool cmake_has(std::string_view text) const { return cmake_.find(text) != std::string::npos; }

 private:
  std::filesystem::path root_;
  std::string cmake_;  // those files, with one space between any two words
};

// What `heddle library` takes for the logic at `path` when no option says otherwise.
struct LibraryDefaults {
  LibraryDefaults(const std::filesystem::path& path, Arch arch);

  Launcher loader;
  std::filesystem::path custom_kernels;
};

}  // namespace heddle::amd
