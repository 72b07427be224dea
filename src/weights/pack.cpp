#include "weights/pack.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "problem/number.h"
#include "problem/packed_layout.h"
#include "support/error.h"
#include "support/math.h"
#include "support/parallel.h"

namespace heddle::weights {
namespace {

constexpr int kShortestBlock = 32;
constexpr int kLongestBlock = 128;
constexpr int kMiddleCode = 8;
constexpr int kRowsPerTask = 128;  // neighbours share cache lines in the formats that have N contiguous

// Scales of f32 are rounded, as the weight itself will be. f16 keeps more of their bits, if it has their
// range.
DataType scale_type_for(const HostTensor& scales) {
  if (scales.type != "F32") return scales.type == "F16" ? DataType::f16 : DataType::bf16;
  for (std::int64_t i = 0; i < scales.elements(); ++i) {
    const float size = std::abs(scales.at<float>(i));
    if (size != 0 && (size < 0x1p-14F || size > 0x1p15F)) return DataType::bf16;
  }
  return DataType::f16;
}

}  // namespace

Packer::Packer(std::string_view format, std::span<const HostTensor> tensors, bool interleaved)
    : stored_(read_weight(format, tensors)), interleaved_(interleaved) {
  if (rows() > kMaxSize || k() > kMaxSize) throw InputError("a weight of [{}, {}] is too large", rows(), k());
  if (interleaved && rows() % 2 != 0) throw InputError("{} rows cannot be interleaved in pairs", rows());
  find_groups();
  choose_packing();
}

void Packer::find_groups() {
  const std::int64_t groups = stored_.groups;
  const HostTensor* indices = stored_.group_of_k;
  group_length_ = k() / groups;
  if (indices == nullptr) {
    if (k() % groups != 0)
      throw InputError("{} has {} groups, which do not divide K, {}", stored_.scales->name, groups, k());
    return;
  }
  for (std::int64_t i = k(); i < indices->elements(); ++i) {
    if (indices->integer(i) != indices->integer(i % k()))
      throw InputError("{} differs between experts, which is not supported", indices->name);
  }
  const auto group = [&](std::int32_t column) { return indices->integer(column); };
  order_.resize(k());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, group);
  // Only the last group may be shorter.
  group_length_ = std::max<std::int64_t>(std::ranges::count(order_, 0, group), 1);
  for (std::int64_t i = 0; i < k(); ++i) {
    if (group(order_[i]) != i / group_length_ || ceil_div(k(), group_length_) != groups)
      throw InputError("{} does not cut K into {} groups of equal length", indices->name, groups);
  }
  if (std::ranges::is_sorted(order_)) order_.clear();
}

bool Packer::has_other_zeros() const {
  if (!stored_.zero) return false;
  const std::int64_t all_rows = std::max<std::int64_t>(experts(), 1) * rows();
  std::atomic<bool> found = false;
  parallel_for(ceil_div(all_rows, kRowsPerTask), 0, [&](std::size_t task) {
    const std::int64_t first = static_cast<std::int64_t>(task) * kRowsPerTask;
    for (std::int64_t group = 0; group < stored_.groups && !found; ++group) {
      for (std::int64_t row = first; row < std::min(first + kRowsPerTask, all_rows); ++row) {
        if (stored_.zero(row, group) != kMiddleCode) found = true;
      }
    }
  });
  return found;
}

void Packer::choose_packing() {
  if (stored_.groups > 1 && group_length_ % kShortestBlock != 0) {
    throw InputError("{} has groups of {}, and Heddle serves multiples of {}, or one group for all of K",
                     stored_.scales->name, group_length_, kShortestBlock);
  }
  if (stored_.is_mxfp4) {
    operand_ = {.scale_block = kShortestBlock, .scale_type = DataType::e8m0, .packing = Packing::mxfp4};
    return;
  }
  operand_ = {.scale_block = stored_.groups > 1 ? static_cast<int>(std::gcd(group_length_, kLongestBlock))
                                                : kLongestBlock,
              .scale_type = scale_type_for(*stored_.scales),
              .packing = has_other_zeros() ? Packing::int4_with_zeros : Packing::int4};
}

std::int64_t Packer::bytes() const {
  return std::max<std::int64_t>(experts(), 1) * PackedLayout(operand_, rows(), k()).bytes();
}

void Packer::write(std::span<std::byte> packed) const {
  if (std::ssize(packed) != bytes())
    throw InputError("the packed weight takes {} bytes, not {}", bytes(), packed.size());
  const PackedLayout layout(operand_, rows(), k());
  const std::int64_t tasks = ceil_div(rows(), kRowsPerTask);
  parallel_for(std::max<std::int64_t>(experts(), 1) * tasks, 0, [&](std::size_t index) {
    const std::int64_t expert = static_cast<std::int64_t>(index) / tasks;
    const std::int64_t first = static_cast<std::int64_t>(index) % tasks * kRowsPerTask;
    write_rows(packed.subspan(expert * layout.bytes(), layout.bytes()), expert, first,
               std::min(first + kRowsPerTask, rows()));
  });
}

void Packer::write_rows(std::span<std::byte> matrix, std::int64_t expert, std::int64_t first,
                        std::int64_t end) const {
  const PackedLayout layout(operand_, rows(), k());
  std::fill(matrix.begin() + first / kPackedRows * layout.group_bytes(),
            matrix.begin() + ceil_div(end, kPackedRows) * layout.group_bytes(), std::byte{0});
  std::vector<std::uint8_t> codes(k());
  std::vector<std::uint8_t> gathered(order_.size());
  std::vector<std::uint16_t> scales(ceil_div(k(), operand_.scale_block));
  std::vector<std::uint8_t> zeros(operand_.packing == Packing::int4_with_zeros ? scales.size() : 0);
  const std::int64_t half = rows() / 2;
  for (std::int64_t row = first; row < end; ++row) {
    const std::int64_t from = expert * rows() + (interleaved_ ? row % half * 2 + row / half : row);
    stored_.read_codes(from, codes);
    std::ranges::transform(order_, gathered.begin(), [&](std::int32_t column) { return codes[column]; });
    for (std::int64_t block = 0; block < std::ssize(scales); ++block) {
      const std::int64_t group = block * operand_.scale_block / group_length_;
      scales[block] = scale_bits(stored_.scale_index(from, group));
      if (!zeros.empty()) zeros[block] = stored_.zero(from, group);
    }
    layout.write_row(matrix, row, order_.empty() ? codes : gathered, scales, zeros);
  }
}

std::uint16_t Packer::scale_bits(std::int64_t index) const {
  const HostTensor& scales = *stored_.scales;
  if (stored_.is_mxfp4) return scales.at<std::uint8_t>(index);
  return scales.type == "F32" ? encode(operand_.scale_type, scales.at<float>(index))
                              : scales.at<std::uint16_t>(index);
}

}  // namespace heddle::weights
