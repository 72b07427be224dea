// Every tile, and every k tile of it, is computed exactly once.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "backend/work_split.h"
#include "nvidia/plan/regions.h"
#include "nvidia/plan/tickets.h"
#include "nvidia/plan/tile_order.h"
#include "nvidia/ptx/divisor.h"

namespace heddle::nvidia {
namespace {

std::int64_t up_to(std::int64_t most) {
  static std::mt19937_64 random(1);
  return 1 + static_cast<std::int64_t>(random() % most);
}

// Walks each worker's tiles as the kernels' tile schedulers do.
void expect_each_k_tile_once(const WorkSplit& split) {
  std::vector<int> visits(split.tiles * split.k_tiles);
  const std::int64_t whole = split.data_parallel_tiles();
  for (std::int64_t worker = 0; worker < split.workers; ++worker) {
    int ranges = 0;
    const auto visit = [&](std::int64_t tile, const EvenPartition& partition, std::int64_t index) {
      ++ranges;
      EXPECT_LT(partition.begin(index), partition.begin(index + 1));
      for (std::int64_t k_tile = partition.begin(index); k_tile < partition.begin(index + 1); ++k_tile)
        ++visits.at(tile * split.k_tiles + k_tile);
    };
    for (std::int64_t item = worker; item < whole * split.splits; item += split.workers)
      visit(item % whole, split.split_k_ranges(), item / whole);
    if (worker < split.stream_k_workers) visit(whole, split.stream_k_ranges(), worker);
    ASSERT_GT(ranges, 0);
  }
  EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
}

TEST(WorkSplit, CoversEachKTileOnce) {
  for (int i = 0; i < 2000; ++i) {
    expect_each_k_tile_once(split_data_parallel(up_to(60), up_to(40), up_to(40), up_to(9)));
    expect_each_k_tile_once(split_stream_k(up_to(60), up_to(40), up_to(40), up_to(3) - 1, up_to(9)));
  }
}

TEST(Tickets, WinEachItemOnce) {
  for (int i = 0; i < 2000; ++i) {
    const WorkSplit split = split_data_parallel(up_to(300), 8, up_to(40), up_to(3));
    const auto [own, run, winning] = plan_tickets(split, up_to(6), up_to(6));
    std::vector<int> wins(split.tiles * split.splits);
    std::fill_n(wins.begin(), std::min(own * split.workers, std::ssize(wins)), 1);
    for (std::int64_t ticket = 0; ticket < winning; ++ticket) {
      std::int64_t item = (ticket / split.workers * run + own) * split.workers + ticket % split.workers;
      ASSERT_LT(item, std::ssize(wins));
      for (int j = 0; j < run && item < std::ssize(wins); ++j, item += split.workers) ++wins[item];
    }
    EXPECT_EQ(std::ranges::count(wins, 1), std::ssize(wins));
  }
}

// Rasterises as the kernels' tile schedulers do.
PerSide<std::int64_t> tile_at(const TileOrder& order, std::int64_t index) {
  const std::int64_t length = order.tiles[order.along()];
  const std::int64_t band = index / (order.band * length);
  const std::int64_t in_band = index % (order.band * length);
  const std::int64_t width = band < order.tiles[order.across] / order.band ? order.band : order.last_band();
  PerSide<std::int64_t> tile = {};
  tile[order.across] = band * order.band + in_band % width;
  tile[order.along()] = band % 2 == 0 ? in_band / width : length - 1 - in_band / width;
  return tile;
}

TEST(TileOrder, VisitsEachTileOnce) {
  for (int i = 0; i < 300; ++i) {
    const TileOrder order = make_tile_order({up_to(20), up_to(20)}, static_cast<int>(up_to(25)) - 13);
    std::set<PerSide<std::int64_t>> visited;
    for (std::int64_t index = 0; index < order.per_batch(); ++index) {
      const PerSide<std::int64_t> tile = tile_at(order, index);
      for (const Side side : kSides) ASSERT_TRUE(tile[side] >= 0 && tile[side] < order.tiles[side]);
      visited.insert(tile);
    }
    EXPECT_EQ(std::ssize(visited), order.per_batch());
  }
}

TEST(Divisor, DividesExactly) {
  for (int i = 0; i < 100000; ++i) {
    const Divisor divisor = make_divisor(up_to(up_to(kMaxSize) >> i % 31 | 1));
    const std::uint64_t n =
        i % 2 == 0 ? up_to(kMaxSize) : kMaxSize / divisor.value * divisor.value - i % 4 / 2;
    ASSERT_EQ((n + (n * divisor.multiplier >> 32)) >> divisor.shift, n / divisor.value);
  }
}

Plan fitted_plan() {
  Solution solution{.cluster_dim = {2, 1}};
  solution.block_tile = {128, 256};
  solution.fit_tiles = true;
  return make_plan({}, solution);
}

TEST(Regions, CoverTheOutputWithWidthsThatTheKernelHas) {
  const Plan plan = fitted_plan();
  for (int i = 0; i < 5000; ++i) {
    const Shape shape{.m = up_to(20000), .n = up_to(20000), .batch = up_to(2)};
    std::int64_t strips = 0;
    for (const Region& region : cut_regions(plan, shape, up_to(66))) {
      ASSERT_TRUE(region.columns >= plan.least_columns && region.columns <= 256 && region.columns % 8 == 0);
      ASSERT_EQ(region.tiles[kB], ceil_div(shape.n, region.columns));
      strips += region.tiles[kA];
    }
    ASSERT_EQ(strips, ceil_div(shape.m, 256));
  }
}

TEST(Regions, FillTheLastWave) {
  const std::vector<Region> regions = cut_regions(fitted_plan(), {.m = 4096, .n = 4096}, 66);
  ASSERT_EQ(regions.size(), 2U);
  EXPECT_EQ(regions[0].tiles[kA] * regions[0].tiles[kB] + regions[1].tiles[kA] * regions[1].tiles[kB],
            4 * 66);
}

}  // namespace
}  // namespace heddle::nvidia
