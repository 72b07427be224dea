// Describes memory to TMA.
#pragma once

#include <span>

#include "nvidia/launch/driver.h"
#include "nvidia/pipeline/arguments.h"

namespace heddle::nvidia::cuda {

struct Dimension {
  std::int64_t size;
  std::int64_t stride;  // in elements
  int box = 1;
};

// The dimensions come innermost first. A swizzled box is one line wide.
void encode(TensorMap& map, Address address, int element_bytes, std::span<const Dimension> dimensions,
            MapSwizzle swizzle = MapSwizzle::bytes_128);

// The map of an operand that is not packed, with these strides, whose boxes have `box_lines`.
void describe_operand(TensorMap& map, const Plan& plan, const Shape& shape, Side side, Address address,
                      const Strides& strides, int box_lines);

// Fills in the map of B's block scales, whose address the arguments have, if TMA can read them.
void describe_scales(Arguments& arguments, const Plan& plan, const Shape& shape, const ScaleStrides& strides);

// Fills in the maps of the codes and the scales of a packed A.
void describe_packed(Arguments& arguments, const Plan& plan, const Shape& shape, Address address);

}  // namespace heddle::nvidia::cuda
