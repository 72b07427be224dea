// The rates that the ordering policies plan with, in gaps between matrix instructions.
#pragma once

#include <algorithm>

#include "plan/amd/plan.h"

namespace heddle::amd {

struct Pace {
  int slots;            // instructions that one gap hides
  double wide_read;     // from one 16-byte read of LDS to the next
  double read_latency;  // from a read to its data
  double barrier;       // from a barrier to what it guards
};

inline Pace pace_of(const AmdPlan& plan) {
  // With every SIMD reading, the LDS serves each a wide read in so many cycles. A third is left to arriving
  // loads.
  constexpr double kReadCyclesGfx9 = 16 * 1.5;
  constexpr double kReadCyclesGfx12 = 4 * 1.5;
  constexpr double kSplitBarrierCycles = 16;
  const MatrixInstruction& matrix = plan.tile.instruction;
  const double gap = matrix.cycles;
  const bool gfx12 = plan.target->is_gfx12();
  // gfx9 issues every fourth cycle, and a scaled instruction is two.
  return {.slots = std::max(1, matrix.cycles / (gfx12 ? 1 : 4) - (matrix.scaled ? 2 : 1)),
          .wide_read = (gfx12 ? kReadCyclesGfx12 : kReadCyclesGfx9) / gap,
          .read_latency = plan.target->lds_latency_cycles / gap,
          .barrier = gfx12 ? std::max(1.0, kSplitBarrierCycles / gap) : 1};
}

}  // namespace heddle::amd
