// Only the corners of D are run, and the cycle model extends them to the grid. Two short Ks with the size's
// own tail give the time of an iteration of the main loop.
#include "workflows/tune/modelled_cycles.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/backend.h"
#include "support/math.h"
#include "workflows/check/tile_sample.h"
#include "workflows/tune/inputs.h"

namespace heddle::tune {
namespace {

// Iterations of each part of a split K. Their difference spans whole periods of a loop that is unrolled up to
// four times.
constexpr std::int64_t kFewIterations = 5;
constexpr std::int64_t kMoreIterations = 17;
constexpr double kMostTiles = 1 << 15;  // beyond which the time is taken to grow with their number

std::int64_t k_of_iteration(const Kernel& kernel) {
  return std::int64_t{kernel.macro_tile[2]} * kernel.split_k;
}

double tiles_of(const Kernel& kernel, const Shape& shape) {
  return 1.0 * ceil_div(shape.m, kernel.macro_tile[kA]) * ceil_div(shape.n, kernel.macro_tile[kB]) *
         shape.batch;
}

// Halves the longest side of the grid until it is small enough. The edges stay as they are.
Shape with_fewer_tiles(const Kernel& kernel, Shape shape) {
  const std::int64_t tile_m = kernel.macro_tile[kA];
  const std::int64_t tile_n = kernel.macro_tile[kB];
  while (tiles_of(kernel, shape) > kMostTiles) {
    if (shape.batch >= std::max(shape.m / tile_m, shape.n / tile_n)) {
      shape.batch /= 2;
    } else if (shape.m / tile_m >= shape.n / tile_n) {
      shape.m -= shape.m / tile_m / 2 * tile_m;
    } else {
      shape.n -= shape.n / tile_n / 2 * tile_n;
    }
  }
  return shape;
}

}  // namespace

bool is_extrapolated(const Job& job, const Kernel& kernel) {
  return job.request.problem.shape.k / k_of_iteration(kernel) > kFewIterations + kMoreIterations;
}

double modelled_cycles(const Job& job, const BuiltCandidate& built, std::int64_t most_iterations) {
  const Kernel& kernel = *built.kernel;
  const Shape& whole = job.request.problem.shape;
  const auto emulator = backend_for(kernel.arch).open_emulator();
  const auto cycles_at = [&](const Shape& shape) {
    const bool has_edges = shape.m % kernel.macro_tile[kA] != 0 || shape.n % kernel.macro_tile[kB] != 0;
    const TileSample corners = sample_tiles(kernel, shape, has_edges ? 4 : 1, 0);
    const Call call = stage_for_timing(*emulator, kernel, shape, job.arguments());
    const RunOptions options{
        .patches = corners.patches, .threads = 1, .compute_units = job.request.compute_units};
    return emulator->run(kernel, built.code, call, options).details->at("cycles").get<double>() *
           (tiles_of(kernel, whole) / tiles_of(kernel, shape));
  };

  const std::int64_t step = k_of_iteration(kernel);
  const Shape narrow = with_fewer_tiles(kernel, whole);
  const auto with_iterations = [&](std::int64_t count) {
    Shape shape = narrow;
    shape.k = count * step + whole.k % step;
    return shape;
  };
  const Shape few = with_iterations(kFewIterations);
  const Shape more = with_iterations(kMoreIterations);
  if (!is_extrapolated(job, kernel) || whole.k / step <= most_iterations ||
      kernel.why_not_applicable({.shape = few}) || kernel.why_not_applicable({.shape = more}))
    return cycles_at(kernel.why_not_applicable({.shape = narrow}) ? whole : narrow);
  const double at_more = cycles_at(more);
  const double for_each_k = std::max(at_more - cycles_at(few), 0.0) / static_cast<double>(more.k - few.k);
  return at_more + for_each_k * static_cast<double>(whole.k - more.k);
}

}  // namespace heddle::tune
