// Finds and reads the logic files that a library build takes, and tells which files of earlier builds it
// covers.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "amd/library/build.h"

namespace heddle::amd {

// The target in text such as "gfx942:xnack-", whether or not Heddle has it. Nothing if the text names none.
std::optional<std::string> library_target_named(std::string_view text);

class LibraryInputs {
 public:
  explicit LibraryInputs(const LibraryOptions& options);

  // The paths are sorted, and start as the user typed them. Throws an InputError if there is none.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;
  // Hands `take` those of `files` that are for a target which was asked for, in order, and counts them in
  // `summary`. Any other is read no further than its header. Returns the targets that were asked for and have
  // files, but cannot be built.
  std::set<std::string> read(std::vector<std::filesystem::path> files, LibrarySummary& summary,
                             const std::function<void(tensile::Logic)>& take) const;
  // The absolute name of one of files().
  [[nodiscard]] std::string absolute_name(const std::filesystem::path& file) const;

  // Whether an absolute path lies in the folder that the build searches.
  [[nodiscard]] bool holds(const std::filesystem::path& file) const;
  // Whether the build would take the file at an absolute path, whether or not it still exists.
  [[nodiscard]] bool covers(const std::filesystem::path& file) const;

 private:
  [[nodiscard]] bool skips(const std::filesystem::path& name) const;
  [[nodiscard]] bool takes(const std::filesystem::path& below) const;

  const LibraryOptions& options_;
  bool is_folder_;
  std::filesystem::path root_;
};

}  // namespace heddle::amd
