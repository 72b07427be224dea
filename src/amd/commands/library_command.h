// The base of `heddle library`, TensileCreateLibrary and TensileLogic: it runs the build or the check, and
// reports on it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "amd/library/build.h"
#include "amd/workflows/source_tree.h"
#include "cli/command.h"

namespace heddle::amd {

inline constexpr const char* kRocmHelp =
    "The release of ROCm to write for: 6.3, 6.4, 7.0, 7.1, 7.2 or newest (default: that of the source tree)";

// A line for the report.
std::string describe_tree(const SourceTree& tree, const Release& release);

// The arguments that say which library a folder of logic files gives.
class LibraryArguments {
 protected:
  void add_tree_options(std::vector<cli::Option>& all);
  void add_argument_layout_option(std::vector<cli::Option>& all);
  // Whether any of those was given.
  [[nodiscard]] bool has_tree_options() const;
  // Completes `options_` from the arguments and from hipBLASLt's tree.
  void finish_options(Json& json, std::string& text);

  LibraryOptions options_;
  std::optional<SourceTree> tree_;
  std::string logic_;
  std::string output_;
  std::string architectures_;  // separated by commas, semicolons or underscores

 private:
  void take_from_tree(Json& json, std::string& text);

  std::string tree_folder_;
  std::string custom_kernels_;
  std::string rocm_;
  int loader_year_ = 0;
};

class LibraryCommand : public cli::Command, protected LibraryArguments {
 protected:
  // The options that all have, and with them those of a build.
  void add_logic_options(std::vector<cli::Option>& all);
  void add_build_options(std::vector<cli::Option>& all);
  // Both come after finish_options().
  cli::Status build(Json& json, std::string& text);
  cli::Status validate(bool only_hand_written, Json& json, std::string& text);

 private:
  struct Reason {
    std::uint64_t count = 0;
    std::string first;  // the first solution that met it
  };

  void count(const LibraryOutcome& outcome);
  void note(const LibraryOutcome& outcome);
  std::string findings(const LibrarySummary& summary, Json& json) const;
  void list_kernels(const LibrarySummary& built);
  [[nodiscard]] std::string summary(const LibrarySummary& built) const;

  std::uint64_t solutions_ = 0;
  std::uint64_t reused_ = 0;
  std::uint64_t rejected_ = 0;
  std::uint64_t checked_ = 0;
  std::uint64_t wrong_ = 0;
  std::uint64_t faulty_ = 0;  // the wrong ones, and hand-written ones that are kept with findings
  std::map<std::string, Reason> reasons_;
  std::string failures_;
  std::vector<std::string> kernels_;  // as MessagePack, until their indices are known
};

}  // namespace heddle::amd
