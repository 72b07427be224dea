// The parts of a plan that only some problem types have: block scales, a gate and a quantised output.
#pragma once

#include "nvidia/plan/plan.h"

namespace heddle::nvidia {

// Lays out the block scales in shared memory. The tile and its consumers must have been planned.
void plan_scales(Plan& plan, const Solution& solution);

// The scale warp keeps an address for each of its copies.
int scale_warp_registers(const Plan& plan);

// The registers that hold the scales of one wgmma of that width, while its sums are promoted.
int scale_registers(const Plan& plan, int columns);

// Leaves a block-scaled D to the second kernel, unless a row of wgmma's sums holds whole blocks of it.
void plan_output_scales(Plan& plan, const Solution& solution);

// A tile starts at a multiple of so many rows of that side, even where it moves back from the edge.
int tile_start_unit(const Plan& plan, Side side);

}  // namespace heddle::nvidia
