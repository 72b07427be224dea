// Loads and stores of a batch in a column-major matrix. Addresses have 64 bits, so any leading dimension will
// do, and lanes beyond the matrix are switched off.
#pragma once

#include <functional>

#include "amd/lower/indices.h"

namespace heddle::amd {

// How much of a tile lies inside the matrix, and where each lane is in it.
class TileBounds {
 public:
  // `first` is the tile's corner. M is known to be a multiple of `row_multiple`.
  TileBounds(Context& context, BatchShape batch_shape, PerSide<int> extent, const PerSide<Scalar>& first,
             const PerSide<Scalar>& size, int row_multiple);

  void jump_if_outside(const PerSide<Scalar>& origin, Label label) const;

  BatchShape shape;
  PerSide<Scalar> corner;
  PerSide<Scalar> left;  // rows and columns from the corner to the matrix's end
  PerSide<Reg> lane;
  Scalar cut;     // not 0 if an edge crosses the tile
  Scalar ragged;  // not 0 if it also crosses a run of rows
};

// Registers that hold consecutive elements, each run of `width` starting in a new one.
struct Packed {
  Reg registers;
  int bytes;  // of an element
  int width;

  [[nodiscard]] int run_registers() const { return (width * bytes + 3) / 4; }
  // The registers of `count` elements of one run.
  [[nodiscard]] Reg of(int element, int count = 1) const {
    return registers.slice(element / width * run_registers() + element % width * bytes / 4,
                           (count * bytes + 3) / 4);
  }
  [[nodiscard]] int byte(int element) const { return element % width * bytes % 4; }
};

class TileAccess {
 public:
  // The matrix starts `start` elements behind `pointer`.
  TileAccess(Context& context, const TileBounds& bounds, const Wide& pointer, const Wide& start,
             const Scalar& leading, int cache_policy);

  // The most neighbours that one instruction moves.
  [[nodiscard]] int width(int bytes) const;

  void store(const PerSide<Scalar>& origin, const Packed& data) const;
  // use(first, count, data) gets the batch's elements from `first` on, as the elements of `data` from 0 on.
  // It is emitted once for whole runs and once for single elements. Lanes beyond the matrix hold anything.
  void load(const PerSide<Scalar>& origin, int bytes,
            const std::function<void(int first, int count, const Packed& data)>& use) const;

 private:
  struct Walk {
    int bytes;
    int width;
    bool masked;
    int first;  // elements of the batch
    int end;
  };
  void walk(const PerSide<Scalar>& origin, const Walk& how,
            const std::function<Instruction&(int element, Reg address)>& access) const;

  Builder& b_;
  const TileBounds& bounds_;
  Reg pointer_;
  Scalar leading_;
  Reg lane_start_;  // in elements
  int cache_policy_;
};

}  // namespace heddle::amd
