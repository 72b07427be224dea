// A tensor of a checkpoint, in host memory, and the checks that a reader makes of one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::weights {

using Sizes = std::vector<std::int64_t>;

struct HostTensor {
  std::string name;  // within its layer, such as "qweight"
  std::string type;  // as safetensors names it, such as "I32" or "BF16"
  Sizes sizes;
  const std::byte* data = nullptr;  // contiguous, with any alignment

  template <typename T>
  [[nodiscard]] T at(std::int64_t index) const {
    T value;
    std::memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
  }
  // An element of an I32 or I64 tensor.
  [[nodiscard]] std::int64_t integer(std::int64_t index) const {
    return type == "I64" ? at<std::int64_t>(index) : at<std::int32_t>(index);
  }
  [[nodiscard]] std::int64_t elements() const;
};

// The tensors of one layer. Every check throws an InputError that names the format and the tensor.
class LayerTensors {
 public:
  // Refuses a tensor whose name is not `known`.
  LayerTensors(std::string_view format, std::span<const HostTensor> tensors,
               std::initializer_list<std::string_view> known);

  [[nodiscard]] const HostTensor* find(std::string_view name) const;
  [[nodiscard]] const HostTensor& get(std::string_view name,
                                      std::initializer_list<std::string_view> types) const;
  // The last `rank` sizes of the layer's main tensor. One more ahead of them counts experts, and every tensor
  // that is checked afterwards must have it too.
  Sizes main_sizes(const HostTensor& tensor, std::size_t rank);
  // The size of a tensor that has `rank` dimensions besides that of the experts.
  [[nodiscard]] std::int64_t size(const HostTensor& tensor, std::size_t rank, std::size_t axis) const;
  void expect_sizes(const HostTensor& tensor, Sizes sizes) const;
  [[noreturn]] void refuse(std::string_view reason) const;

  [[nodiscard]] std::int64_t experts() const { return experts_; }  // 0 without that dimension

 private:
  std::string_view format_;
  std::span<const HostTensor> tensors_;
  std::int64_t experts_ = 0;
};

}  // namespace heddle::weights
