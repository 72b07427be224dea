#include "amd/library/scale_layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "amd/library/solutions.h"
#include "backend/hand_written.h"
#include "parameters/fields.h"

namespace heddle::amd {
namespace {

// Counts the solutions that get each layout when `wanted` is asked for. `stated` receives the layouts that
// solutions name themselves.
std::map<ScaleFormat, int> count_layouts(std::span<const tensile::Logic* const> files, ScaleFormat wanted,
                                         const LibraryOptions& options, std::set<ScaleFormat>& stated) {
  std::map<ScaleFormat, int> counts;
  for (const tensile::Logic* logic : files) {
    for (const tensile::LogicSolution& solution : logic->solutions) {
      if (solution.refusal) continue;
      try {
        Settings given = solution.given;
        const auto kernel = plan_library_kernel({options.served_by(*logic), wanted}, given, options);
        const ScaleFormat layout = std::max(kernel->solution.mx_scale_format, ScaleFormat::no_swizzle);
        ++counts[layout];
        if (names_hand_written(given) ||
            with_every_field(Solution{}, given).mx_scale_format != ScaleFormat::automatic)
          stated.insert(layout);
      } catch (const Rejection&) {
        continue;  // the build reports it
      }
    }
  }
  return counts;
}

}  // namespace

// A layout that a file states is a promise to its callers, so if any are stated, only those are candidates.
// Tuned files count only if there are no others: tuning one size must not change the layout for the rest.
ScaleFormat choose_scale_layout(std::span<const tensile::Logic* const> files,
                                std::optional<ScaleFormat> earlier, const LibraryOptions& options) {
  std::vector<const tensile::Logic*> deciding(files.begin(), files.end());
  const bool all_tuned = std::ranges::all_of(files, &tensile::Logic::tuned);
  if (!all_tuned) std::erase_if(deciding, [](const tensile::Logic* logic) { return logic->tuned; });

  std::set<ScaleFormat> candidates;
  std::map<ScaleFormat, int> preferred = count_layouts(deciding, ScaleFormat::automatic, options, candidates);
  if (earlier && (all_tuned || candidates.empty())) preferred.try_emplace(*earlier);
  if (preferred.size() <= 1) return preferred.empty() ? ScaleFormat::no_swizzle : preferred.begin()->first;
  if (candidates.empty() || all_tuned) {
    candidates.insert(ScaleFormat::no_swizzle);
    for (const auto& [layout, count] : preferred) candidates.insert(layout);
  }
  std::map<ScaleFormat, std::tuple<int, bool, int>> scores;
  for (const ScaleFormat layout : candidates) {
    std::set<ScaleFormat> unused;
    scores[layout] = {count_layouts(deciding, layout, options, unused)[layout], layout == earlier,
                      preferred[layout]};
  }
  return std::ranges::max_element(scores, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace heddle::amd
