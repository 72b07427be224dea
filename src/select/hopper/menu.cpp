// The menu is kept short, so that the many values of M that a server meets share few kernels.
#include "select/hopper/menu.h"

#include <algorithm>
#include <bit>
#include <span>

#include "plan/hopper/plan.h"
#include "support/math.h"

namespace heddle::hopper {
namespace {

struct Tile {
  int rows;
  int columns;
  bool fits = false;

  // Such a tile keeps the tensor cores busy however it is loaded.
  [[nodiscard]] bool is_large() const { return rows * columns > 128 * 192; }
  // Beside store buffers, such a tile has too few stages.
  [[nodiscard]] bool is_huge() const { return rows * columns > 128 * 288; }
};

constexpr auto kSmallTiles = std::to_array<Tile>({{64, 8},
                                                  {64, 16},
                                                  {64, 32},
                                                  {64, 48},
                                                  {64, 64},
                                                  {64, 80},
                                                  {64, 96},
                                                  {64, 128},
                                                  {128, 8},
                                                  {128, 16},
                                                  {128, 32},
                                                  {128, 64},
                                                  {128, 80},
                                                  {128, 96},
                                                  {128, 112},
                                                  {192, 80},
                                                  {192, 96}});
constexpr auto kHalfTiles = std::to_array<Tile>({{128, 128, true},
                                                 {128, 192, true},
                                                 {128, 256, true},
                                                 {128, 288, true},
                                                 {128, 256},
                                                 {192, 192, true},
                                                 {192, 256, true}});
// Only a tile of fixed width has two sets of short sums.
constexpr auto kByteTiles = std::to_array<Tile>({{128, 128},
                                                 {128, 144},
                                                 {128, 176},
                                                 {128, 192, true},
                                                 {128, 208},
                                                 {128, 224},
                                                 {128, 256},
                                                 {128, 256, true},
                                                 {192, 128},
                                                 {192, 128, true}});

class Menu {
 public:
  Menu(const Problem& problem, const DeviceProperties& device)
      : shape_(problem.shape), device_(device), element_bytes_(bytes(problem.type.operands[kA].stored)) {}

  std::vector<Solution> list() && {
    for (const Side row_side : kSides) {
      for (const Tile& tile : kSmallTiles) add_tile(tile, row_side);
      for (const Tile& tile : element_bytes_ == 1 ? std::span<const Tile>(kByteTiles) : kHalfTiles)
        add_tile(tile, row_side);
    }
    return std::move(all_);
  }

 private:
  void add_tile(const Tile& tile, Side row_side) {
    const Side column_side = other(row_side);
    const std::int64_t strips = ceil_div(shape_.rows(row_side), tile.rows);
    if (row_side == kB && tile.rows == 192 && tile.columns > 128 && strips > 1) return;  // they seldom win
    if (tile.rows - kWgmmaRows >= shape_.rows(row_side)) return;
    if (tile.columns > kWgmmaColumnStep && tile.columns >= 2 * shape_.rows(column_side)) return;
    // A step has up to 50 KB, in as many lines of each row as that allows, since memory likes long reads.
    const int lines = std::bit_floor<unsigned>(std::clamp(400 / (tile.rows + tile.columns), 1, 4));
    Solution solution{.depth_u = lines * kLineBytes / element_bytes_, .source_swap = row_side == kB};
    solution.hopper.block_tile[row_side] = tile.rows;
    solution.hopper.block_tile[column_side] = tile.columns;
    solution.hopper.fit_tiles = tile.fits;
    if (tile.is_large()) solution.hopper.first_loads = 2;
    const auto add_cluster = [&](int along_rows, int along_columns) {
      solution.cluster_dim[row_side] = along_rows;
      solution.cluster_dim[column_side] = along_columns;
      add_splits(solution, tile);
    };
    // A shared operand is loaded in whole boxes, and one that lies partly beyond the operand is slow.
    const bool shares_columns = strips > 1 && tile.columns >= 64 &&
                                (tile.fits || shape_.rows(column_side) > tile.columns - kSwizzleLines);
    const bool shares_rows = shape_.rows(column_side) > tile.columns && !tile.is_large() &&
                             shape_.rows(row_side) > tile.rows - kSwizzleLines;
    if (!tile.is_large() || strips % 2 != 0 || element_bytes_ == 1) add_cluster(1, 1);
    if (shares_columns) add_cluster(2, 1);
    if (shares_rows) add_cluster(1, 2);
    if (shares_columns && shares_rows && tile.columns <= 144) add_cluster(2, 2);
  }

  void add_splits(Solution whole, const Tile& tile) {
    std::int64_t tiles = shape_.batch;
    for (const Side side : kSides) {
      const std::int64_t count =
          ceil_div(shape_.rows(side), whole.hopper.block_tile[side] * whole.cluster_dim[side]);
      const bool streams = count == 1 && shape_.rows(other(side)) > 2 * shape_.rows(side) && !tile.fits;
      whole.operands[other(side)].non_temporal = streams ? kEvictFirst : 0;
      tiles *= count;
    }
    const int cluster = whole.cluster_dim[kA] * whole.cluster_dim[kB];
    const std::int64_t steps = ceil_div(shape_.k, whole.depth_u);
    const std::int64_t workers = device_.resident_clusters[cluster];
    if (workers == 0) return;
    const bool has_one_tile = tiles <= workers;
    if (tile.is_huge() && !has_one_tile) return;
    const bool gains_stage = tile.is_huge() || tile.rows * tile.columns < 128 * 192;
    all_.emplace_back(whole).hopper.store_buffers = has_one_tile && gains_stage ? 0 : kAuto;

    for (const int parts : {2, 3, 4, 8}) {
      if (tile.is_large() || parts * cluster > (cluster == 1 ? 8 : 4) || parts > steps) break;
      if (tiles <= device_.resident_clusters[cluster * parts])
        all_.emplace_back(whole).hopper.cluster_split_u = parts;
    }
    whole.hopper.fit_tiles = false;
    if (const int parts = std::min({workers / tiles, steps / 2, kMostParts}); parts > 2) {
      Solution& split = all_.emplace_back(whole);
      split.global_split_u = parts;
      // That leaves L2 to the partial sums.
      for (OperandTuning& operand : split.operands) operand.non_temporal = kEvictFirst;
    }
    if (tiles % workers != 0 && tiles < (tile.columns <= 32 ? 4 : 2) * workers && steps >= 32 &&
        !(tile.fits && tile.is_large()))
      all_.emplace_back(whole).stream_k = 3;
  }

  static constexpr int kEvictFirst = 4;
  static constexpr std::int64_t kMostParts = 64;

  const Shape& shape_;
  const DeviceProperties& device_;
  int element_bytes_;
  std::vector<Solution> all_;
};

}  // namespace

std::vector<Solution> menu(const Problem& problem, const DeviceProperties& device) {
  return Menu(problem, device).list();
}

double handicap(const Plan& plan) {
  const bool could_fit = plan.short_sums == 0 && plan.consumers > 1 && plan.columns() > kChunkWidth;
  return 1 + 0.02 * (could_fit && !plan.fits_tiles()) + 0.02 * (plan.cluster_parts > 1);
}

}  // namespace heddle::hopper
