// The 4-bit formats of checkpoints. A reader checks a layer's tensors, and says where each code, scale and
// zero of the weight [N, K] lies in them. It copies nothing.
#pragma once

#include <functional>

#include "weights/host_tensor.h"

namespace heddle::weights {

// Rows are counted through all experts.
struct StoredWeight {
  std::int64_t experts = 0;  // 0 without that dimension
  std::int64_t rows = 0;     // of one expert
  std::int64_t k = 0;
  std::int64_t groups = 0;  // along K, each with its own scale
  bool is_mxfp4 = false;
  const HostTensor* scales = nullptr;
  const HostTensor* group_of_k = nullptr;  // null if the groups lie in order, and are equally long

  std::function<void(std::int64_t row, std::span<std::uint8_t> codes)> read_codes;
  std::function<std::int64_t(std::int64_t row, std::int64_t group)> scale_index;
  std::function<int(std::int64_t row, std::int64_t group)> zero;  // empty if there are none
};

// The result points into `tensors`. Throws an InputError that names the format, or the tensor at fault.
StoredWeight read_weight(std::string_view format, std::span<const HostTensor> tensors);

}  // namespace heddle::weights
