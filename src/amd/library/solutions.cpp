#include "amd/library/solutions.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "amd/codegen/generate.h"
#include "amd/launch/launch.h"
#include "amd/library/check.h"
#include "amd/library/hipblaslt/launches.h"
#include "amd/plan/helpers.h"
#include "amd/plan/launcher_fit.h"
#include "amd/plan/release.h"
#include "amd/plan/split.h"
#include "amd/search/custom_schedule.h"
#include "amd/select/cost_model.h"
#include "amd/workflows/hand_written.h"
#include "backend/hand_written.h"
#include "parameters/fields.h"
#include "support/math.h"
#include "support/parallel.h"

namespace heddle::amd {
namespace {

constexpr std::array kIntensityLimits = {"AssertAIGreaterThanEqual", "AssertAILessThanEqual"};
constexpr std::size_t kSolutionsPerBatch = 32;  // for each thread

Compiled generate_helper(const hipblaslt::ServedType& served, const hipblaslt::HelperKernel& helper) {
  if (helper.sums_rows) {
    return generate_row_sums(
        plan_row_sums(served.arch, helper.type, helper.bias_type, served.loader, helper.threads),
        helper.per_workgroup, helper.name);
  }
  return generate_reduction(plan_reduction(served.arch, helper.type, helper.bias_type, served.loader),
                            helper.per_workgroup, helper.name);
}

// The library tells the loader how to launch each kernel. So a solution need not keep the argument layout
// that it was tuned with, or a work split that this loader lacks.
std::unique_ptr<Kernel> plan_generated(const KernelRequirements& required, const Settings& given,
                                       const LibraryOptions& options) {
  const auto& [arch, loader, type, host] = required.served;
  Settings settings = given;
  std::vector<std::string> replaced;
  const auto replace = [&](const char* name, const ParameterValue& value) {
    const ParameterValue* stored = given.find(name);
    if (stored != nullptr && *stored != value) replaced.emplace_back(name);
    settings.put(name, value);
  };
  for (const char* limit : kIntensityLimits) settings.put(limit, -1);  // the loader tests these
  replace("KernArgsVersion", std::min(options.kern_args_version, release_of(loader).kern_args_version));
  replace("UseUniversalArgs", true);
  replace("UseSFC", false);
  replace("AdaptiveGemmGSUA", 0);
  Solution solution = make_solution<Solution>(settings);
  if (solution.work_group_mapping_xcc == kAuto && target_of(arch).deals_to_chiplets)
    solution.work_group_mapping_xcc = static_cast<int>(machine_of(arch, required.compute_units).chiplets);
  if (required.scales != ScaleFormat::automatic) {
    const ScaleFormat stated = std::exchange(solution.mx_scale_format, required.scales);
    if (stated != ScaleFormat::automatic && stated != required.scales) replaced.emplace_back("MXScaleFormat");
  }
  solution.launcher = loader;
  std::ranges::move(fit_to_launcher(type, solution, !required.why_no_helpers), std::back_inserter(replaced));
  auto kernel = make_kernel(arch, type, solution);
  kernel->superseded.insert(kernel->superseded.end(), replaced.begin(), replaced.end());
  return kernel;
}

std::unique_ptr<Kernel> plan_custom(const KernelRequirements& required, Settings& given,
                                    const LibraryOptions& options) {
  auto kernel = plan_hand_written(required.served.arch, required.served.type, options.custom_kernels, given,
                                  required.served.loader);
  if (const auto rejection = hipblaslt::why_not_launchable(kernel->type, kernel->solution))
    throw Rejection(*rejection);
  if (required.scales != ScaleFormat::automatic &&
      required.scales != std::max(kernel->solution.mx_scale_format, ScaleFormat::no_swizzle)) {
    reject_invalid(
        "its MXScaleFormat is not that of the other solutions for these operands, and hipBLASLt cannot tell "
        "them apart");
  }
  return kernel;
}

// Fills in `entry` so that the loader packs the same arguments as Heddle's own launch does.
void describe_generated(const Kernel& kernel, hipblaslt::LibrarySolution& entry) {
  const WorkSplit split = work_split(kernel.plan(), {});
  entry.solution = kernel.solution;
  entry.solution.work_group_mapping_xcc = std::max(split.chiplets, 1);
  entry.stagger_shift = split.stagger_shift;
  Solution split_by_user = kernel.solution;
  split_by_user.global_split_u = 2;
  entry.support.splits =
      kernel.solution.global_split_u != 0 && fit_to_launcher(kernel.type, split_by_user).empty();
}

void describe_hand_written(const Kernel& kernel, hipblaslt::LibrarySolution& entry) {
  const int iteration_bytes = ceil_div(kernel.macro_tile[2] * bits(kernel.type.operands[kA].stored), 8);
  entry.solution = kernel.solution;
  entry.stagger_shift = ceil_log2(ceil_div(std::max(kernel.solution.stagger_u_stride, 0), iteration_bytes));
  entry.support = kernel.support;
}

}  // namespace

void LibraryOutcome::start(const tensile::Logic& logic, std::size_t its_position) {
  const tensile::LogicSolution& solution = logic.solutions[its_position];
  origin.place = logic.place(solution);
  position = its_position;
  of = logic.solutions.size();
  built = {&origin, solution.given};
  entry.logic_index = solution.index;
}

// AMD ships hand-written kernels that have findings, and Heddle has none to put in their place.
bool LibraryOutcome::is_wrong() const {
  return std::ranges::any_of(checks, [&](const CheckResult& result) {
    return entry.is_custom ? !result.wrong_results.empty() : !result.valid();
  });
}

std::unique_ptr<Kernel> plan_library_kernel(const KernelRequirements& required, Settings& given,
                                            const LibraryOptions& options) {
  auto kernel = names_hand_written(given) ? plan_custom(required, given, options)
                                          : plan_generated(required, given, options);
  if (required.why_no_helpers && hipblaslt::needs_helpers(kernel->type, kernel->solution))
    reject_unsupported("hipBLASLt would run a helper kernel behind it, and {}", *required.why_no_helpers);
  return kernel;
}

void plan_library_entry(const KernelRequirements& required, const LibraryOptions& options,
                        LibraryOutcome& outcome) {
  BuiltKernel& built = outcome.built;
  hipblaslt::LibrarySolution& entry = outcome.entry;
  entry.is_custom = names_hand_written(built.given);
  built.kernel = plan_library_kernel(required, built.given, options);
  const Kernel& kernel = Kernel::of(*built.kernel);
  entry.is_custom ? describe_hand_written(kernel, entry) : describe_generated(kernel, entry);
  if (required.why_no_helpers && !sums_own_parts(kernel.solution)) entry.support.splits = false;
  entry.kernel = kernel.name;
  entry.macro_tile = kernel.macro_tile;
  for (const std::size_t end : {0, 1}) {
    if (const ParameterValue* limit = built.given.find(kIntensityLimits[end]))
      entry.intensity[end] = std::get<double>(*limit);
  }
}

std::optional<std::string> SolutionBuilder::prepare_helpers(hipblaslt::ServedType served) {
  for (OperandType& operand : served.type.operands) {  // no helper reads them
    operand.k_contiguous = true;
    operand.conjugated = false;
  }
  for (const auto& [earlier, why_none] : prepared_) {
    if (earlier == served) return why_none;
  }
  const std::vector<hipblaslt::HelperKernel> helpers = hipblaslt::helper_kernels(served);
  std::vector<KernelCode> codes(helpers.size());
  std::optional<std::string> why_none;
  try {
    parallel_for(helpers.size(), threads_, [&](std::size_t i) {
      codes[i].code_object = generate_helper(served, helpers[i]).code_object;
      lint_code(codes[i]).require_clean();
    });
    for (std::size_t i = 0; i < helpers.size(); ++i)
      store_.put(served.arch, helpers[i].name, codes[i], false);
  } catch (const Rejection& rejection) {
    why_none = rejection.what();
  }
  return prepared_.emplace_back(std::move(served), std::move(why_none)).second;
}

Losses SolutionBuilder::build(const tensile::Logic& logic, ScaleFormat scales,
                              std::span<const hipblaslt::LibrarySource> others,
                              hipblaslt::LibrarySource& source, const OutcomeReport& report) {
  std::optional<Rejection> refusal = logic.refusal ? logic.refusal : hipblaslt::why_not_selectable(source);
  if (!refusal) refusal = hipblaslt::why_ambiguous(source.served, others);
  const KernelRequirements required{source.served, scales, logic.compute_units,
                                    refusal ? std::nullopt : prepare_helpers(source.served)};
  Losses losses;
  std::vector<int> positions;  // for each solution of the file, its position in `source`
  std::map<int, std::string> causes;
  while (positions.size() < logic.solutions.size()) {
    std::vector<LibraryOutcome> batch(
        std::min(kSolutionsPerBatch * threads_, logic.solutions.size() - positions.size()));
    parallel_for(batch.size(), threads_, [&, first = positions.size()](std::size_t i) {
      batch[i].rejection = refusal;
      build_one(logic, first + i, required, batch[i]);
    });
    for (LibraryOutcome& outcome : batch) {
      if (options_.check) check_helpers_once(required, outcome);
      losses.has_wrong = losses.has_wrong || outcome.is_wrong();
      if (outcome.rejection || outcome.is_wrong()) {
        causes[static_cast<int>(positions.size())] = fmt::format(
            "{}: {}", outcome.origin.place, outcome.rejection ? outcome.rejection->what() : "it is wrong");
      } else {
        source.solutions.push_back(hipblaslt::stored(source.served, outcome.entry));
        source.solutions.back().serial = built_++;
      }
      positions.push_back(static_cast<int>(source.solutions.size()) - 1);
      report(outcome);
    }
  }
  if (!causes.empty()) losses.cause = causes.begin()->second;
  for (tensile::LogicRow row : logic.rows) {
    if (const auto cause = causes.find(row.winner); cause != causes.end()) {
      if (losses.sizes++ == 0) losses.cause = cause->second;
    } else if (has_sizes(source.table())) {
      row.winner = positions[row.winner];
      source.rows.push_back(row);
    }
  }
  return losses;
}

void SolutionBuilder::build_one(const tensile::Logic& logic, std::size_t position,
                                const KernelRequirements& required, LibraryOutcome& outcome) {
  outcome.start(logic, position);
  if (!outcome.rejection) outcome.rejection = logic.solutions[position].refusal;
  if (outcome.rejection) return;
  try {
    build_kernel(required, outcome);
    if (options_.keep_assembly) {
      outcome.assembly = options_.output / "assembly" / name(logic.arch) / (outcome.entry.kernel + ".s");
      if (outcome.entry.is_custom) outputs_.protect(options_.custom_kernels / outcome.assembly.filename());
      outputs_.write(outcome.assembly, outcome.built.code.assembly);
    }
  } catch (const Rejection& rejection) {
    outcome.rejection = rejection;
  } catch (const std::exception& error) {
    throw InputError("{} (for the solution at {})", error.what(), outcome.origin.place);
  }
  // Frees the code, since a whole batch of outcomes waits to be reported.
  std::string().swap(outcome.built.code.assembly);
  std::string().swap(outcome.built.code.code_object);
}

// A caller may ask any solution for split-K. The first solution of each problem type that can split checks
// the reduction kernels for all.
void SolutionBuilder::check_helpers_once(const KernelRequirements& required, LibraryOutcome& outcome) {
  const hipblaslt::LibrarySolution& entry = outcome.entry;
  if (outcome.checks.empty() || outcome.rejection || outcome.is_wrong() || entry.is_custom ||
      !entry.support.splits || entry.solution.stream_k != 0 || sums_own_parts(entry.solution) ||
      std::ranges::count(checked_types_, required.served) > 0)
    return;
  checked_types_.push_back(required.served);
  for (CheckResult& result : check_reductions(required.served, Kernel::of(*outcome.built.kernel), store_)) {
    if (!result.valid() && !result.not_applicable) outcome.checks.push_back(std::move(result));
  }
}

void SolutionBuilder::build_kernel(const KernelRequirements& required, LibraryOutcome& outcome) {
  BuiltKernel& built = outcome.built;
  hipblaslt::LibrarySolution& entry = outcome.entry;
  plan_library_entry(required, options_, outcome);
  const Kernel& kernel = Kernel::of(*built.kernel);
  const bool is_reusable = !entry.is_custom && kernel.solution.schedule_file.empty();
  const bool needs_code = !is_reusable || options_.check || options_.keep_assembly;
  if (const auto earlier = needs_code ? std::nullopt : store_.find(kernel)) {
    built.code = *earlier;
    outcome.reused = true;
  } else {
    built.code = kernel.generate({});
    built.run_lint();
    store_.put(kernel.arch, kernel.name, built.code, is_reusable);
  }
  entry.occupancy = std::max(resident_workgroups(kernel, built.code), 1);
  if (!options_.check) return;
  try {
    outcome.checks =
        check_library_kernel(required.served, kernel, built.code, store_, !required.why_no_helpers);
  } catch (const InputError& error) {
    if (!entry.is_custom) throw;
    outcome.checks = {{.not_applicable = error.what()}};  // it does something that the emulator lacks
  }
}

}  // namespace heddle::amd
