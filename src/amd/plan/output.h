// Plans the shape of the epilogue. A lane's results are cut into batches that are translations of each other,
// so that one short body of code, run once for each batch, finishes and stores them all.
#pragma once

#include <optional>
#include <vector>

#include "amd/plan/tile.h"

namespace heddle::amd {

// The elements that a lane holds at once: every one of its rows in every one of its columns, rows fastest.
struct BatchShape {
  PerSide<Index> lane;                // the lane's first (m, n), from the batch's origin
  PerSide<std::vector<int>> offsets;  // of its rows and columns from there, rising
  int width = 1;                      // the rows come in aligned runs of so many neighbours
  bool has_idle_lanes = false;        // they hold nothing, and their first row lies beyond the tile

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

// StoreRemapVectorWidth: each wave transposes a batch of D through its own LDS, so that lanes run
// along M.
struct Remap {
  BatchShape shape;  // as it is read back
  int along_m = 0;   // the lanes that then share a column
  int height = 0;    // of a column, with the rows of any idle lanes
  int base = 0;      // in LDS
  int wave_bytes = 0;
};

struct OutputPlan {
  static constexpr int kAbsent = -1;

  PerSide<int> extent{};  // of a workgroup's tile
  BatchShape shape;
  std::vector<ResultBatch> batches;
  std::optional<Remap> remap;
  int exchange_round = 1;  // with LocalSplitU, the batches that are summed at once, each by another wave

  // Addresses in LDS. The factors and addends are one for each row or column of the tile.
  bool uses_lds = false;
  PerSide<int> factors = {kAbsent, kAbsent};
  PerSide<int> addends = {kAbsent, kAbsent};
  int exchange = kAbsent;
  int mailbox = kAbsent;  // the word through which one lane broadcasts a value
};

// The cache line, which the neighbouring lanes of a store should fill.
inline constexpr int kStoredLineBytes = 128;

// Cuts a lane's results into the largest batches of at most `most` elements, or of one run if that is more.
// A batch that gives a lane `tall` rows, or comes nearer to that, wins over a larger one.
OutputPlan cut_into_batches(const Tile& tile, int width, int most, int tall);

// Whether the epilogue must keep integers from wrapping. f64 holds them exactly until they saturate into D.
inline bool holds_integers_in_f64(const ProblemType& type) {
  return type.compute == DataType::i32 && type.epilogue.follows_pytorch();
}

// The type that the epilogue works in: f32, f64 or i32.
inline DataType working_type(const ProblemType& type) {
  if (holds_integers_in_f64(type)) return DataType::f64;
  return bits(type.compute) < 32 ? DataType::f32 : type.compute;
}

// Whether the activation is one of those that only f32 has.
inline bool is_transcendental(Activation activation) {
  return activation == Activation::gelu ||
         (activation >= Activation::sigmoid && activation <= Activation::swish) ||
         activation == Activation::gelu_erf;
}

// Plans the Remap, unless a batch's lanes cannot be made to run further along M. It takes LDS from `lds_end`
// on.
std::optional<Remap> plan_remap(const Tile& tile, const BatchShape& shape, int width, int element_bytes,
                                int& lds_end);

// Where a lane's elements lie, in one shape of a batch: element i is at start + (lane ^ flips[i]) +
// offsets[i]. `lane` is the exclusive or of `lane_bits` over the bits that are set in the lane's number.
struct RemapView {
  Index start;
  std::vector<int> lane_bits;
  std::vector<int> flips;
  std::vector<int> offsets;
  int width = 1;  // the neighbours that one access moves
};

struct RemapLayout {
  RemapView summed;  // as the matrix instructions leave a batch
  RemapView stored;
};

// D's elements are written in the first view and read in the second, and C's the other way round.
RemapLayout lay_out_remap(const Target& target, const Tile& tile, const OutputPlan& output,
                          int element_bytes);

}  // namespace heddle::amd
