// The memory layout of a packed 4-bit weight. It holds the codes and their scales, in the order in which the
// lanes of a matrix instruction take them, so that a lane decodes its own words and exchanges nothing.
//
// Rows come in groups of 8, so that any group can be paired with any other for a gate. A group holds its
// codes and then its scales:
//
//   codes   [K / 64][row][lane of 4][word of 2], where a word holds 4 pairs of neighbours along K
//   scales  [K / scale_depth()][row][the blocks in that much of K]
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "problem/problem.h"

namespace heddle {

inline constexpr int kPackedRows = 8;
inline constexpr int kPackedDepth = 64;
inline constexpr int kPackedWordDepth = 32;  // of the words of four lanes
inline constexpr int kPackedCodeBytes = kPackedRows * kPackedDepth / 2;

// A weight without zero points starts as a tiny bf16, so the factor that scales it is huge. It decodes to
// 2^-16 times its value, which keeps that factor finite.
inline constexpr int kDecodeHeadroom = 16;
inline constexpr int kLargestMxfp4Scale = 128 + kDecodeHeadroom;  // as an e8m0 code
inline constexpr int kLargestInt4Scale = 1024;                    // f16 must hold 32 times as much

// For each pair of a word, where the bits of its even k lie, from the lowest bit up. Those of the odd k lie
// 16 further, round the word. The first pair lies where a 16-bit float wants its bits. Packing::int4 stores
// code - 7.5, as a sign and the whole part of the magnitude.
using CodeBits = std::array<std::array<int, 4>, 4>;
const CodeBits& code_bits(Packing packing);

class PackedLayout {
 public:
  // Throws a Rejection unless the operand's scale_block is 32, 64 or 128 and its scale_type suits its
  // packing. A checkpoint with longer blocks repeats their scales.
  PackedLayout(const OperandType& operand, std::int64_t rows, std::int64_t k);

  // A scale is an f16 or a bf16, followed by a 16-bit zero if there is one, or else an exponent of one byte.
  [[nodiscard]] int scale_bytes() const;
  [[nodiscard]] int scale_depth() const;
  [[nodiscard]] int row_scale_bytes() const { return scale_depth() / operand_.scale_block * scale_bytes(); }

  [[nodiscard]] std::int64_t groups() const;
  [[nodiscard]] std::int64_t group_code_bytes() const;
  [[nodiscard]] std::int64_t group_scale_bytes() const;
  [[nodiscard]] std::int64_t group_bytes() const { return group_code_bytes() + group_scale_bytes(); }
  [[nodiscard]] std::int64_t bytes() const { return groups() * group_bytes(); }

  // Writes a row into a matrix of bytes() that started as zeros. Threads may write different rows at once.
  // There is a code for each k, and for each block the bits of a scale_type and, if the packing has them, a
  // zero. Throws an InputError for a scale past the largest of its packing.
  void write_row(std::span<std::byte> matrix, std::int64_t row, std::span<const std::uint8_t> codes,
                 std::span<const std::uint16_t> scales, std::span<const std::uint8_t> zeros) const;

 private:
  void write_codes(std::byte* to, std::span<const std::uint8_t> codes) const;
  [[nodiscard]] std::uint32_t scale_entry(std::uint16_t scale, std::uint8_t zero) const;

  OperandType operand_;
  std::int64_t rows_;
  std::int64_t k_;
};

}  // namespace heddle
