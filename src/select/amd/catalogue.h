// The solutions that selection chooses among on an AMD target: a range of tiles and depths, each planned
// once.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "plan/amd/plan.h"
#include "select/amd/cost_model.h"
#include "select/select.h"

namespace heddle::select {

struct CatalogueEntry {
  TileCosts tile;
  Solution solution;  // as asked for, so that whatever is forced later derives its own values
  AmdPlan plan;

  // Only the generator knows whether the registers suffice. Where that is in doubt, the first call asks it.
  [[nodiscard]] bool can_be_generated() const;

  enum class Fit : std::uint8_t { unknown, fits, too_large };
  std::unique_ptr<std::atomic<Fit>> fit = std::make_unique<std::atomic<Fit>>(Fit::unknown);
};

struct Catalogue {
  AmdMachine machine;
  bool may_split = true;  // GlobalSplitU is the model's to choose
  std::vector<CatalogueEntry> entries;
};

// It depends on all of the request but its shape, and the latest few are kept. Throws a Rejection if it
// would be empty. Thread safe.
std::shared_ptr<const Catalogue> catalogue_for(const Request& request);

}  // namespace heddle::select
