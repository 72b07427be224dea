#pragma once

#include <functional>

#include "runtime/cuda/driver.h"

namespace heddle::cuda {

// The microseconds that the GPU takes for what `enqueue` puts on the stream, replayed as a graph so that
// the host's speed does not count.
double time_in_graph(const std::function<void(Stream)>& enqueue);

}  // namespace heddle::cuda
