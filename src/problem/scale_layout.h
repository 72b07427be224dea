// The memory layout of an operand's block scales, in each of TensileLite's MXScaleFormats.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "problem/problem.h"

namespace heddle {

enum class ScaleFormat : std::uint8_t {
  automatic,
  no_swizzle,
  host_pre_swizzle,
  in_memory_swizzle,
  host_pre_swizzle_128x4
};
inline constexpr std::array<std::string_view, 5> kScaleFormatNames = {
    "Auto", "NoSwizzle", "HostPreSwizzle", "InMemorySwizzle", "HostPreSwizzle128x4"};

class ScaleLayout {
 public:
  // `padding` is added to the leading dimension of NoSwizzle; the swizzles fix their own.
  ScaleLayout(ScaleFormat format, const OperandType& operand, std::int64_t rows, std::int64_t k,
              std::int64_t padding = 0);

  [[nodiscard]] std::int64_t blocks() const { return blocks_; }
  // The strides that the kernel takes: those of the padded tensor before any swizzle.
  [[nodiscard]] const Strides& strides() const { return strides_; }
  [[nodiscard]] std::int64_t bytes(std::int64_t batches) const;
  [[nodiscard]] std::int64_t offset(std::int64_t batch, std::int64_t row, std::int64_t block) const;

 private:
  ScaleFormat format_;
  bool k_contiguous_;
  std::int64_t blocks_;
  std::int64_t blocks_per_step_;  // in 128 elements of K
  std::int64_t rows_;             // the rows and the columns include padding
  std::int64_t columns_;
  Strides strides_;
};

}  // namespace heddle
