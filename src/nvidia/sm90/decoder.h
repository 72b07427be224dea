// The transform between load and product for a packed weight: a consumer reads its codes and scales from a
// stage, and decodes them into the registers from which wgmma takes its rows.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "nvidia/pipeline/builder.h"
#include "problem/packed_layout.h"

namespace heddle::nvidia {

class Decoder : KernelPart {
 public:
  // What a lane has of one of its rows in kPackedWordDepth of K. The scale and the zero are in both halves,
  // as pair_of() applies them.
  struct Word {
    Reg codes;
    Reg scale;
    Reg zero;
  };
  // By the word along K, and then by the row. A lane has two rows, 8 apart, of each row block.
  using Words = std::vector<std::vector<Word>>;

  explicit Decoder(GemmBuilder& code);

  Words read(const Reg& stage);
  // Four registers for each instruction, by its K and then by its row block.
  std::vector<Reg> decode(std::span<const std::vector<Word>> words);
  // Undoes any factor that decoding left in the sums.
  void finish(std::span<const Reg> sums);

 private:
  // The scales of one row for the layout's scale_depth() of K, in words without codes.
  std::vector<Word> read_scales(const Operand& address);
  Reg placed_bits(const Reg& codes, int pair);
  Reg pair_of(const Word& word, int pair);
  Reg converted(const Reg& pair, DataType from);
  Reg constant(DataType type, double value);  // in both halves
  Reg times_power_of_two(const Reg& pair, int exponent);
  Reg twice(std::string_view operation, DataType type, const Reg& a, const Operand& b);
  Reg permute(const Reg& a, const Operand& b, int selector);

  const OperandType& type_ = plan_.type.operands[kA];
  PackedLayout layout_{type_, plan_.tile[kA], plan_.depth};  // of a stage, but with all codes first
  Reg codes_;                                                // this lane's first, in stage 0
  Reg scales_;
  Reg fixed_bits_;  // of every placed pair
};

}  // namespace heddle::nvidia
