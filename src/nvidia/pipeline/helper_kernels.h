// The two small kernels that some plans run around the GEMM kernel. Each block takes one patch of a matrix.
#pragma once

#include "nvidia/pipeline/builder.h"

namespace heddle::nvidia {

struct PatchSize {
  int elements;  // along a line
  int lines;
};

// Copies the operands that TMA cannot read into aligned lines in the workspace, and quantises those whose
// type asks for it: A's patches, then B's.
void emit_repack(KernelBuilder& code);
PatchSize repack_patch(const Plan& plan, Side side);

// Adds up GlobalSplitU's partial sums in order, applies the epilogue and stores D. When K is 0 there are no
// partial sums, and this is the only kernel that runs.
void emit_split_k_sum(KernelBuilder& code);
PatchSize sum_patch(const Plan& plan);

struct PatchPlace {
  Reg element;
  Reg line;
  Reg batch;
};

inline PatchPlace locate_patch(KernelBuilder& code, const Reg& block, const PatchArguments& patches,
                               PatchSize patch) {
  const auto [batch, in_batch] = code.divide(block, patches.per_batch);
  const auto [row, column] = code.divide(in_batch, patches.per_row);
  return {column * patch.elements, row * patch.lines, batch};
}

}  // namespace heddle::nvidia
