// hipBLASLt's run-time library: which solution serves which problem, and how to launch it (docs/library.md).
#pragma once

#include <array>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "tensile/logic.h"

namespace heddle::tensile {

// What the host may put in a kernel's arguments.
struct ArgumentSupport {
  bool splits = true;
  bool work_group_mapping = true;
  bool stagger = true;
  bool universal = true;  // they open with a count of problems
};

struct LibrarySolution {
  int index = 0;  // in the whole library
  int logic_index = 0;
  std::string kernel;
  bool is_custom = false;
  Solution solution;  // with its derived values
  std::array<int, 3> macro_tile = {};
  int stagger_shift = 0;
  ArgumentSupport support;
  std::array<double, 2> intensity = {-1, -1};  // the least and the most that it serves, if positive
};

struct LibraryRow {
  std::array<std::int64_t, 4> sizes;  // M, N, batch, K
  int index;
  double gflops;
};

// The solutions of one problem type on one GPU. They share a code object, and are loaded together.
struct LibraryPart {
  explicit LibraryPart(const Logic& logic);

  // Names its files, and differs between any two parts.
  std::string stem;
  Arch arch;
  int compute_units;
  bool cu_efficiency;
  ProblemType type;
  HostFeatures host;

  std::deque<LibrarySolution> solutions;
  std::vector<LibraryRow> exact;
  std::vector<LibraryRow> nearest;
  std::vector<int> sizeless;
};

// Why hipBLASLt could not launch the kernel as it is, if it could not.
std::optional<Rejection> why_not_launchable(const ProblemType& type, const Solution& solution);

// The name under which hipBLASLt looks for the kernel that sums a split K.
std::string reduction_kernel_name(const LibraryPart& part, DataType bias_type, int elements_per_thread);
inline constexpr std::array kReductionWidths = {1, 2, 4};

// The file in which it looks for those.
std::string helper_file_name(Arch arch);

// Writes the .dat files of parts that are not empty, and returns their names. With `lazy`, each part has its
// own, and each target a root that points to them; otherwise there is one file.
std::vector<std::string> write_library_data(const std::vector<const LibraryPart*>& parts, bool lazy,
                                            const std::filesystem::path& folder);

}  // namespace heddle::tensile
