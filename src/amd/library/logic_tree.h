// Says which solution the library of a tree of logic files would pick, without building it. It reads in full
// only the files of the products that it is asked about, and plans their solutions but generates none. A
// solution that Heddle cannot build keeps its sizes, as it does in the library that TensileLite builds.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "amd/library/solutions.h"

namespace heddle::amd {

struct LogicPick {
  const tensile::Logic* logic = nullptr;  // valid as long as the tree
  const tensile::LogicSolution* solution = nullptr;
  KernelRequirements required;  // what its kernel was planned with
  std::string kernel;
  std::string why_not_built = {};  // empty if Heddle can plan it
  std::string reason = {};
  std::vector<std::string> passed_over = {};
  bool is_exact = false;  // an Equality table lists the size
  double gflops = 0;      // as its row states
};

// The files that `options` take, without their solutions and sizes.
std::vector<tensile::Logic> read_logic_headers(const LibraryOptions& options);

// The predicate for which the loader would pass over a solution with these parameters, if there is one.
// Throws a Rejection if it cannot be planned.
std::optional<std::string> why_passed_over(const KernelRequirements& required, const Settings& given,
                                           const LibraryOptions& options, const Problem& call);

class LogicTree {
 public:
  explicit LogicTree(LibraryOptions options);

  // `call` has the epilogue that the caller asks for. With `compute_units` 0 the card is the target's usual
  // one. Returns nothing if no table serves the call: hipBLASLt's heuristic passes over FreeSize files.
  std::optional<LogicPick> pick(Arch arch, int compute_units, const Problem& call);

 private:
  // The library for all problem types with one product.
  struct Branch {
    Arch arch;
    ProblemType type;
    Json root = {};
    std::vector<LogicPick> solutions = {};  // by their indices
  };

  const Branch& branch_for(Arch arch, const ProblemType& type);
  hipblaslt::LibrarySource plan(const tensile::Logic& logic, const KernelRequirements& required,
                                Branch& branch) const;

  LibraryOptions options_;
  std::vector<tensile::Logic> headers_;
  std::deque<tensile::Logic> files_;
  std::deque<Branch> branches_;
};

}  // namespace heddle::amd
