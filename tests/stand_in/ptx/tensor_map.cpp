#include "tensor_map.h"

#include <bit>
#include <cstring>

#include "memory.h"

namespace heddle::stand_in::ptx {

void encode_tensor_map(void* opaque, const MapRequest& request) {
  constexpr std::array kElements = {"u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16"};
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw Fault("in a tensor map, {}", rule);
  };
  check_alignment(std::bit_cast<Word>(opaque), TensorMap::kAlignment);
  check_alignment(request.address, kUnitBytes);
  require(request.element >= 0 && request.element < std::ssize(kElements), "the type of element is unknown");
  require(request.rank >= 1 && request.rank <= TensorMap::kMostDimensions, "the rank is from 1 to 5");
  require(request.swizzle >= 0 && request.swizzle <= 3, "the swizzle is of 32, 64 or 128 bytes, or none");
  require(request.interleave == 0, "the interpreter knows no interleaving");

  TensorMap map{.address = request.address, .element = &type_named(kElements.at(request.element))};
  map.rank = request.rank;
  map.swizzle_bytes = kUnitBytes << request.swizzle;
  map.fills_with_nan = request.fills_with_nan;
  for (int i = 0; i < map.rank; ++i) {
    const Word stride = i > 0 ? request.stride_bytes[i - 1] : 0;
    require(request.sizes[i] >= 1 && request.sizes[i] <= Word{1} << 32, "a size is from 1 to 2^32");
    require(stride % kUnitBytes == 0 && stride < Word{1} << 40, "a stride is a multiple of 16 below 2^40");
    require(request.box[i] >= 1 && request.box[i] <= 256, "a side of the box is from 1 to 256");
    require(request.element_steps[i] == 1, "the interpreter knows no steps but 1");
    map.sizes[i] = request.sizes[i];
    map.stride_bytes[i] = stride;
    map.box[i] = request.box[i];
  }
  const int line_bytes = map.box[0] * map.element->bytes();
  require(line_bytes % kUnitBytes == 0, "a line of the box is a multiple of 16 bytes");
  require(request.swizzle == 0 || line_bytes <= map.swizzle_bytes, "a line of the box fits the swizzle");
  require(!map.fills_with_nan || map.element->is_float(), "only floats are filled with NaN");
  std::memcpy(opaque, &map, sizeof map);
}

}  // namespace heddle::stand_in::ptx
