#include "nvidia/sm90/wgmma.h"

#include <fmt/core.h>

#include <algorithm>

namespace heddle::nvidia {
namespace {

// A matrix descriptor counts in units of 16 bytes. Its low word has the address and the distance between
// panels, and its high word the distance between groups of eight lines and the kind of swizzle.
constexpr int kAddressMask = (1 << 14) - 1;
constexpr int kPanelDistanceShift = 16;
constexpr int kHighWord = kSwizzleLines * kLineBytes / kUnitBytes | 1 << 30;

}  // namespace

Wgmma::Wgmma(GemmBuilder& code)
    : KernelPart(code), accumulators_(code.zeros(plan_.accumulators(), sum_type(plan_))) {
  for (const Side side : kSides) {
    const OperandPlan& operand = plan_.operands[side];
    Reg address = thread_.shared + operand.offset;
    if (side == plan_.row_side && !plan_.ping_pong && plan_.decoded_depth == 0)
      address =
          address + thread_.warpgroup * (descriptor_offset(side, plan_.consumer_rows(), 0) * kUnitBytes);
    const int panel_distance = operand.k_major ? 1 : operand.panel_bytes() / kUnitBytes;
    first_stage_[side] = (address / kUnitBytes & kAddressMask) | panel_distance << kPanelDistanceShift;
  }
}

Wgmma::Descriptors Wgmma::descriptors_of(const Reg& stage) const {
  const Reg offset = stage * (code_.stage_bytes() / kUnitBytes);
  return {first_stage_[kA] + offset, first_stage_[kB] + offset};
}

int Wgmma::descriptor_offset(Side side, int row, int k) const {
  const OperandPlan& operand = plan_.operands[side];
  const int element = operand.k_major ? k : row;
  const int line = operand.k_major ? row : k;
  const int in_panel = line * kLineBytes + element % operand.line_elements * plan_.element_bytes();
  return (element / operand.line_elements * operand.panel_bytes() + in_panel) / kUnitBytes;
}

Reg Wgmma::descriptor(const Descriptors& operands, Side side, int row, int k) {
  const Reg low = operands[side] + descriptor_offset(side, row, k);
  return code_.variable(Type::i64, ptx::braced(std::array{low, code_.integer(kHighWord)}));
}

std::string Wgmma::opcode(std::size_t columns) const {
  const auto type_of = [&](Side side) { return name(plan_.type.operands[side].multiplied); };
  const std::string types =
      plan_.sums_integers() ? "s32.s8.s8"
                            : fmt::format("f32.{}.{}", type_of(plan_.row_side), type_of(plan_.column_side()));
  return fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.{}", columns, depth(), types);
}

void Wgmma::issue(std::span<const Block> blocks, const Descriptors& operands, int first_k, int k_count,
                  const Operand& accumulate, std::span<const Reg> decoded) {
  const Side rows = plan_.row_side;
  const Side columns = plan_.column_side();
  code_.emit("wgmma.fence.sync.aligned");
  for (int k = first_k; k < first_k + k_count; k += depth()) {
    for (const Block& block : blocks) {
      const int instruction = (k - first_k) / depth() * plan_.row_blocks() + block.row_block;
      std::vector<Operand> fields = {ptx::braced(block.sums),
                                     decoded.empty()
                                         ? descriptor(operands, rows, block.row_block * kWgmmaRows, k)
                                         : ptx::braced(decoded.subspan(instruction * 4, 4)),
                                     descriptor(operands, columns, block.column, k)};
      fields.push_back(k == first_k ? accumulate : Operand(1));
      if (!plan_.sums_integers()) fields.insert(fields.end(), {1, 1});  // the signs of A and B
      if (plan_.element_bytes() == 2) {  // only 16-bit operands in a stage can be transposed
        if (decoded.empty()) fields.emplace_back(plan_.operands[rows].k_major ? 0 : 1);
        fields.emplace_back(plan_.operands[columns].k_major ? 0 : 1);
      }
      code_.emit(opcode(block.sums.size() * 2), fields);
    }
  }
  code_.emit("wgmma.commit_group.sync.aligned");
}

std::vector<Wgmma::Block> Wgmma::blocks(int columns) const {
  std::vector<Block> all;
  for (int row_block = 0; row_block < plan_.row_blocks(); ++row_block) {
    for (int column = 0; column < columns; column += plan_.instruction_columns) {
      const int count = std::min(plan_.instruction_columns, columns - column) / 2;
      all.push_back(
          {accumulators().subspan((row_block * plan_.columns() + column) / 2, count), row_block, column});
    }
  }
  return all;
}

// A warp has 16 rows of each row block. In each 8 columns, a lane has two adjacent elements of row lane / 4,
// and the same two of the row 8 further down.
PerSide<Reg> Wgmma::first_element(const PerSide<Reg>& origin) const {
  const Side rows = plan_.row_side;
  const Side columns = plan_.column_side();
  PerSide<Reg> first;
  first[rows] = origin[rows] + thread_.warp * 16 + thread_.lane / 4;
  first[columns] = origin[columns] + thread_.lane % 4 * 2;
  return first;
}

std::vector<Element> Wgmma::elements(const Block& block) const {
  std::vector<Element> all(block.sums.size());
  for (int i = 0; i < std::ssize(all); ++i) {
    all[i].value = block.sums[i];
    all[i].offset[plan_.row_side] = block.row_block * kWgmmaRows + i % 4 / 2 * 8;
    all[i].offset[plan_.column_side()] = block.column + i / 4 * kWgmmaColumnStep + i % 2;
  }
  return all;
}

Fragment Wgmma::fragment(const PerSide<Reg>& origin, const PerSide<Reg>& end, const Reg& batch) const {
  Fragment fragment{.first = first_element(origin), .end = end, .batch = batch};
  for (int column = 0; column < plan_.columns(); column += kWgmmaColumnStep) {
    for (int block = 0; block < plan_.row_blocks(); ++block) {
      const auto sums = accumulators().subspan((block * plan_.columns() + column) / 2, 4);
      for (const Element& element : elements({sums, block, column})) fragment.elements.push_back(element);
    }
  }
  return fragment;
}

}  // namespace heddle::nvidia
