// Prepares the shapes and buffers on which the tuner runs a kernel.
#pragma once

#include "backend/device.h"

namespace heddle::tune {

// As with_least_strides(), but each line of narrow elements starts on a byte, and E gets strides too.
Shape with_launchable_strides(const ProblemType& type, Shape shape);

// A size with the same edges and the same K tail as `shape`, and at most so many whole tiles, iterations and
// batches. Returns `shape` itself if the kernel cannot run the smaller size.
Shape shrunk(const Kernel& kernel, const Shape& shape, std::int64_t tiles, std::int64_t iterations,
             std::int64_t batches);

// Frees the device's memory, and returns a call of this shape whose buffers are allocated but not filled.
Call stage_for_timing(Device& device, const Kernel& kernel, const Shape& shape,
                      const EpilogueArguments& arguments);

// The same with buffers filled from N(0, 1), as a model's are, because a GPU's clock depends on its data.
Call stage_random(Device& device, const Kernel& kernel, const Shape& shape,
                  const EpilogueArguments& arguments);

}  // namespace heddle::tune
