#include "select/hopper/menu.h"

#include "plan/hopper/plan.h"
#include "support/math.h"

namespace heddle::hopper {
namespace {

void add_splits(std::vector<Solution>& all, const Solution& whole, const Problem& problem,
                const DeviceProperties& device) {
  const Shape& shape = problem.shape;
  std::int64_t tiles = shape.batch;
  for (const Side side : kSides)
    tiles *= ceil_div(shape.rows(side), whole.hopper.block_tile[side] * whole.cluster_dim[side]);
  const int cluster = whole.cluster_dim[kA] * whole.cluster_dim[kB];
  const std::int64_t steps = ceil_div(shape.k, whole.depth_u);
  const std::int64_t workers = device.resident_clusters[cluster];
  all.push_back(whole);
  if (workers == 0 || whole.hopper.ping_pong) return;
  if (tiles % workers != 0 && steps >= 8 && whole.hopper.blocks_per_sm == 1)
    all.emplace_back(whole).stream_k = 3;
  if (const int parts = std::min({workers / tiles, steps / 2, std::int64_t{64}}); parts > 1)
    all.emplace_back(whole).global_split_u = parts;
  for (const int parts : {2, 3, 4, 6, 8}) {
    if (parts * cluster <= kMaxClusterBlocks && parts <= steps &&
        tiles * parts <= workers * whole.hopper.blocks_per_sm) {
      all.emplace_back(whole).hopper.cluster_split_u = parts;
    }
  }
}

}  // namespace

std::vector<Solution> menu(const Problem& problem, const DeviceProperties& device) {
  const Shape& shape = problem.shape;
  const int line = kLineBytes / bytes(problem.type.operands[kA].stored);
  std::vector<Solution> all;
  for (const Side row_side : kSides) {
    for (const int rows : {64, 128, 192, 256}) {
      if (rows - kWgmmaRows >= shape.rows(row_side)) break;
      for (const int columns :
           {8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256}) {
        if (rows > 128 && columns > (rows == 192 ? 192 : 208)) break;
        for (const int variant : {0, 1, 2}) {
          if (variant == 1 && (rows > 128 || rows * columns > 128 * 208 || rows * columns < 64 * 128))
            continue;
          if (variant == 2 && (rows > 128 || rows + columns > 256)) continue;
          for (const std::array cluster : {std::array{1, 1}, {2, 1}, {1, 2}, {2, 2}}) {
            Solution solution{.depth_u = rows + columns <= (variant == 2 ? 96 : 160) ? 2 * line : line,
                              .cluster_dim = cluster,
                              .source_swap = row_side == kB};
            solution.hopper.block_tile[row_side] = rows;
            solution.hopper.block_tile[other(row_side)] = columns;
            solution.hopper.ping_pong = variant == 1;
            solution.hopper.blocks_per_sm = variant == 2 ? 2 : 1;
            if (cluster[kA] > 1 && solution.hopper.block_tile[kA] >= shape.m) continue;
            if (cluster[kB] > 1 && solution.hopper.block_tile[kB] >= shape.n) continue;
            if (cluster[row_side] > 1 && columns < 32) continue;
            add_splits(all, solution, problem, device);
          }
        }
        if (columns >= shape.rows(other(row_side))) break;
      }
    }
  }
  return all;
}

}  // namespace heddle::hopper
