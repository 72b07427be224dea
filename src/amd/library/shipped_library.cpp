#include "amd/library/shipped_library.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>

#include "amd/library/hipblaslt/launches.h"
#include "amd/select/choose.h"
#include "backend/hand_written.h"
#include "support/parallel.h"

namespace heddle::amd {
namespace {

// Throws a Rejection unless the loader would offer the kernel for the call.
std::unique_ptr<heddle::Kernel> plan_offered(const KernelRequirements& required,
                                             const LibraryOptions& options, Settings solution,
                                             const Request& call) {
  if (const auto rejection = hipblaslt::why_not_launchable(required.served)) throw Rejection(*rejection);
  if (const auto predicate = why_passed_over(required, solution, options, call.problem))
    reject_invalid("hipBLASLt would pass it over, since its {} fails", *predicate);
  return plan_library_kernel(required, solution, options);
}

}  // namespace

ShippedLibrary::ShippedLibrary(const LibraryOptions& options, double least_gain)
    : options_(options), least_gain_(least_gain), tree_(options) {}

tune::Baseline ShippedLibrary::baseline_of(const Request& call, const tensile::LogicHeader& header) {
  const std::optional<LogicPick> pick = tree_.pick(call.arch, call.compute_units, call.problem);
  // hipBLASLt offers a kernel with an activation only if it chooses among them at launch.
  const ProblemType type = tune::with_any_activation(call.problem.type);
  const bool has_fixed_activation = type != call.problem.type;
  KernelRequirements required{
      .served = {call.arch,
                 options_.loader_for(call.arch),
                 type,
                 {header.problem_type->value("HighPrecisionAccumulate", false), has_fixed_activation}},
      .compute_units = call.compute_units};
  if (pick) required = pick->required;
  tune::Baseline baseline{
      .type = required.served.type,
      .header = header_for_winners(pick ? pick->logic->header : header, !pick && has_fixed_activation),
      .release = std::string(required.served.release().name),
      .least_gain = least_gain_,
      .plan = [this, required, call](const Settings& solution) {
        return plan_offered(required, options_, solution, call);
      }};
  if (!pick) return baseline;

  baseline.pick = {pick->logic->file, pick->solution->index, pick->kernel,
                   pick->is_exact && pick->gflops > 0};
  baseline.solution = pick->solution->given;
  baseline.why_not_built = pick->why_not_built;
  baseline.compute_units = pick->logic->compute_units;
  if (required.served.has_block_scales())
    baseline.scale_layout = kScaleFormatNames.at(static_cast<std::size_t>(required.scales));
  baseline.other_solutions = [this, required, call, logic = pick->logic] {
    std::vector<Candidate> others;
    for (const auto& [settings, cost] : solutions_of(*logic, required, call)) {
      if (const double cycles = cost(call.problem.shape); !std::isinf(cycles))
        others.push_back({settings, cycles});
    }
    return others;
  };
  return baseline;
}

const std::vector<ShippedLibrary::CostedSolution>& ShippedLibrary::solutions_of(
    const tensile::Logic& logic, const KernelRequirements& required, const Request& call) {
  const auto [entry, is_new] = solutions_.try_emplace(&logic);
  if (!is_new) return entry->second;
  Request request = call;
  request.problem.type = required.served.type;
  std::vector<CostedSolution> planned(logic.solutions.size());
  std::vector<std::string> names(planned.size());
  parallel_for(planned.size(), options_.threads, [&](std::size_t i) {
    Settings given = logic.solutions[i].given;
    if (logic.solutions[i].refusal || names_hand_written(given)) return;
    try {
      const auto kernel = plan_library_kernel(required, given, options_);
      planned[i] = {without_defaults(kernel->parameters()), cost_of(request, kernel->solution)};
      names[i] = kernel->name;
    } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): the library leaves it out too
    }
  });
  std::set<std::string> seen = {""};
  for (std::size_t i = 0; i < planned.size(); ++i) {
    if (seen.insert(names[i]).second) entry->second.push_back(std::move(planned[i]));
  }
  return entry->second;
}

// Only a row of an Equality table changes the pick of no other size.
std::shared_ptr<const tensile::LogicHeader> ShippedLibrary::header_for_winners(
    const tensile::LogicHeader& header, bool opens_activation) {
  auto& shared = headers_[&header];
  if (!shared) {
    tensile::LogicHeader exact = header;
    exact.library_type = tensile::LibraryType::equality;
    if (opens_activation) {
      Json type = *header.problem_type;
      type["ActivationType"] = "hipblaslt_all";
      exact.problem_type = std::make_shared<Json>(std::move(type));
    }
    shared = std::make_shared<tensile::LogicHeader>(std::move(exact));
  }
  return shared;
}

}  // namespace heddle::amd
