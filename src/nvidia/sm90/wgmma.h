// A consumer's wgmma instructions: their accumulators, and the descriptors of their operands in the stages.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "nvidia/pipeline/fragment.h"

namespace heddle::nvidia {

class Wgmma : KernelPart {
 public:
  // The low words of the matrix descriptors of both operands.
  using Descriptors = PerSide<Reg>;
  // The outputs of one instruction: 64 rows of the consumer's share of the tile, from `column` on.
  struct Block {
    std::span<const Reg> sums;
    int row_block;
    int column;
  };

  explicit Wgmma(GemmBuilder& code);

  // The K of one instruction.
  [[nodiscard]] int depth() const { return kWgmmaDepthBytes / plan_.element_bytes(); }
  [[nodiscard]] Descriptors descriptors_of(const Reg& stage) const;
  // What a descriptor must advance by to reach element (row, k) of its operand.
  [[nodiscard]] int descriptor_offset(Side side, int row, int k) const;
  // Issues one commit group that multiplies `k_count` of K, from `first_k` on, into each of the blocks.
  // Unless `accumulate` holds, the first instruction of each block overwrites its sums. The rows come from
  // the stage, or else from `decoded`, which Decoder::decode() gives.
  void issue(std::span<const Block> blocks, const Descriptors& operands, int first_k, int k_count,
             const Operand& accumulate, std::span<const Reg> decoded = {});
  void wait(int groups_in_flight) { code_.emit("wgmma.wait_group.sync.aligned", {groups_in_flight}); }

  // Ordered by row block, and then as wgmma orders them: four for each 8 columns.
  [[nodiscard]] std::span<const Reg> accumulators() const { return accumulators_; }
  // The accumulators of a tile that is `columns` wide, divided among the instructions.
  [[nodiscard]] std::vector<Block> blocks(int columns) const;
  // The accumulators of one block, with their offsets in the fragment.
  [[nodiscard]] std::vector<Element> elements(const Block& block) const;
  // The thread's first element, if the consumer's share of the tile starts at `origin`.
  [[nodiscard]] PerSide<Reg> first_element(const PerSide<Reg>& origin) const;
  [[nodiscard]] Fragment fragment(const PerSide<Reg>& origin, const PerSide<Reg>& end,
                                  const Reg& batch) const;

 private:
  [[nodiscard]] std::string opcode(std::size_t columns) const;
  Reg descriptor(const Descriptors& operands, Side side, int row, int k);

  std::vector<Reg> accumulators_;
  Descriptors first_stage_;
};

}  // namespace heddle::nvidia
