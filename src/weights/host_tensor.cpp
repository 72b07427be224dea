#include "weights/host_tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "problem/problem.h"
#include "support/error.h"

namespace heddle::weights {

std::int64_t HostTensor::elements() const {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

LayerTensors::LayerTensors(std::string_view format, std::span<const HostTensor> tensors,
                           std::initializer_list<std::string_view> known)
    : format_(format), tensors_(tensors) {
  constexpr double kMostElements = 0x1p48;
  for (const HostTensor& tensor : tensors) {
    if (std::ranges::count(known, tensor.name) == 0)
      refuse(fmt::format("it has no tensor named {}, only {}", tensor.name, fmt::join(known, ", ")));
    if (find(tensor.name) != &tensor) refuse(fmt::format("{} is given twice", tensor.name));
    const auto is_in_range = [](std::int64_t size) { return size >= 1 && size <= kMaxSize; };
    if (!std::ranges::all_of(tensor.sizes, is_in_range) ||
        std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), 1.0, std::multiplies()) > kMostElements)
      refuse(fmt::format("{} has shape {}, which is empty or too large", tensor.name, tensor.sizes));
    if (tensor.data == nullptr) refuse(fmt::format("{} has no data", tensor.name));
  }
}

const HostTensor* LayerTensors::find(std::string_view name) const {
  const auto found = std::ranges::find(tensors_, name, &HostTensor::name);
  return found != tensors_.end() ? &*found : nullptr;
}

const HostTensor& LayerTensors::get(std::string_view name,
                                    std::initializer_list<std::string_view> types) const {
  const HostTensor* tensor = find(name);
  if (tensor == nullptr) refuse(fmt::format("the tensor {} is missing", name));
  if (std::ranges::count(types, tensor->type) == 0)
    refuse(fmt::format("{} is {}; it must be {}", name, tensor->type, fmt::join(types, " or ")));
  return *tensor;
}

Sizes LayerTensors::main_sizes(const HostTensor& tensor, std::size_t rank) {
  const Sizes& sizes = tensor.sizes;
  if (sizes.size() != rank && sizes.size() != rank + 1) {
    refuse(fmt::format("{} has shape {}; it must have {} dimensions, or one more for experts", tensor.name,
                       sizes, rank));
  }
  if (sizes.size() > rank) experts_ = sizes.front();
  return {sizes.end() - static_cast<std::ptrdiff_t>(rank), sizes.end()};
}

std::int64_t LayerTensors::size(const HostTensor& tensor, std::size_t rank, std::size_t axis) const {
  const std::size_t ahead = experts_ > 0 ? 1 : 0;
  if (tensor.sizes.size() != ahead + rank)
    refuse(
        fmt::format("{} has shape {}; it must have {} dimensions", tensor.name, tensor.sizes, ahead + rank));
  return tensor.sizes[ahead + axis];
}

void LayerTensors::expect_sizes(const HostTensor& tensor, Sizes sizes) const {
  if (experts_ > 0) sizes.insert(sizes.begin(), experts_);
  if (tensor.sizes != sizes) {
    refuse(fmt::format("{} has shape {}, where the other tensors of a 4-bit weight call for {}", tensor.name,
                       tensor.sizes, sizes));
  }
}

void LayerTensors::refuse(std::string_view reason) const {
  throw InputError("this {} weight cannot be packed: {}", format_, reason);
}

}  // namespace heddle::weights
