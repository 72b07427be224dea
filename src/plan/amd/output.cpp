#include "plan/amd/output.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/math.h"

namespace heddle {
namespace {

// Rows are told apart by an instruction's offset, which has 12 bits, and an element may have 8 bytes.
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
PerSide<int> batch_extent(const PerSide<std::vector<int>>& offsets, int width, int most) {
  PerSide<int> best = {width, 1};
  for (int rows = width; rows <= most; rows += width) {
    if (!repeats(offsets[kA], rows) || offsets[kA][rows - 1] > kLongestRowOffset) continue;
    for (int columns = 1; rows * columns <= most; ++columns) {
      if (repeats(offsets[kB], columns) && rows * columns >= best[kA] * best[kB]) best = {rows, columns};
    }
  }
  return best;
}

}  // namespace

OutputPlan cut_into_batches(const Tile& tile, int width, int most) {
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
  const PerSide<int> extent = batch_extent(offsets, width, most);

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

// The wave's part of a batch is `height` neighbouring rows in each of `edge` columns for each column of a
// lane.
std::optional<Remap> plan_remap(const Tile& tile, const BatchShape& shape, int width, int element_bytes,
                                int& lds_end) {
  const int edge = tile.instruction.edge;
  const int groups = tile.lanes / edge;
  const int height = shape.count(kA) * groups;
  const bool dense = shape.lane[kA].at(tile.lanes - 1) + shape.offsets[kA].back() == height - 1;
  if (tile.swapped || tile.instruction.blocks > 1 || !dense) return std::nullopt;
  const int span = height & -height;
  width = std::min(width, span / groups);
  const int along_m = std::min(span / width, tile.lanes);
  const int along_n = tile.lanes / along_m;
  if (along_m == groups && width == shape.width) return std::nullopt;

  const Threads who = tile.threads();
  const PerSide<Index> wave = tile.output({who.wave, 0}, {0, 0}, 0);
  const int spacing = tile.vector_width[kB];
  const int padding = std::max(width, shape.width) * element_bytes;
  const int pitch = round_up(height * element_bytes + padding, 4);
  const int wave_bytes = round_up(shape.count(kB) * edge * pitch, 16);
  const Index base = who.wave * wave_bytes + lds_end;
  lds_end += tile.wave_count() * wave_bytes;

  Remap remap{
      .written = base + who.lane % edge * pitch + tile.output({0, who.lane}, {0, 0}, 0)[kA] * element_bytes,
      .read = base + who.lane / along_m * pitch + who.lane % along_m * (width * element_bytes)};
  remap.shape = {.lane = {wave[kA] + who.lane % along_m * width, wave[kB] + who.lane / along_m * spacing},
                 .width = width};
  for (int row = 0; row < height; ++row) {
    if (row % (along_m * width) < width) remap.shape.offsets[kA].push_back(row);
  }
  std::map<int, int> lines;  // in LDS, by column
  for (int j = 0; j < shape.count(kB); ++j) {
    for (const int row : shape.offsets[kA])
      remap.write_offsets.push_back(j * edge * pitch + row * element_bytes);
    for (int line = 0; line < edge; line += along_n)
      lines[shape.offsets[kB][j] + line * spacing] = j * edge + line;
  }
  for (const auto& [column, line] : lines) {
    remap.shape.offsets[kB].push_back(column);
    for (const int row : remap.shape.offsets[kA])
      remap.read_offsets.push_back(line * pitch + row * element_bytes);
  }
  return remap;
}

}  // namespace heddle
