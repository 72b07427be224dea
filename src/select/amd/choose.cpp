// Costs each solution of the catalogue, whole and with K split, and takes the least.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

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

// From so many rows on, a tile of half the size would cover that side too, and the catalogue has one unless
// parameters are forced.
PerSide<double> oversized_rows(const Request& request, const Shape& shape) {
  constexpr double kSmallestTile = 16;
  const auto rows = [&](Side side) {
    return request.forced.empty() ? 2 * std::max<double>(shape.rows(side), kSmallestTile)
                                  : std::numeric_limits<double>::infinity();
  };
  return {rows(kA), rows(kB)};
}

bool reaches(const TileCosts& tile, const PerSide<double>& rows) {
  return tile.rows[kA] >= rows[kA] || tile.rows[kB] >= rows[kB];
}

Solution with_splits(Solution solution, int splits) {
  if (splits > 1) solution.global_split_u = splits;
  return solution;
}

struct Option {
  const CatalogueEntry* entry;
  int splits;
  double least;  // cycles
};

// Each entry that is not known to fail, whole and with K split. Of two that cost the same the earlier wins.
std::vector<Option> options_for(const Catalogue& catalogue, const Request& request, const Shape& shape) {
  const AmdMachine& machine = catalogue.machine;
  const std::size_t count = catalogue.entries.size();
  const bool is_large = 1.0 * shape.m * shape.n * shape.batch > machine.compute_units * 128 * 128;
  const LowerBound least_cycles(machine, catalogue.entries.front().tile, shape);
  const PerSide<double> oversized = oversized_rows(request, shape);
  std::vector<Option> options;
  options.reserve(2 * count);
  for (std::size_t i = 0; i < count; ++i) {
    const CatalogueEntry& entry = catalogue.entries[is_large ? i : count - 1 - i];
    if (reaches(entry.tile, oversized) || entry.trial->has_failed()) continue;
    const double tiles = tile_count(entry.tile, shape);
    const auto add = [&](int splits) {
      options.push_back({&entry, splits, least_cycles(entry.tile, tiles, splits)});
    };
    add(entry.splits);
    if (const int splits = filling_splits(catalogue, entry.tile, shape, tiles); splits > 1) add(splits);
  }
  return options;
}

// The option with the lowest bound goes first, so that most others fall to theirs.
std::pair<Option, Estimate> cheapest(const AmdMachine& machine, const std::vector<Option>& options,
                                     const Shape& shape) {
  const auto cost_of = [&](const Option& option) {
    return estimate(machine, option.entry->tile, shape, option.splits);
  };
  const Option* best = &*std::ranges::min_element(options, {}, &Option::least);
  Estimate least = cost_of(*best);
  for (const Option& option : options) {
    if (option.least > least.total() || &option == best) continue;
    const Estimate cost = cost_of(option);
    if (std::pair(cost.total(), &option) < std::pair(least.total(), best)) {
      best = &option;
      least = cost;
    }
  }
  return {*best, least};
}

bool serves(const CatalogueEntry& entry, const Shape& shape) {
  const AmdPlan* plan = entry.trial->plan();
  return plan != nullptr && !why_not_applicable(*plan, shape);
}

[[noreturn]] void refuse_shape(const Catalogue& catalogue, const Shape& shape) {
  reject_invalid("no solution serves {}: {}", size_text(shape),
                 why_not_applicable(*catalogue.entries.back().trial->plan(), shape)
                     .value_or("the registers do not suffice"));
}

}  // namespace

Choice choose_amd(const Request& request) {
  const std::shared_ptr<const Catalogue> catalogue = catalogue_for(request);
  const Shape shape = modelled_shape(request);
  std::vector<Option> options = options_for(*catalogue, request, shape);
  while (!options.empty()) {
    const auto [pick, cost] = cheapest(catalogue->machine, options, shape);
    const CatalogueEntry& entry = *pick.entry;
    if (serves(entry, request.problem.shape) && entry.trial->fits_registers(entry.tile.registers)) {
      return {with_splits(entry.trial->solution, pick.splits),
              describe(catalogue->machine, entry.tile, cost, pick.splits)};
    }
    std::erase_if(options, [&](const Option& option) { return option.entry == &entry; });
  }
  refuse_shape(*catalogue, request.problem.shape);
}

std::vector<Candidate> amd_candidates(const Request& request) {
  const std::shared_ptr<const Catalogue> catalogue = catalogue_for(request);
  const Shape shape = modelled_shape(request);
  const PerSide<double> oversized = oversized_rows(request, shape);
  std::vector<Candidate> candidates;
  for (const CatalogueEntry& entry : catalogue->entries) {
    if (reaches(entry.tile, oversized) || !serves(entry, request.problem.shape)) continue;
    const auto add = [&](int splits) {
      candidates.push_back({with_splits(entry.trial->solution, splits),
                            estimate(catalogue->machine, entry.tile, shape, splits).total()});
    };
    add(entry.splits);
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
  return [machine, tile, splits = std::max(derived.global_split_u, 1)](const Shape& shape) {
    return estimate(machine, tile, shape, splits).total();
  };
}

}  // namespace heddle::select
