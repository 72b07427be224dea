#include "weights/formats.h"

#include <fmt/format.h>

#include <array>

#include "support/error.h"
#include "support/math.h"

namespace heddle::weights {
namespace {

constexpr int kNibbles = 8;  // in a word

std::uint8_t nibble(std::uint32_t word, std::int64_t place) { return word >> 4 * place & 15; }

const HostTensor& float_scales(const LayerTensors& layer, std::string_view name) {
  return layer.get(name, {"F16", "BF16", "F32"});
}

// The words of a row lie `stride` apart, and each holds eight neighbours along K, the first in the low
// nibble.
void read_words(const HostTensor& words, std::int64_t first, std::int64_t stride,
                std::span<std::uint8_t> codes) {
  for (std::int64_t k = 0; k < std::ssize(codes); k += kNibbles) {
    const auto word = words.at<std::uint32_t>(first + k / kNibbles * stride);
    for (int i = 0; i < kNibbles && k + i < std::ssize(codes); ++i) codes[k + i] = nibble(word, i);
  }
}

const HostTensor* group_indices(const LayerTensors& layer, std::string_view name, std::int64_t k) {
  if (layer.find(name) == nullptr) return nullptr;
  const HostTensor& indices = layer.get(name, {"I32", "I64"});
  layer.expect_sizes(indices, {k});
  return &indices;
}

// GPTQ and AWQ have scales [groups, N], and zeros [groups, N / 8].
StoredWeight with_groups_first(const LayerTensors& layer, std::int64_t n, std::int64_t k) {
  const HostTensor& scales = float_scales(layer, "scales");
  const std::int64_t groups = layer.size(scales, 2, 0);
  if (n % kNibbles != 0) layer.refuse(fmt::format("qweight has {} outputs, which is no multiple of 8", n));
  layer.expect_sizes(scales, {groups, n});
  layer.expect_sizes(layer.get("qzeros", {"I32"}), {groups, n / kNibbles});
  return {.experts = layer.experts(),
          .rows = n,
          .k = k,
          .groups = groups,
          .scales = &scales,
          .scale_index = [=](std::int64_t row, std::int64_t group) {
            return (row / n * groups + group) * n + row % n;
          }};
}

StoredWeight read_gptq(std::string_view format, std::span<const HostTensor> tensors) {
  LayerTensors layer(format, tensors, {"qweight", "qzeros", "scales", "g_idx"});
  const HostTensor& words = layer.get("qweight", {"I32"});
  const Sizes sizes = layer.main_sizes(words, 2);
  const std::int64_t depth = sizes[0];
  const std::int64_t n = sizes[1];
  StoredWeight weight = with_groups_first(layer, n, depth * kNibbles);
  weight.group_of_k = group_indices(layer, "g_idx", weight.k);
  weight.read_codes = [=, &words](std::int64_t row, std::span<std::uint8_t> codes) {
    read_words(words, row / n * depth * n + row % n, n, codes);
  };
  // The first version stores each zero less 1. Its writers subtract from whole words, so a zero of 0 borrows.
  const std::uint32_t offset = format == "gptq" ? 0x11111111 : 0;
  weight.zero = [offset, zeros = layer.find("qzeros"), index = weight.scale_index](std::int64_t row,
                                                                                   std::int64_t group) {
    return nibble(zeros->at<std::uint32_t>(index(row, group) / kNibbles) + offset, row % kNibbles);
  };
  return weight;
}

StoredWeight read_awq(std::string_view format, std::span<const HostTensor> tensors) {
  // A word holds eight outputs, the even ones first.
  static constexpr std::array<int, kNibbles> kPlaces = {0, 4, 1, 5, 2, 6, 3, 7};
  LayerTensors layer(format, tensors, {"qweight", "qzeros", "scales"});
  const HostTensor& words = layer.get("qweight", {"I32"});
  const Sizes sizes = layer.main_sizes(words, 2);
  const std::int64_t k = sizes[0];
  const std::int64_t width = sizes[1];
  const std::int64_t n = width * kNibbles;
  StoredWeight weight = with_groups_first(layer, n, k);
  weight.read_codes = [=, &words](std::int64_t row, std::span<std::uint8_t> codes) {
    const std::int64_t first = row / n * k * width + row % n / kNibbles;
    const int place = kPlaces[row % kNibbles];
    for (std::int64_t i = 0; i < k; ++i) codes[i] = nibble(words.at<std::uint32_t>(first + i * width), place);
  };
  weight.zero = [zeros = layer.find("qzeros"), index = weight.scale_index](std::int64_t row,
                                                                           std::int64_t group) {
    return nibble(zeros->at<std::uint32_t>(index(row, group) / kNibbles), kPlaces[row % kNibbles]);
  };
  return weight;
}

// The K of weight_shape, which ends in N and K, and which experts may each have their own of.
std::int64_t stated_k(const LayerTensors& layer, std::int64_t n, std::int64_t width) {
  const HostTensor& shape = layer.get("weight_shape", {"I32", "I64"});
  const std::int64_t length = shape.sizes.empty() ? 0 : shape.sizes.back();
  if (length < 2 || length > 3) layer.refuse("weight_shape must end in N and K");
  const std::int64_t k = shape.integer(length - 1);
  for (std::int64_t end = length; end <= shape.elements(); end += length) {
    if (shape.integer(end - 2) != n || shape.integer(end - 1) != k || k <= (width - 1) * kNibbles ||
        k > width * kNibbles) {
      layer.refuse(
          fmt::format("weight_shape says [{}, {}], but weight_packed has {} rows of {} codes of 4 bits",
                      shape.integer(end - 2), shape.integer(end - 1), n, width * kNibbles));
    }
  }
  return k;
}

// Its codes and zero points are signed numbers, stored plus 8.
StoredWeight read_compressed_tensors(std::string_view format, std::span<const HostTensor> tensors) {
  LayerTensors layer(format, tensors,
                     {"weight_packed", "weight_scale", "weight_shape", "weight_zero_point", "weight_g_idx"});
  const HostTensor& words = layer.get("weight_packed", {"I32"});
  const Sizes sizes = layer.main_sizes(words, 2);
  const std::int64_t n = sizes[0];
  const std::int64_t width = sizes[1];
  const std::int64_t k = stated_k(layer, n, width);
  const HostTensor& scales = float_scales(layer, "weight_scale");
  const std::int64_t groups = layer.size(scales, 2, 1);
  layer.expect_sizes(scales, {n, groups});
  StoredWeight weight{
      .experts = layer.experts(),
      .rows = n,
      .k = k,
      .groups = groups,
      .scales = &scales,
      .group_of_k = group_indices(layer, "weight_g_idx", k),
      .read_codes = [=, &words](std::int64_t row,
                                std::span<std::uint8_t> codes) { read_words(words, row * width, 1, codes); },
      .scale_index = [=](std::int64_t row, std::int64_t group) { return row * groups + group; }};
  if (layer.find("weight_zero_point") == nullptr) return weight;
  const HostTensor& zeros = layer.get("weight_zero_point", {"I32", "I8"});
  if (zeros.type == "I8") {  // as early versions wrote them
    layer.expect_sizes(zeros, {n, groups});
    for (std::int64_t i = 0; i < zeros.elements(); ++i) {
      if (const int zero = zeros.at<std::int8_t>(i); zero < -8 || zero > 7)
        layer.refuse(fmt::format("a zero point is {}, which does not fit 4 bits", zero));
    }
    weight.zero = [=, &zeros](std::int64_t row, std::int64_t group) {
      return zeros.at<std::int8_t>(row * groups + group) + 8;
    };
  } else {
    const std::int64_t height = ceil_div(n, kNibbles);
    layer.expect_sizes(zeros, {height, groups});
    weight.zero = [=, &zeros](std::int64_t row, std::int64_t group) {
      return nibble(zeros.at<std::uint32_t>((row / n * height + row % n / kNibbles) * groups + group),
                    row % n % kNibbles);
    };
  }
  return weight;
}

StoredWeight read_mxfp4(std::string_view format, std::span<const HostTensor> tensors) {
  constexpr int kBlock = 32;
  LayerTensors layer(format, tensors, {"blocks", "scales"});
  const HostTensor& blocks = layer.get("blocks", {"U8"});
  const Sizes sizes = layer.main_sizes(blocks, 3);
  const std::int64_t n = sizes[0];
  const std::int64_t groups = sizes[1];
  const HostTensor& scales = layer.get("scales", {"U8", "F8_E8M0"});
  layer.expect_sizes(blocks, {n, groups, kBlock / 2});
  layer.expect_sizes(scales, {n, groups});
  const std::int64_t width = groups * kBlock / kNibbles;
  return {.experts = layer.experts(),
          .rows = n,
          .k = groups * kBlock,
          .groups = groups,
          .is_mxfp4 = true,
          .scales = &scales,
          .read_codes = [=, &blocks](
                            std::int64_t row,
                            std::span<std::uint8_t> codes) { read_words(blocks, row * width, 1, codes); },
          .scale_index = [=](std::int64_t row, std::int64_t group) { return row * groups + group; }};
}

}  // namespace

StoredWeight read_weight(std::string_view format, std::span<const HostTensor> tensors) {
  if (format == "gptq" || format == "gptq_v2") return read_gptq(format, tensors);
  if (format == "awq") return read_awq(format, tensors);
  if (format == "compressed_tensors") return read_compressed_tensors(format, tensors);
  if (format == "mxfp4") return read_mxfp4(format, tensors);
  throw InputError("{} is no 4-bit format; those are gptq, gptq_v2, awq, compressed_tensors and mxfp4",
                   format);
}

}  // namespace heddle::weights
