// Builds hipBLASLt's run-time library from logic files (docs/library.md).
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensile/library/library.h"
#include "workflows/check.h"
#include "workflows/sweeps.h"

namespace heddle {

struct LibraryOptions {
  std::filesystem::path logic;          // a folder, or one file
  std::string filter = "*";             // on a file's path below that folder, without its extension
  std::set<std::string> architectures;  // empty: all
  std::filesystem::path output;
  std::filesystem::path custom_kernels;
  int kern_args_version = 2;
  std::optional<Launcher> loader;  // by default the earliest that knows the target and that version
  bool experimental = true;        // takes the folders of that name too
  bool lazy = true;
  bool check = false;
  bool keep_assembly = false;
  int threads = 0;

  [[nodiscard]] Launcher loader_for(Arch arch) const;
};

// What became of one solution of a logic file.
struct LibraryOutcome {
  tensile::Sweep origin;     // only its place
  std::size_t position = 0;  // among the solutions of its file
  std::size_t of = 0;
  BuiltKernel built;
  std::optional<Rejection> rejection;
  tensile::LibrarySolution entry;
  bool reused = false;
  std::vector<CheckResult> checks;
  std::filesystem::path assembly;
  std::filesystem::path code_object;

  [[nodiscard]] bool is_wrong() const;
};

struct LibrarySummary {
  std::filesystem::path folder;
  std::vector<std::string> files;  // in it; none if no solution is left
  std::size_t logic_files = 0;
  std::size_t dropped_sizes = 0;  // whose winners are not in the library
  std::set<std::string> unknown_keys;
};

// `report` is called on the caller's thread, in the order of the files and their solutions.
LibrarySummary build_library(const LibraryOptions& options,
                             const std::function<void(const LibraryOutcome&)>& report);

}  // namespace heddle
