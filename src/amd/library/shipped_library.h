// Lets the tuner work against a tree of logic files: it gives each call the tree's pick, and plans every
// rival as a build of that tree would (docs/reference/tuning.md).
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "amd/library/logic_tree.h"
#include "amd/library/solutions.h"
#include "workflows/tune/baseline.h"

namespace heddle::amd {

// The baselines refer to this object.
class ShippedLibrary {
 public:
  ShippedLibrary(const LibraryOptions& options, double least_gain);

  tune::Baseline baseline_of(const Request& call, const tensile::LogicHeader& header);

 private:
  struct CostedSolution {
    Settings settings;
    CostOfShape cost;
  };

  // The distinct generated solutions of a file.
  const std::vector<CostedSolution>& solutions_of(const tensile::Logic& logic,
                                                  const KernelRequirements& required, const Request& call);
  std::shared_ptr<const tensile::LogicHeader> header_for_winners(const tensile::LogicHeader& header,
                                                                 bool opens_activation);

  LibraryOptions options_;
  double least_gain_;
  LogicTree tree_;
  std::map<const tensile::Logic*, std::vector<CostedSolution>> solutions_;
  std::map<const tensile::LogicHeader*, std::shared_ptr<const tensile::LogicHeader>> headers_;
};

}  // namespace heddle::amd
