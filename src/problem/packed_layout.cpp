#include "problem/packed_layout.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "problem/number.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle {
namespace {

constexpr CodeBits kSignedBits = {{{4, 5, 6, 15}, {8, 9, 10, 19}, {12, 13, 14, 23}, {16, 17, 18, 27}}};
constexpr CodeBits kUnsignedBits = {{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}, {12, 13, 14, 15}}};
// As bf16, these bits are 2^-126 times the e2m1. Three pairs need one shift each, and the fourth has the
// rest.
constexpr CodeBits kMxfp4Bits = {{{6, 7, 8, 15}, {3, 4, 5, 12}, {0, 1, 2, 9}, {13, 10, 11, 14}}};

using PlacedCodes = std::array<std::array<std::uint32_t, 16>, 4>;

PlacedCodes placed_codes(Packing packing) {
  const CodeBits& bits = code_bits(packing);
  PlacedCodes placed = {};
  for (int pair = 0; pair < 4; ++pair) {
    for (std::uint32_t code = 0; code < 16; ++code) {
      const std::uint32_t stored = packing != Packing::int4 ? code : code < 8 ? 15 - code : code - 8;
      for (int bit = 0; bit < 4; ++bit) placed[pair][code] |= (stored >> bit & 1) << bits[pair][bit];
    }
  }
  return placed;
}

}  // namespace

const CodeBits& code_bits(Packing packing) {
  return packing == Packing::mxfp4 ? kMxfp4Bits : packing == Packing::int4 ? kSignedBits : kUnsignedBits;
}

PackedLayout::PackedLayout(const OperandType& operand, std::int64_t rows, std::int64_t k)
    : operand_(operand), rows_(rows), k_(k) {
  const int block = operand.scale_block;
  const bool is_served = operand.packing == Packing::mxfp4
                             ? block == 32 && operand.scale_type == DataType::e8m0
                             : (block == 32 || block == 64 || block == 128) && bits(operand.scale_type) == 16;
  if (!is_served || operand.scale_rows != 1) {
    reject_unsupported("this 4-bit weight cannot have one {} scale for {}x{} elements",
                       name(operand.scale_type), operand.scale_rows, block);
  }
}

int PackedLayout::scale_bytes() const {
  return bits(operand_.scale_type) / 8 * (operand_.packing == Packing::int4_with_zeros ? 2 : 1);
}

int PackedLayout::scale_depth() const { return std::max(operand_.scale_block, kPackedDepth); }

std::int64_t PackedLayout::groups() const { return ceil_div(rows_, kPackedRows); }

std::int64_t PackedLayout::group_code_bytes() const { return ceil_div(k_, kPackedDepth) * kPackedCodeBytes; }

std::int64_t PackedLayout::group_scale_bytes() const {
  return ceil_div(k_, scale_depth()) * kPackedRows * row_scale_bytes();
}

void PackedLayout::write_row(std::span<std::byte> matrix, std::int64_t row,
                             std::span<const std::uint8_t> codes, std::span<const std::uint16_t> scales,
                             std::span<const std::uint8_t> zeros) const {
  std::byte* const group = &matrix[row / kPackedRows * group_bytes()];
  write_codes(group + row % kPackedRows * (kPackedCodeBytes / kPackedRows), codes);
  std::byte* const first_scale = group + group_code_bytes() + row % kPackedRows * row_scale_bytes();
  const std::int64_t side_by_side = scale_depth() / operand_.scale_block;
  const std::int64_t size = scale_bytes();
  for (std::int64_t block = 0; block < std::ssize(scales); ++block) {
    const std::uint32_t entry = scale_entry(scales[block], zeros.empty() ? 0 : zeros[block]);
    const std::int64_t place = block / side_by_side * side_by_side * kPackedRows + block % side_by_side;
    std::memcpy(first_scale + place * size, &entry, size);
  }
}

void PackedLayout::write_codes(std::byte* to, std::span<const std::uint8_t> codes) const {
  static const std::array by_packing = {PlacedCodes(), placed_codes(Packing::int4),
                                        placed_codes(Packing::int4_with_zeros), placed_codes(Packing::mxfp4)};
  const PlacedCodes& placed = by_packing.at(static_cast<int>(operand_.packing));
  for (std::int64_t first = 0; first < k_; first += kPackedDepth, to += kPackedCodeBytes) {
    std::array<std::uint8_t, kPackedDepth> padded = {};
    std::copy_n(&codes[first], std::min<std::int64_t>(kPackedDepth, k_ - first), padded.begin());
    std::array<std::array<std::uint32_t, 2>, 4> words = {};
    for (int k = 0; k < kPackedDepth; k += 2) {
      const auto& of_pair = placed[k / 8 % 4];
      words[k / 2 % 4][k / kPackedWordDepth] |=
          of_pair[padded[k] % 16] | std::rotl(of_pair[padded[k + 1] % 16], 16);
    }
    std::memcpy(to, words.data(), sizeof words);
  }
}

std::uint32_t PackedLayout::scale_entry(std::uint16_t scale, std::uint8_t zero) const {
  if (operand_.packing == Packing::int4 && std::abs(decode(operand_.scale_type, scale)) > kLargestInt4Scale) {
    throw InputError("a scale is {}, and Heddle serves those up to {}", decode(operand_.scale_type, scale),
                     kLargestInt4Scale);
  }
  if (operand_.packing != Packing::mxfp4) return scale | std::uint32_t{zero} << 16;
  if (scale > kLargestMxfp4Scale) {
    throw InputError("an MXFP4 scale has the code {}, and Heddle serves those up to {}, which is 2^{}", scale,
                     kLargestMxfp4Scale, kLargestMxfp4Scale - 127);
  }
  return scale + 126 - kDecodeHeadroom;  // the exponent field of the bf16 that decoded bits are multiplied by
}

}  // namespace heddle
