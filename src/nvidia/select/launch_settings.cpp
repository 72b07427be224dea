#include "nvidia/select/launch_settings.h"

#include <algorithm>

namespace heddle::nvidia {
namespace {

Side larger_side(const Shape& shape) { return shape.n > shape.m ? kB : kA; }

}  // namespace

// Bands are 8 tiles wide, which is seldom far from the best, and neighbouring tiles share the larger operand.
int best_mapping(const Run& run) {
  constexpr double kMargin = 1.15;  // by which another mapping must win, since the model of L2 is rough
  const int usual = larger_side(run.shape) == kB ? -8 : 8;
  if (run.launch.split.tiles <= run.launch.split.workers) return usual;  // one wave reads everything once
  int best = usual;
  double least = bytes_from_memory(run, usual) / kMargin;
  for (const int mapping : {-usual, 2 * usual, -2 * usual, usual / 2, -usual / 2}) {
    if (const double read = bytes_from_memory(run, mapping); read < least) best = mapping, least = read;
  }
  return best;
}

int best_non_temporal(const Run& run, Side side) {
  constexpr int kEvictFirst = 4;
  const bool is_read_once = run.launch.regions[0].tiles[other(side)] == 1;
  const bool streams =
      is_read_once && run.shape.rows(side) > 2 * run.shape.rows(other(side)) && !run.plan.fits_tiles();
  // With a second kernel, evicting the operands first leaves L2 to the partial sums.
  return streams || run.plan.reduction == Reduction::second_kernel ? kEvictFirst : 0;
}

// Looking ahead bridges memory's slow moments, which few stages cannot. It gains up to a tenth where memory
// is busy but not the limit, and few blocks wait for the same lines. Elsewhere it loses as much, since TMA
// and L2 see each line twice. The limits are where gain turns into loss on an H100 and an H200.
int best_look_ahead(const Run& run, const Cost& cost) {
  constexpr int kDistance = 2;
  constexpr int kShortestTile = 24;  // in k tiles
  constexpr int kFewStages = 4;
  const auto& [plan, launch, shape, device] = run;
  if (plan.reduction == Reduction::second_kernel ||
      launch.split.k_tiles < kShortestTile * launch.split.splits)
    return 0;
  double bytes = 1.0 * shape.m * shape.n * bits(plan.type.output) / 8;
  for (const Side side : kSides) {
    if (launch.operands[side].leading % plan.operands[side].line_elements != 0) return 0;
    bytes += 1.0 * shape.rows(side) * shape.k * bits(plan.type.operands[side].stored) / 8;
  }
  const std::int64_t readers = launch.regions[0].tiles[other(larger_side(shape))];
  const double least_busy = plan.stages <= kFewStages ? 0.4 : readers <= 2 ? 0.65 : 1;
  const double busy = bytes * shape.batch / device.memory_bytes_per_us / cost.sm;
  return busy > least_busy && busy < 0.9 ? kDistance : 0;
}

}  // namespace heddle::nvidia
