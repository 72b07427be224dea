// TensileLite multiplies 16-bit operands without a MatrixInstruction by the vector unit's dot products, and
// with WaveSplitK splits K among a wave's lanes. Only speed tells such a kernel from one on the matrix unit,
// so Heddle builds that, with the least tile that covers the one asked for.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "amd/plan/stages.h"
#include "support/math.h"

namespace heddle::amd {

void supersede_dot_products(Plan& plan) {
  constexpr int kEdge = 16;
  constexpr int kDeepest = 128;  // deeper blocks suit only tiles of a few rows
  Solution& solution = plan.solution;
  const auto& [a, b] = plan.type.operands;
  if (!solution.matrix_instruction.empty() || solution.use_subtile_impl || bits(a.multiplied) != 16 ||
      a.sparse || b.sparse)
    return;
  int k = 0;
  for (const MatrixInstruction& found :
       matrix_instructions(plan.target->arch, {a.multiplied, b.multiplied}, false)) {
    if (found.edge == kEdge && found.blocks == 1) k = std::max(k, found.k);
  }
  if (k == 0) return;

  const auto replace = [&](const std::string& name, int& value, int by) {
    if (std::exchange(value, by) != by) plan.superseded.push_back(name);
  };
  PerSide<int> tiles{};
  PerSide<int> waves{};
  for (const Side side : kSides) {
    const int all = ceil_div(solution.work_group[side] * solution.thread_tile[side], kEdge);
    waves[side] = std::min(all, 2);
    tiles[side] = ceil_div(all, waves[side]);
    // These were chosen for another arrangement of the lanes.
    OperandTuning& operand = solution.operands[side];
    replace("VectorWidth" + letter(side), operand.vector_width, kAuto);
    replace("GlobalReadVectorWidth" + letter(side), operand.global_read_vector_width, kAuto);
    replace("LocalReadVectorWidth" + letter(side), operand.local_read_vector_width, kAuto);
    replace("LdsPad" + letter(side), operand.lds_pad, kAuto);
    replace("LdsBlockSizePerPad" + letter(side), operand.lds_block_size_per_pad, kAuto);
  }
  solution.matrix_instruction = {kEdge, kEdge, k, 1, 1, tiles[kA], tiles[kB], waves[kA], waves[kB]};
  solution.work_group[2] = 1;
  plan.superseded.emplace_back("WorkGroup");
  replace("InnerUnroll", solution.inner_unroll, 1);
  if (solution.depth_u > 0)
    replace("DepthU", solution.depth_u, std::min(round_up(solution.depth_u, k), kDeepest));
}

}  // namespace heddle::amd
