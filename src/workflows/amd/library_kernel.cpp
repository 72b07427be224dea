#include "workflows/amd/library_kernel.h"

#include <algorithm>
#include <numeric>

#include "plan/parameters.h"
#include "runtime/amd/amd_kernel.h"
#include "runtime/amd/launch.h"
#include "select/amd/cost_model.h"
#include "support/files.h"
#include "support/math.h"
#include "workflows/amd/hand_written.h"

namespace heddle {
namespace {

constexpr std::array kIntensityLimits = {"AssertAIGreaterThanEqual", "AssertAILessThanEqual"};
constexpr int kInterleaved = 3;  // of ScheduleIterAlg

// The library tells the host how to launch each kernel, so a solution need not keep the argument layout that
// it was tuned with, nor a way of splitting the work that this host lacks.
std::unique_ptr<runtime::Kernel> plan_for_library(const tensile::Logic& logic, const Settings& given,
                                                  const LibraryOptions& options) {
  Settings settings = given;
  std::vector<std::string> replaced;
  const auto replace = [&](const char* name, const ParameterValue& value) {
    const ParameterValue* stored = given.find(name);
    if (stored != nullptr && *stored != value) replaced.emplace_back(name);
    settings.put(name, value);
  };
  for (const char* limit : kIntensityLimits) settings.put(limit, -1);  // the host tests these
  replace("KernArgsVersion", options.kern_args_version);
  replace("UseUniversalArgs", true);
  replace("UseSFC", false);
  replace("AdaptiveGemmGSUA", 0);
  Solution solution = make_solution(logic.arch, settings);
  if (solution.schedule_iter_alg > kInterleaved) {  // TensileLite leaves the order to another tool
    solution.schedule_iter_alg = kInterleaved;
    replaced.emplace_back("ScheduleIterAlg");
  }
  if (solution.work_group_mapping_xcc == kAuto && logic.arch != Arch::gfx1250) {
    solution.work_group_mapping_xcc =
        static_cast<int>(select::amd_machine(logic.arch, logic.compute_units).chiplets);
  }
  solution.launcher = options.loader_for(logic.arch);
  std::ranges::move(tensile::fit_to_launcher(logic.type, solution), std::back_inserter(replaced));
  auto kernel = runtime::plan_kernel(logic.arch, logic.type, solution);
  kernel->superseded.insert(kernel->superseded.end(), replaced.begin(), replaced.end());
  return kernel;
}

// The host must pack the words that Heddle's own launch does.
void describe_generated(const runtime::Kernel& kernel, tensile::LibrarySolution& entry) {
  const runtime::WorkSplit split =
      runtime::work_split(dynamic_cast<const runtime::AmdKernel&>(kernel).plan(), {});
  entry.solution = kernel.solution;
  entry.solution.work_group_mapping_xcc = std::max(split.chiplets, 1);
  entry.stagger_shift = split.stagger_shift;
  Solution split_by_user = kernel.solution;
  split_by_user.global_split_u = 2;
  entry.support.splits =
      kernel.solution.global_split_u != 0 && tensile::fit_to_launcher(kernel.type, split_by_user).empty();
}

void describe_hand_written(const runtime::Kernel& kernel, const Settings& given,
                           tensile::LibrarySolution& entry) {
  const auto supports = [&](const char* name) {
    return given.find(name) == nullptr || std::get<bool>(*given.find(name));
  };
  const int trip_bytes = ceil_div(kernel.macro_tile[2] * bits(kernel.type.operands[kA].stored), 8);
  entry.solution = kernel.solution;
  entry.stagger_shift = ceil_log2(ceil_div(std::max(kernel.solution.stagger_u_stride, 0), trip_bytes));
  entry.support = {supports("SupportUserGSU"), supports("SupportCustomWGM"),
                   supports("SupportCustomStaggerU"), supports("UseUniversalArgs")};
}

// The first crosses a tile's edge along M, and takes every part of a split K through the loop and a tail. The
// second crosses one along N, has a batch, and is too short for the loop.
std::array<Shape, 2> ragged_sizes(const runtime::Kernel& kernel) {
  const Solution& solution = kernel.solution;
  const auto [m, n, depth] = kernel.macro_tile;
  std::array<Shape, 2> sizes = {
      {{.m = m + 7, .n = n / 2 + 3, .k = depth * (3L * std::max(solution.global_split_u, 1) + 1) + 11},
       {.m = m / 2 + 1, .n = n + 5, .k = depth / 2 + 5, .batch = 2}}};
  for (Shape& size : sizes) {
    int k_multiple = solution.assert_summation_multiple;
    for (const Side side : kSides) {
      const OperandType& operand = kernel.type.operands[side];
      const int to_byte = bits(operand.stored) < 8 ? 4 : 1;
      std::int64_t& rows = side == kA ? size.m : size.n;
      rows = round_up(
          rows, std::lcm(solution.operands[side].assert_free_multiple, operand.k_contiguous ? 1 : to_byte));
      k_multiple = std::lcm(k_multiple, std::max(operand.scale_block, to_byte));
    }
    size.k = round_up(size.k, k_multiple);
  }
  return sizes;
}

std::vector<CheckResult> check_library_kernel(const BuiltKernel& built) {
  const runtime::Kernel& kernel = *built.kernel;
  const std::unique_ptr<runtime::Device> device = runtime::open_device(kernel.arch);
  const std::array<Shape, 2> sizes = ragged_sizes(kernel);
  const CheckOptions plain{.threads = 1};
  const CheckOptions every_bias{
      .bias_types = kernel.type.epilogue.bias_types,
      .activations = {kernel.type.epilogue.gradient && working_type(kernel.type) == DataType::f32
                          ? Activation::dgelu
                          : Activation::relu},
      .threads = 1};
  return {check_kernel(*device, kernel, built.code, sizes[0], plain),
          check_kernel(*device, kernel, built.code, sizes[1], every_bias)};
}

void build_or_reject(const tensile::Logic& logic, const LibraryOptions& options, const KernelStore& store,
                     LibraryOutcome& outcome) {
  BuiltKernel& built = outcome.built;
  tensile::LibrarySolution& entry = outcome.entry;
  if (const auto rejection = tensile::why_not_launchable(logic.type)) throw Rejection(*rejection);
  entry.is_custom = names_hand_written(built.given);
  if (entry.is_custom) {
    built.kernel = plan_hand_written(logic.arch, logic.type, options.custom_kernels, built.given);
    built.kernel->solution.launcher = options.loader_for(logic.arch);
    if (const auto rejection = tensile::why_not_launchable(logic.type, built.kernel->solution))
      throw Rejection(*rejection);
    describe_hand_written(*built.kernel, built.given, entry);
  } else {
    built.kernel = plan_for_library(logic, built.given, options);
    describe_generated(*built.kernel, entry);
  }
  const runtime::Kernel& kernel = *built.kernel;
  entry.kernel = kernel.name;
  entry.macro_tile = kernel.macro_tile;
  for (const std::size_t end : {0, 1}) {
    if (const ParameterValue* limit = built.given.find(kIntensityLimits[end]))
      entry.intensity[end] = std::get<double>(*limit);
  }

  const bool needs_code = entry.is_custom || options.check || options.keep_assembly;
  if (const auto earlier = needs_code ? std::nullopt : store.find(kernel)) {
    built.code = *earlier;
    outcome.reused = true;
  } else {
    built.code = kernel.generate({});
    store.put(kernel.arch, kernel.name, built.code);
  }
  entry.occupancy = std::max(runtime::resident_workgroups(kernel, built.code), 1);
  if (options.keep_assembly) {
    outcome.assembly = options.output / "assembly" / name(kernel.arch) / (kernel.name + ".s");
    write_file(outcome.assembly, built.code.assembly);
  }
  if (options.check && !entry.is_custom) outcome.checks = check_library_kernel(built);
}

}  // namespace

bool LibraryOutcome::is_wrong() const { return !std::ranges::all_of(checks, &CheckResult::valid); }

void build_library_kernel(const tensile::Logic& logic, const tensile::LogicSolution& stored,
                          const LibraryOptions& options, const KernelStore& store, LibraryOutcome& outcome) {
  outcome.origin.place = logic.place(stored);
  outcome.built = {&outcome.origin, stored.given};
  outcome.entry.logic_index = stored.index;
  outcome.rejection = logic.refusal ? logic.refusal : stored.refusal;
  if (outcome.rejection) return;
  try {
    build_or_reject(logic, options, store, outcome);
  } catch (const Rejection& rejection) {
    outcome.rejection = rejection;
  } catch (const std::exception& error) {
    throw InputError("{} (for the solution at {})", error.what(), outcome.origin.place);
  }
  // A batch of outcomes waits to be reported.
  std::string().swap(outcome.built.code.assembly);
  std::string().swap(outcome.built.code.code_object);
}

}  // namespace heddle
