// The shape of the epilogue. A lane's results are cut into batches that are translations of each other, so
// that one short body of code, run once for each batch, finishes and stores them all.
#pragma once

#include <vector>

#include "plan/amd/tile.h"

namespace heddle {

// The elements that a lane holds at once: every one of its rows in every one of its columns, rows fastest.
struct BatchShape {
  PerSide<Index> lane;                // the lane's first (m, n), from the batch's origin
  PerSide<std::vector<int>> offsets;  // of its rows and columns from there, rising
  int width = 1;                      // the rows come in aligned runs of so many neighbours

  [[nodiscard]] int count(Side side) const { return static_cast<int>(offsets[side].size()); }
  [[nodiscard]] int size() const { return count(kA) * count(kB); }
};

// Where an element lies among the accumulators, as Tile::output names it.
struct ResultSource {
  PerSide<int> tiles;
  int element;
};

struct ResultBatch {
  PerSide<int> origin;  // in the macro tile
  std::vector<ResultSource> sources;
};

struct OutputPlan {
  BatchShape shape;
  std::vector<ResultBatch> batches;
};

// The largest batches of at most `most` elements, or of one run if that is more.
OutputPlan cut_into_batches(const Tile& tile, int width, int most);

}  // namespace heddle
