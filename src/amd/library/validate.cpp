#include "amd/library/validate.h"

#include <algorithm>

#include "amd/library/logic_inputs.h"
#include "amd/library/solutions.h"
#include "backend/hand_written.h"
#include "support/parallel.h"

namespace heddle::amd {
namespace {

std::optional<Rejection> why_not_planned(const tensile::Logic& logic, const tensile::LogicSolution& solution,
                                         const LibraryOptions& options) {
  if (logic.refusal) return logic.refusal;
  if (solution.refusal) return solution.refusal;
  try {
    Settings given = solution.given;
    plan_library_kernel({options.served_by(logic), ScaleFormat::automatic, logic.compute_units}, given,
                        options);
  } catch (const Rejection& rejection) {
    return rejection;
  }
  return std::nullopt;
}

}  // namespace

LibrarySummary validate_logic(const LibraryOptions& options, bool only_hand_written,
                              const OutcomeReport& report) {
  LibrarySummary summary;
  const auto validate = [&](const tensile::Logic& logic) {
    const std::size_t count = logic.solutions.size();
    const auto is_checked = [&](std::size_t i) {
      return !only_hand_written || names_hand_written(logic.solutions[i].given);
    };
    std::vector<std::optional<Rejection>> rejections(count);
    parallel_for(count, thread_count(options.threads), [&](std::size_t i) {
      if (is_checked(i)) rejections[i] = why_not_planned(logic, logic.solutions[i], options);
    });
    const auto is_invalid = [](const std::optional<Rejection>& rejection) {
      return rejection && rejection->kind() == Rejection::Kind::invalid;
    };
    for (std::size_t i = 0; i < count; ++i) {
      if (!is_checked(i)) continue;
      LibraryOutcome outcome;
      outcome.start(logic, i);
      outcome.rejection = rejections[i];
      report(outcome);
    }
    const auto lost = std::ranges::count_if(
        logic.rows, [&](const tensile::LogicRow& row) { return is_invalid(rejections[row.winner]); });
    if (count > 0 && std::ranges::all_of(rejections, is_invalid)) {
      summary.missing.push_back(fmt::format("{}: every solution is invalid.", logic.file));
    } else if (lost > 0) {
      summary.missing.push_back(
          fmt::format("{}: {} of its {} sizes have an invalid winner.", logic.file, lost, logic.rows.size()));
    }
  };
  const LibraryInputs inputs(options);
  for (const std::string& target : inputs.read(inputs.files(), summary, validate))
    summary.notes.push_back(
        fmt::format("The files for {} are not checked: {}.", target, options.why_not_built(target).value()));
  return summary;
}

}  // namespace heddle::amd
