#include "amd/plan/plan.h"

#include <algorithm>
#include <utility>

#include "amd/plan/cache_policy.h"
#include "amd/plan/launcher_fit.h"
#include "amd/plan/stages.h"
#include "amd/plan/swizzled.h"
#include "support/math.h"

namespace heddle::amd {

namespace {

// Resets the metadata's parameters in a dense kernel and lists them as superseded, so that solutions which
// differ only in them are seen to be one kernel.
void drop_metadata_parameters(Plan& plan) {
  const Solution defaults;
  Solution& solution = plan.solution;
  const auto drop = [&](const char* name, auto& value, auto fallback, bool asks_for_nothing = false) {
    if (std::exchange(value, fallback) != fallback && !asks_for_nothing) plan.superseded.emplace_back(name);
  };
  OperandTuning& metadata = solution.metadata;
  drop("LdsPadMetadata", metadata.lds_pad, kAuto, metadata.lds_pad == 0);
  drop("LdsBlockSizePerPadMetadata", metadata.lds_block_size_per_pad, kAuto,
       metadata.lds_block_size_per_pad == 0);
  drop("WaveSeparateGlobalReadMetadata", metadata.wave_separate_global_read, 0);
  drop("NonTemporalMetadata", metadata.non_temporal, 0);
  drop("DirectToVgprSparseMetadata", metadata.direct_to_vgpr, false);
  drop("TransposeLDSMetadata", solution.transpose_lds_metadata, defaults.transpose_lds_metadata);
  drop("DirectToLdsMetadata", solution.direct_to_lds_metadata, defaults.direct_to_lds_metadata);
}

}  // namespace

int Plan::vector_register_budget() const {
  const int share = target->simd_file / ceil_div(tile.wave_count(), kSimdsPerComputeUnit);
  const int nameable = target->vgprs + (solution.mi_arch_vgpr ? 0 : target->agprs);
  return std::min(nameable, share / target->vgpr_unit * target->vgpr_unit);
}

Plan make_plan(Arch arch, const ProblemType& type, Solution solution) {
  Plan plan{.target = &target_of(arch), .type = type};
  plan.superseded = fit_to_launcher(type, solution);
  plan.solution = solution;
  fit_to_complex(plan);
  check_problem(plan);
  supersede_dot_products(plan);
  plan_tile(plan);
  settle_cache_hints(plan);
  if (!plan.tile.instruction.sparse) drop_metadata_parameters(plan);
  derive_load_instruction(plan);
  if (solution.use_subtile_impl) {
    plan_in_slices(plan);
  } else {
    list_tensors(plan);
    plan_classic(plan);
    plan_scale_padding(plan);
  }
  settle_tdm_parameters(plan);
  check_swizzled_operands(plan);
  plan.has_tail = solution.assert_summation_multiple % plan.iteration_depth != 0 ||
                  std::ranges::any_of(plan.tensors, &TensorPlan::can_be_ragged);
  plan_lds(plan);
  plan_launch(plan);
  list_idle_parameters(plan, solution);
  return plan;
}

Plan plan_foreign_launch(Arch arch, const ProblemType& type, const Solution& solution) {
  Plan plan{.target = &target_of(arch), .type = type, .solution = solution};
  const std::vector<int>& asked = solution.matrix_instruction;
  plan.tile = tile_of(solution, {.edge = asked[1]}, plan.target->lanes);
  plan.tile.wave_tiles[kA] *= asked[0] / asked[1];  // a tall instruction counts as square ones
  list_tensors(plan);
  plan.output.extent = {plan.tile.macro_rows(kA), plan.tile.macro_rows(kB)};
  plan.arguments = kernel_arguments(type, solution);
  return plan;
}

}  // namespace heddle::amd
