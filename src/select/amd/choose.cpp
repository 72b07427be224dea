// Costs each solution of the catalogue, whole and with K split, and takes the least.
#include <algorithm>
#include <cmath>
#include <limits>

#include "select/amd/catalogue.h"
#include "support/error.h"

namespace heddle::select {
namespace {

constexpr double kMaxSplits = 32;
constexpr double kLeastTripsPerSplit = 2;
constexpr std::int64_t kInvariantColumns = 256;

// One kernel for every n adds up each element in one order.
Shape modelled_shape(const Request& request) {
  Shape shape = request.problem.shape;
  if (request.batch_invariant) shape.n = kInvariantColumns;
  return shape;
}

// The most ways to split K that still give each workgroup a compute unit of its own.
int filling_splits(const Catalogue& catalogue, const TileCosts& tile, const Shape& shape, double tiles) {
  if (!catalogue.may_split || 2 * tiles > catalogue.machine.compute_units) return 1;
  const double most = std::min(
      {catalogue.machine.compute_units / tiles, shape.k / (kLeastTripsPerSplit * tile.depth), kMaxSplits});
  return std::max(1, static_cast<int>(most));
}

// A tile of half the size would cover that side too, and the catalogue has one unless parameters are forced.
bool is_oversized(const Request& request, const TileCosts& tile, const Shape& shape) {
  constexpr double kSmallestTile = 16;
  const auto is_too_long = [&](Side side) {
    return tile.rows[side] >= 2 * std::max<double>(shape.rows(side), kSmallestTile);
  };
  return request.forced.begin() == request.forced.end() && (is_too_long(kA) || is_too_long(kB));
}

int own_splits(const Solution& solution) { return std::max(solution.global_split_u, 1); }

Solution with_splits(Solution solution, int splits) {
  if (splits > 1) solution.global_split_u = splits;
  return solution;
}

struct Pick {
  const CatalogueEntry* entry = nullptr;
  int splits = 1;
  Estimate cost{.compute = std::numeric_limits<double>::infinity()};
};

// Of the entries that are not yet known to need too many registers.
Pick cheapest(const Catalogue& catalogue, const Request& request) {
  const AmdMachine& machine = catalogue.machine;
  const Shape shape = modelled_shape(request);
  Pick best;
  const auto consider = [&](const CatalogueEntry& entry, double tiles, int splits) {
    if (least_cycles(machine, entry.tile, shape, tiles, splits) >= best.cost.total()) return;
    const Estimate cost = estimate(machine, entry.tile, shape, splits);
    if (cost.total() < best.cost.total() && *entry.fit != CatalogueEntry::Fit::too_large &&
        !why_not_applicable(entry.plan, request.problem.shape))
      best = {&entry, splits, cost};
  };
  // The likelier end of the catalogue goes first, so that most entries fall to their bound.
  const std::size_t count = catalogue.entries.size();
  const bool is_large = 1.0 * shape.m * shape.n * shape.batch > machine.compute_units * 128 * 128;
  for (std::size_t i = 0; i < count; ++i) {
    const CatalogueEntry& entry = catalogue.entries[is_large ? i : count - 1 - i];
    if (is_oversized(request, entry.tile, shape)) continue;
    const double tiles = tile_count(entry.tile, shape);
    consider(entry, tiles, own_splits(entry.solution));
    if (const int splits = filling_splits(catalogue, entry.tile, shape, tiles); splits > 1)
      consider(entry, tiles, splits);
  }
  return best;
}

[[noreturn]] void refuse_shape(const Catalogue& catalogue, const Shape& shape) {
  reject_invalid(
      "no solution serves {}: {}", size_text(shape),
      why_not_applicable(catalogue.entries.back().plan, shape).value_or("the registers do not suffice"));
}

}  // namespace

Choice choose_amd(const Request& request) {
  const std::shared_ptr<const Catalogue> catalogue = catalogue_for(request);
  for (;;) {
    const Pick pick = cheapest(*catalogue, request);
    if (pick.entry == nullptr) refuse_shape(*catalogue, request.problem.shape);
    if (pick.entry->can_be_generated()) {
      return {with_splits(pick.entry->solution, pick.splits),
              describe(catalogue->machine, pick.entry->tile, pick.cost, pick.splits)};
    }
  }
}

std::vector<Candidate> amd_candidates(const Request& request) {
  const std::shared_ptr<const Catalogue> catalogue = catalogue_for(request);
  const Shape shape = modelled_shape(request);
  std::vector<Candidate> candidates;
  for (const CatalogueEntry& entry : catalogue->entries) {
    if (is_oversized(request, entry.tile, shape) || why_not_applicable(entry.plan, request.problem.shape))
      continue;
    const auto add = [&](int splits) {
      candidates.push_back({with_splits(entry.solution, splits),
                            estimate(catalogue->machine, entry.tile, shape, splits).total()});
    };
    add(own_splits(entry.solution));
    if (const int splits = filling_splits(*catalogue, entry.tile, shape, tile_count(entry.tile, shape));
        splits > 1)
      add(splits);
  }
  if (candidates.empty()) refuse_shape(*catalogue, request.problem.shape);
  std::ranges::stable_sort(candidates, {}, &Candidate::cost);
  return candidates;
}

CostOfShape amd_cost_of(const Request& request, const Solution& solution) {
  const AmdMachine machine = amd_machine(request.arch, request.compute_units);
  const ProblemType& type = request.problem.type;
  const Solution derived = plan_amd(request.arch, type, solution).solution;
  const TileCosts tile = tile_costs(request.arch, machine, type, derived).value();
  return [machine, tile, splits = own_splits(derived)](const Shape& shape) {
    return estimate(machine, tile, shape, splits).total();
  };
}

}  // namespace heddle::select
