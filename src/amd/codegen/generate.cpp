#include "amd/codegen/generate.h"

#include <algorithm>
#include <optional>
#include <sstream>
#include <utility>

#include "amd/codegen/ir/print.h"
#include "amd/codegen/loop/head.h"
#include "amd/codegen/loop/subtile.h"
#include "amd/codegen/object/code_object.h"
#include "amd/codegen/object/encoder.h"
#include "amd/codegen/passes/passes.h"
#include "amd/codegen/work/helpers.h"
#include "amd/codegen/work/kernel.h"
#include "amd/plan/smaller_tiles.h"
#include "amd/schedule/subtile/schedule.h"
#include "parameters/fields.h"
#include "parameters/table.h"

namespace heddle::amd {
namespace {

// Where each named register is, and the lines from its first mention to its last.
std::vector<RegisterUse> register_uses(const Program& program, const Allocation& allocation, int first_line) {
  std::vector<std::array<int, 2>> spans(program.registers.size());
  for (int line = first_line; const Instruction& instruction : program.code) {
    for (const Operand& operand : instruction.operands()) {
      if (operand.origin < 0) continue;
      auto& [first, last] = spans[operand.origin];
      if (first == 0) first = line;
      last = line;
    }
    ++line;
  }
  std::vector<RegisterUse> uses;
  for (std::size_t id = 0; id < program.registers.size(); ++id) {
    const VirtualRegister& reg = program.registers[id];
    if (reg.name.empty() || allocation.first[id] < 0) continue;
    const char file = reg.file == File::scalar ? 's' : reg.file == File::vector ? 'v' : 'a';
    uses.push_back({reg.name, file, allocation.first[id], reg.count, spans[id][0], spans[id][1]});
  }
  return uses;
}

std::vector<Region> line_regions(const Program& program, int header_lines, int footer_lines) {
  std::vector<Region> regions(header_lines, Region::prologue);
  for (const Instruction& instruction : program.code)
    regions.push_back(instruction.starts.value_or(regions.back()));
  regions.insert(regions.end(), footer_lines, Region(regions.back()));
  return regions;
}

int count_lines(const std::string& text) { return static_cast<int>(std::ranges::count(text, '\n')); }

auto pass_runner(const Program& program, const Options& options) {
  return [&](std::string_view pass_name, const auto& run) {
    run();
    if (options.after_pass) options.after_pass(pass_name, listing(program));
  };
}

// Runs the passes over the program that `context` holds, up to the one that gives it registers.
Allocation allocate(Context& context, const Options& options) {
  Program& program = context.program;
  const auto pass = pass_runner(program, options);
  Allocation allocation;
  pass("lower", [] {});
  pass("dead_code", [&] {
    remove_dead_code(program);
    tidy(program);
    if (options.before_allocation) options.before_allocation(context);
  });
  pass("allocate", [&] {
    allocation = allocate_or_spill(program, context.plan.vector_register_budget());
    apply_allocation(program, allocation);
  });
  return allocation;
}

// Runs the remaining passes, and encodes the result.
Compiled assemble(Context& context, const Allocation& allocation, const std::string& name,
                  const Options& options) {
  const Plan& plan = context.plan;
  Program& program = context.program;
  const auto pass = pass_runner(program, options);
  pass("reuse_hints", [&] { hint_operand_reuse(program); });
  pass("waits", [&] { insert_waits(program, options.full_waits); });
  if (options.after_waits) options.after_waits(context);
  pass("hazards", [&] {
    insert_alu_waits(program);
    insert_hazard_gaps(program);
  });
  pass("register_banks", [&] { select_register_banks(program); });

  const KernelImage image{.name = name,
                          .code = encode(program),
                          .registers = allocation.counts,
                          .lds_bytes = plan.lds_bytes,
                          .threads = plan.threads(),
                          .cluster = plan.solution.cluster_dim,
                          .arguments = plan.arguments,
                          .preloaded_dwords = context.preloaded.count,
                          .takes_y_and_z = context.takes_y_and_z()};
  const std::string header = assembly_header(*plan.target, image);
  const std::string footer = assembly_footer(*plan.target, image);
  return {.assembly = header + listing(program) + footer,
          .code_object = code_object(*plan.target, std::span(&image, 1)),
          .solution = plan.solution,
          .vgprs = allocation.counts.vgprs,
          .agprs = allocation.counts.agprs,
          .sgprs = allocation.counts.sgprs,
          .code_bytes = static_cast<int>(image.code.size()),
          .registers = register_uses(program, allocation, count_lines(header) + 1),
          .line_regions = line_regions(program, count_lines(header), count_lines(footer))};
}

// One way to build a kernel.
struct Choice {
  Solution solution;
  Packing packing = Packing::apart;
};

// PrefetchAcrossPersistent holds the loop's scalars through the epilogue, and a workgroup pays for spilling
// them even if it has nothing to prefetch. That may take about a hundredth of a short tile's time.
bool spills_too_much_to_prefetch(const Context& context) {
  constexpr int kFreeCycles = 96;
  constexpr int kPartOfIteration = 8;
  const Tile& tile = context.tile;
  const int cycles = tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.k_steps() * tile.instruction.cycles;
  const auto moves = std::ranges::count_if(context.program.code, [](const Instruction& instruction) {
    return instruction.is(isa::v_readlane_b32) || instruction.is(isa::v_writelane_b32);
  });
  return moves * context.target.rates.issue_cycles > kFreeCycles + cycles / kPartOfIteration;
}

// Nothing if the kernel has no use for the PrefetchAcrossPersistent that it is given.
std::optional<Compiled> build(Plan plan, const Choice& choice, const std::string& name,
                              const Options& options) {
  plan.solution = choice.solution;
  constexpr std::size_t kUsualInstructions = 4096;
  Context context(plan);
  context.program.code.reserve(kUsualInstructions);
  context.packing = choice.packing;
  const Accumulators accumulators(context);
  if (!lower_kernel(context, accumulators)) return std::nullopt;
  const Allocation allocation = allocate(context, options);
  if (plan.solution.prefetch_across_persistent != 0 && spills_too_much_to_prefetch(context))
    return std::nullopt;
  Compiled kernel = assemble(context, allocation, name, options);
  if (!can_have_head(plan)) kernel.solution.partial_block_first = Solution{}.partial_block_first;
  return kernel;
}

// Ways to build the same kernel that need ever fewer registers, in the order in which they are tried.
std::vector<Choice> choices(const Plan& plan) {
  std::vector<Choice> list;
  if (plan.solution.use_subtile_impl && !plan.halves) {
    for (Solution& solution : partition_choices(plan)) list.push_back({std::move(solution)});
    return list;
  }
  list.push_back({plan.solution});
  const auto add = [&](const auto& lower) {
    Solution next = list.back().solution;
    lower(next);
    if (next != list.back().solution) list.push_back({std::move(next)});
  };
  if (!plan.halves) add([](Solution& next) { next.cluster_local_read = 0; });
  // Two waves on one SIMD could not use the second file's room.
  if (plan.target->agprs > 0 && plan.tile.wave_count() <= kSimdsPerComputeUnit)
    add([](Solution& next) { next.mi_arch_vgpr = false; });
  if (plan.halves) return list;  // its table says when to read
  add([](Solution& next) {
    if (next.schedule_iter_alg == 2) next.schedule_iter_alg = 1;
    next.prefetch_local_read = std::min(next.prefetch_local_read, 1);
    next.inner_unroll = 1;
  });
  add([](Solution& next) { next.prefetch_local_read = 0; });
  list.push_back({list.back().solution, Packing::shared});
  list.push_back({list.back().solution, Packing::at_once});
  list.back().solution.schedule_iter_alg = 0;
  return list;
}

// Partitions let the subtile pipeline hold fewer operands at once.
std::vector<Remedy> freer_partitions(const Solution& solution) {
  std::vector<Remedy> remedies;
  if (solution.use_subtile_impl && solution.prefetch_global_read == 0)
    remedies.push_back(remedy("PrefetchGlobalRead", 1));
  for (const Side side : kSides) {
    if (!solution.operands[side].partition.empty())
      remedies.push_back(remedy(side == kA ? "PartitionSizeM" : "PartitionSizeN", std::vector<int>{}));
  }
  return remedies;
}

// In a short iteration a scheduling parameter may have no room to act. One that does not change the code is
// reset to its default, so that the kernel's parameters name only what shaped it.
void reset_idle_parameters(const Plan& plan, Choice choice, const std::string& name, Compiled& kernel) {
  for (const char* parameter : {"ScheduleGlobalRead", "ScheduleLocalWrite", "GlobalReadPerMfma",
                                "LocalWritePerMfma", "ScheduleGROverBarrier", "ExtraLatencyForLR"}) {
    if (!differs_from_default(parameter, kernel.solution)) continue;
    const Parameter& row = parameter_table().named(parameter);
    choice.solution = kernel.solution;
    row.on(choice.solution.pipeline()).set(&choice.solution, row.fallback);
    try {
      const std::optional<Compiled> other = build(plan, choice, name, {});
      if (other && other->code_object == kernel.code_object) kernel.solution = choice.solution;
    } catch (const OutOfRegisters&) {
      continue;  // the parameter is what makes the kernel fit
    }
  }
}

Compiled build_first_that_fits(const Plan& plan, const std::string& name, const Options& options) {
  std::vector<Choice> list;
  // The next tile's loads take registers from the epilogue. They are given up before the main loop gives up
  // any.
  for (Choice choice : choices(plan)) {
    if (!options.interleave) choice.solution.schedule_iter_alg = 0;
    list.push_back(choice);
    if (std::exchange(choice.solution.prefetch_across_persistent, 0) != 0) list.push_back(std::move(choice));
  }
  for (std::size_t i = 0;; ++i) {
    try {
      std::optional<Compiled> kernel = build(plan, list[i], name, options);
      if (!kernel) continue;
      if (!options.before_allocation) reset_idle_parameters(plan, list[i], name, *kernel);
      return std::move(*kernel);
    } catch (const OutOfRegisters&) {
      if (i + 1 == list.size()) throw;
    }
  }
}

}  // namespace

std::vector<std::string> Compiled::lines_in(std::span<const Region> regions) const {
  std::vector<std::string> lines;
  std::istringstream text(assembly);
  std::string line;
  for (const Region region : line_regions) {
    std::getline(text, line);
    if (std::ranges::count(regions, region) > 0) lines.push_back(line);
  }
  return lines;
}

Compiled generate(const Plan& plan, const std::string& name, const Options& options) {
  try {
    return build_first_that_fits(plan, name, options);
  } catch (const OutOfRegisters& shortage) {
    const auto [m, n] = plan.tile.wave_tiles;
    throw Remediable(shortage.kind(),
                     fmt::format("{}, for MatrixInstruction's {}x{} wave tiles and DepthU {}",
                                 shortage.what(), m, n, plan.tile.depth),
                     smaller_tiles(plan, freer_partitions(plan.solution)));
  } catch (const schedule::Refusal& refusal) {
    throw Remediable(refusal.kind(), refusal.cause(), freer_partitions(plan.solution));
  }
}

Compiled generate_helper(const Plan& plan, const std::string& name,
                         const std::function<void(Context&)>& lower) {
  Context context(plan);
  lower(context);
  return assemble(context, allocate(context, {}), name, {});
}

Compiled generate_reduction(const Plan& plan, int per_workgroup, const std::string& name) {
  return generate_helper(plan, name, [&](Context& context) { lower_reduction(context, per_workgroup); });
}

Compiled generate_row_sums(const Plan& plan, int per_workgroup, const std::string& name) {
  return generate_helper(plan, name, [&](Context& context) { lower_row_sums(context, per_workgroup); });
}

}  // namespace heddle::amd
