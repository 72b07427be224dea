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
  const std::int64_t readers = run.launch.regions[0].tiles[other(side)];
  const bool streams =
      readers <= 2 && run.shape.rows(side) > 2 * run.shape.rows(other(side)) && !run.plan.fits_tiles();
  // With a second kernel, evicting the operands first leaves L2 to the partial sums.
  return streams || run.plan.reduction == Reduction::second_kernel ? kEvictFirst : 0;
}

// An output that L2 cannot keep for the next kernel would only push the operands out.
int best_non_temporal_d(const Run& run) {
  const double output_bytes = 1.0 * run.shape.m * run.shape.n * run.shape.batch * bytes(run.plan.type.output);
  return run.plan.store.route == StoreRoute::tma && output_bytes > run.device.l2_bytes ? kEvictFirst : 0;
}

}  // namespace heddle::nvidia
