// hipBLASLt's run-time library: which solution serves which problem, and how to launch it (docs/library.md).
#pragma once

#include <array>
#include <deque>
#include <filesystem>
#include <map>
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
  int occupancy = 1;  // workgroups on a compute unit
  ArgumentSupport support;
  std::array<double, 2> intensity = {-1, -1};  // the least and the most that it serves, if positive
};

// The solutions of one problem type on one GPU. They share a code object, and are loaded together.
struct LibraryPart {
  LibraryPart(const Logic& logic, Launcher its_loader);

  [[nodiscard]] bool is_of_2026() const { return loader == Launcher::hipblaslt_2026; }

  // Names its files, and differs between any two parts.
  std::string stem;
  Launcher loader;
  Arch arch;
  int compute_units;
  bool cu_efficiency;
  ProblemType type;
  HostFeatures host;

  std::deque<LibrarySolution> solutions;
  // A row's winner is a solution's index. The rows of a table without sizes have nothing else.
  std::map<LibraryType, std::vector<LogicRow>> tables;
};

// Changes the ways of dealing out work that `solution.launcher` cannot launch to the nearest that it can, and
// returns the names of the parameters changed.
std::vector<std::string> fit_to_launcher(const ProblemType& type, Solution& solution);
// Why hipBLASLt could not launch any kernel of the type, or a hand-written one as it is.
std::optional<Rejection> why_not_launchable(const ProblemType& type);
std::optional<Rejection> why_not_launchable(const ProblemType& type, const Solution& hand_written);

// A small kernel that hipBLASLt may run behind those of a part.
struct HelperKernel {
  std::string name;
  bool sums_rows;  // for the gradient of the bias; otherwise it sums the parts of a split K
  DataType bias_type;
  int threads;
  int per_workgroup;  // rows, or elements of D
};

std::vector<HelperKernel> helper_kernels(const LibraryPart& part);
// The file in which hipBLASLt looks for them.
std::string helper_file_name(Arch arch);

// Writes the .dat files of parts that are not empty, and returns their names. With `lazy`, each part has its
// own, and each target a root that points to them; otherwise the roots hold everything.
std::vector<std::string> write_library_data(const std::vector<const LibraryPart*>& parts, bool lazy,
                                            const std::filesystem::path& folder);

}  // namespace heddle::tensile
