#include "nvidia/select/launch_settings.h"

#include <algorithm>

namespace heddle::nvidia {
namespace {

constexpr int kEvictFirst = 4;

Side larger_side(const Shape& shape) { return shape.n > shape.m ? kB : kA; }

}  // namespace

// Neighbouring tiles share the larger operand, in bands of a width that is seldom far from the best.
int best_mapping(const Run& run) {
  constexpr double kMargin = 1.15;  // by which another mapping must win, since the model of L2 is rough
  if (run.plan.type.cuts_output()) return run.plan.cut_side() == kB ? 8 : -8;  // they share a group's weight
  const int usual = larger_side(run.shape) == kB ? -8 : 8;
  if (run.launch.split.tiles <= run.launch.split.workers) return usual;  // one wave reads everything once
  int best = usual;
  double least = bytes_from_memory(run, usual) / kMargin;
  for (const int mapping : {8, -8, 16, -16, 4, -4}) {
    if (const double read = bytes_from_memory(run, mapping); read < least) best = mapping, least = read;
  }
  return best;
}

int best_non_temporal(const Run& run, Side side) {
  if (run.plan.type.cuts_output()) return side != run.plan.cut_side() ? kEvictFirst : 0;
  // A second reader may start late, and would then find the line gone.
  const bool streams =
      run.launch.regions[0].tiles[other(side)] == 1 && run.shape.rows(side) > 2 * run.shape.rows(other(side));
  // With a second kernel, evicting the operands first leaves L2 to the partial sums.
  return streams || run.plan.reduction == Reduction::second_kernel ? kEvictFirst : 0;
}

// An output that L2 cannot keep for the next kernel would only push the operands out.
int best_non_temporal_d(const Run& run) {
  const auto [length, lines] = output_extents(run.plan.type, run.shape);
  const double output_bytes =
      1.0 * length * lines * output_batch(run.plan.type, run.shape) * bytes(run.plan.type.output);
  return run.plan.store.route == StoreRoute::tma && output_bytes > run.device.l2_bytes ? kEvictFirst : 0;
}

// Looking ahead bridges memory's slow moments, which few stages cannot. It gains up to a tenth where memory
// is busy but not the limit. Elsewhere it loses as much, since TMA and L2 see each line twice.
int best_look_ahead(const Run& run, const Cost& cost) {
  constexpr int kDistance = 2;       // a longer one seldom gains more
  constexpr int kShortestTile = 12;  // in k tiles
  constexpr int kFewStages = 4;
  constexpr double kLeastBusy = 0.33;
  constexpr double kMostBusy = 0.9;
  constexpr double kTolerance = 1.003;  // the model underrates the gain, but knows when TMA becomes the limit
  const WorkSplit& split = run.launch.split;
  const bool is_large =
      run.plan.tile[kA] * run.plan.tile[kB] > 128 * 64;  // a smaller tile keeps L2 busy enough
  const double busy = least_memory_us(run) / cost.sm;
  if (run.plan.is_grouped() || run.launch.stages.count > kFewStages || !is_large ||
      split.k_tiles < kShortestTile * split.splits || busy < kLeastBusy || busy > kMostBusy)
    return 0;
  Solution ahead = run.solution;
  ahead.look_ahead = kDistance;
  return estimate({run.plan, run.launch, run.shape, run.device, ahead}).total < kTolerance * cost.total
             ? kDistance
             : 0;
}

}  // namespace heddle::nvidia
