// A Plan holds everything about an AMD kernel that is decided before an instruction is written. Decisions
// flow one way: the tile, then each tensor's route and layout, then the LDS, then the launch.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "amd/plan/arguments.h"
#include "amd/plan/halves.h"
#include "amd/plan/output.h"
#include "amd/plan/tensor.h"
#include "amd/plan/tile.h"

namespace heddle::amd {

struct Plan {
  const Target* target = nullptr;
  ProblemType type;
  Solution solution;  // with its derived values filled in

  Tile tile;
  std::vector<TensorPlan> tensors;  // A, B, then whichever scales or metadata there are
  int iteration_depth = 0;          // K of one iteration of the main loop: DepthU, or a deeper load of scales
  bool has_tail = true;
  int lds_bytes = 0;
  bool packs_ahead =
      false;  // classic: the inputs of an iteration's first products are packed in the one before
  std::optional<Halves> halves;  // the main loop is the one that a bare schedule table assumes

  OutputPlan output;
  std::vector<Argument> arguments;
  std::vector<std::string> superseded;  // parameters that were given but mean nothing on the chosen routes

  [[nodiscard]] std::array<int, 3> macro_tile() const {
    return {tile.macro_rows(kA), tile.macro_rows(kB), tile.depth};
  }
  // The elements of K that share a scale, in whichever operands have scales.
  [[nodiscard]] int scale_block() const {
    return std::max(type.operands[kA].scale_block, type.operands[kB].scale_block);
  }
  // Whether the subtile loop runs each slice of a multi-DU block as an iteration of its own.
  [[nodiscard]] bool goes_by_slice() const { return solution.slice_by_slice == 1; }
  // The parameters of an operand, of its scales, or of the metadata.
  [[nodiscard]] OperandTuning& tuning(const TensorPlan& tensor) {
    if (tensor.is_scale()) return solution.scales[tensor.side];
    return tensor.content == Content::metadata ? solution.metadata : solution.operands[tensor.side];
  }
  [[nodiscard]] int threads() const { return tile.thread_count(); }
  // The vector registers, of both files, that a lane can have while the whole workgroup is resident.
  [[nodiscard]] int vector_register_budget() const;
  [[nodiscard]] int argument_bytes() const { return arguments.back().offset + arguments.back().bytes; }
};

// The subtile pipeline needs TDM, or 16-byte loads straight into LDS.
inline bool can_run_subtile(const Target& target) {
  return target.has_tdm || target.direct_to_lds_bytes >= 16;
}

// Throws a Rejection.
Plan make_plan(Arch arch, const ProblemType& type, Solution solution);

// Plans only what a launch needs, for a kernel that Heddle did not write. It does not check the solution,
// whose MatrixInstruction must have nine entries.
Plan plan_foreign_launch(Arch arch, const ProblemType& type, const Solution& solution);

// Whether the grid has all its workgroups along x, as it has from KernArgsVersion 1 on. Where workgroup ids
// arrive in trap registers, only hipBLASLt of 2026 launches so, and only without clusters.
bool is_launched_flat(const Plan& plan);

// The clusters along M and N. Without ClusterDim each tile is one.
PerSide<std::int64_t> count_clusters(const Plan& plan, const Shape& shape);
// The grid of workgroups, with K split `splits` ways. Unless it is flat, it is (tiles along M, tiles along N
// x splits, batch), with the tiles rounded up to whole clusters.
std::array<std::int64_t, 3> launch_grid(const Plan& plan, const Shape& shape, int splits);

// Why the kernel cannot serve this shape, if it cannot: a broken Assert multiple, or too large a stride.
std::optional<std::string> why_not_applicable(const Plan& plan, const Shape& shape);

}  // namespace heddle::amd
