// Writes a library-logic file: the winners of one problem type on one target.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "plan/solution.h"
#include "target/arch.h"

namespace heddle::tensile {

// What a config's LibraryLogic section says, and its ProblemType.
struct LogicHeader {
  std::string problem_type;               // a map on one line of YAML
  std::string schedule;                   // empty: the target's usual name
  std::vector<std::string> device_names;  // empty: any device of the target
  std::string library_type = "GridBased";
};

// For LogicHeader::problem_type, of a plain_type().
std::string stored_problem_type(const ProblemType& type);

// <schedule>_<problem type>.yaml, with no character that could lead out of a folder.
std::string logic_file_name(const LogicHeader& header, Arch arch, const ProblemType& type);

class LogicWriter {
 public:
  LogicWriter(LogicHeader header, Arch arch, bool batched)
      : header_(std::move(header)), arch_(arch), batched_(batched) {}

  // `solution` has its derived values. `gflops` is 0 unless it was measured.
  void add(const Shape& shape, const std::string& name, const Solution& solution,
           const std::array<int, 3>& macro_tile, double gflops);
  [[nodiscard]] std::string text() const;

 private:
  LogicHeader header_;
  Arch arch_;
  bool batched_;
  std::map<std::string, std::size_t> indices_;
  std::string solutions_;
  std::string rows_;
  bool has_estimates_ = false;
};

// Any text as one scalar of YAML.
std::string yaml_scalar(const std::string& text);

}  // namespace heddle::tensile
