#include "amd/plan/output.h"

#include <algorithm>
#include <map>
#include <set>

namespace heddle::amd {
namespace {

// Rows are told apart by an instruction's offset, which has 12 bits, and a real element may have 8 bytes.
constexpr int kLongestRowOffset = 511;

// Whether each run of `length` offsets is a translation of the first.
bool repeats(const std::vector<int>& offsets, int length) {
  if (std::ssize(offsets) % length != 0) return false;
  for (int i = 0; i < std::ssize(offsets); ++i) {
    if (offsets[i] - offsets[i - i % length] != offsets[i % length]) return false;
  }
  return true;
}

// Of two equal areas the taller wins, since each column costs an address.
PerSide<int> batch_extent(const PerSide<std::vector<int>>& offsets, int width, int most, int tall,
                          int longest) {
  const auto merit = [&](PerSide<int> extent) {
    return std::pair(std::min(extent[kA], tall), extent[kA] * extent[kB]);
  };
  PerSide<int> best = {width, 1};
  for (int rows = width; rows <= most; rows += width) {
    if (!repeats(offsets[kA], rows) || offsets[kA][rows - 1] > longest) continue;
    for (int columns = 1; rows * columns <= most; ++columns) {
      if (repeats(offsets[kB], columns) && merit({rows, columns}) >= merit(best)) best = {rows, columns};
    }
  }
  return best;
}

}  // namespace

OutputPlan cut_into_batches(const Tile& tile, int width, int most, int tall) {
  std::map<PerSide<int>, ResultSource> sources;
  PerSide<std::set<int>> distinct;
  for (int a = 0; a < tile.wave_tiles[kA]; ++a) {
    for (int b = 0; b < tile.wave_tiles[kB]; ++b) {
      for (int element = 0; element < tile.lane_outputs(); ++element) {
        const auto [m, n] = tile.output({}, {a, b}, element);
        sources[{m.at(0), n.at(0)}] = {{a, b}, element};
        distinct[kA].insert(m.at(0));
        distinct[kB].insert(n.at(0));
      }
    }
  }
  PerSide<std::vector<int>> offsets;
  for (const Side side : kSides) offsets[side].assign(distinct[side].begin(), distinct[side].end());
  const PerSide<int> extent =
      batch_extent(offsets, width, most, tall, kLongestRowOffset / part_count(tile.sum_type()));

  OutputPlan plan{.extent = {tile.macro_rows(kA), tile.macro_rows(kB)},
                  .shape = {.lane = tile.output(tile.threads(), {0, 0}, 0), .width = width}};
  for (const Side side : kSides) {
    plan.shape.offsets[side].assign(offsets[side].begin(), offsets[side].begin() + extent[side]);
  }
  for (int column = 0; column < std::ssize(offsets[kB]); column += extent[kB]) {
    for (int row = 0; row < std::ssize(offsets[kA]); row += extent[kA]) {
      ResultBatch& batch =
          plan.batches.emplace_back(ResultBatch{{offsets[kA][row], offsets[kB][column]}, {}});
      for (const int n : plan.shape.offsets[kB]) {
        for (const int m : plan.shape.offsets[kA]) {
          batch.sources.push_back(sources.at({batch.origin[kA] + m, batch.origin[kB] + n}));
        }
      }
    }
  }
  return plan;
}

}  // namespace heddle::amd
