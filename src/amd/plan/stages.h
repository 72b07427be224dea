// Declares the stages of make_plan, in order. Each reads what the earlier ones decided, fills in the values
// of `plan.solution` that were left to derive, and throws a Rejection that names the parameters at fault.
#pragma once

#include <fmt/core.h>

#include "amd/plan/plan.h"

namespace heddle::amd {

// Refuses what a complex kernel lacks, and supersedes what it does another way.
void fit_to_complex(Plan& plan);
void check_problem(const Plan& plan);
void supersede_dot_products(Plan& plan);
void plan_tile(Plan& plan);
void derive_load_instruction(Plan& plan);
// The operands move in slices of DepthU / `slices`.
void list_tensors(Plan& plan, int slices = 1);
// The subtile pipeline's list_tensors, plan_subtile and plan_scale_padding, with the slices that suit it.
void plan_in_slices(Plan& plan);
void plan_subtile(Plan& plan);
void plan_classic(Plan& plan);
void plan_scale_padding(Plan& plan);
void settle_tdm_parameters(Plan& plan);
void plan_lds(Plan& plan);
void plan_launch(Plan& plan);
void list_idle_parameters(Plan& plan, const Solution& asked);

// xf32 allows less precision than f32 but does not demand it. So on a target with no xf32 instruction, this
// returns the type with f32 in its place.
ProblemType with_xf32_widened(Arch arch, ProblemType type);

// The tile as the solution gives it, with nothing derived.
Tile tile_of(const Solution& solution, MatrixInstruction instruction, int lanes);

// The LDS that a workgroup must claim so that no more than MaxOccupancy fit a compute unit.
int occupancy_claim(const Plan& plan);

// The parts of plan_launch.
void check_work_split(Plan& plan);
void plan_output(Plan& plan);
// Gives the epilogue's vectors LDS from `lds_end` on.
void place_vectors(Plan& plan, int& lds_end);

// What the pipelines share in planning one tensor.
void plan_direct_loads(Plan& plan, TensorPlan& tensor);
void plan_padding(Plan& plan, TensorPlan& tensor);
void plan_tdm_loads(Plan& plan, TensorPlan& tensor);
// Whether TDMIterateMode lets the tensor's pads stand at any interval of whole lines.
bool may_iterate(const Plan& plan, const TensorPlan& tensor);
void plan_scale_reads(const Plan& plan, TensorPlan& tensor);

// The steps of plan_classic.
void choose_transposing_read(Plan& plan, TensorPlan& tensor);
void derive_vector_width(Plan& plan, const TensorPlan& tensor);
void derive_runs(Plan& plan);
void plan_reads(Plan& plan, TensorPlan& tensor);
void plan_loads(Plan& plan, TensorPlan& tensor);
bool rings_fit(Plan& plan);
// Whether the rings would fit the LDS but for their pads.
bool padding_overflows(Plan& plan);

inline void supersede(Plan& plan, std::string_view parameter, const TensorPlan& tensor) {
  plan.superseded.push_back(fmt::format("{}{}", parameter, tensor.name()));
}

// The accumulator registers of all a wave's tiles.
inline int accumulator_registers(const Tile& tile) {
  return tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.accumulator_registers();
}

inline constexpr int kWidestAccess = 16;  // bytes, for one lane
inline constexpr int kTdmLatencyCycles = 1000;
inline constexpr int kTdmLongestPad = 512;
inline constexpr int kTdmShortestPadInterval = 8;
inline constexpr int kTdmLongestPadInterval = 1024;

}  // namespace heddle::amd
