// What the stand-in keeps in the opaque bytes of a tensor map.
#pragma once

#include <array>
#include <cstdint>

#include "types.h"

namespace heddle::stand_in::ptx {

struct TensorMap {
  static constexpr std::uint64_t kSignature = 0x70614D726F736E65;
  static constexpr int kMostDimensions = 5;
  static constexpr int kBytes = 128;
  static constexpr int kAlignment = 64;

  std::uint64_t signature = kSignature;
  std::uint64_t address = 0;
  const Type* element = nullptr;
  std::array<std::int64_t, kMostDimensions> sizes = {1, 1, 1, 1, 1};
  std::array<std::int64_t, kMostDimensions> stride_bytes = {};
  std::array<std::int16_t, kMostDimensions> box = {1, 1, 1, 1, 1};
  std::int16_t rank = 0;
  std::int16_t swizzle_bytes = 0;  // 16 for none
  bool fills_with_nan = false;
};
static_assert(sizeof(TensorMap) <= TensorMap::kBytes);

// The arguments of cuTensorMapEncodeTiled, with CUDA's numbers for the enums.
struct MapRequest {
  int element;
  int rank;
  std::uint64_t address;
  const std::uint64_t* sizes;
  const std::uint64_t* stride_bytes;  // of all dimensions but the first
  const std::uint32_t* box;
  const std::uint32_t* element_steps;
  int interleave;
  int swizzle;
  bool fills_with_nan;
};

// Throws a Fault for what the real driver refuses.
void encode_tensor_map(void* opaque, const MapRequest& request);

}  // namespace heddle::stand_in::ptx
