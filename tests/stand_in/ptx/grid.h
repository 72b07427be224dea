// Runs a kernel's grid to its end.
#pragma once

#include <array>
#include <cstddef>

#include "memory.h"
#include "program.h"

namespace heddle::stand_in::ptx {

struct Launch {
  using Extent = std::array<unsigned, 3>;

  Extent grid;  // in blocks
  Extent block;
  Extent cluster = {1, 1, 1};
  std::size_t dynamic_shared_bytes = 0;
  void** parameters = nullptr;  // a pointer to each one
  int sms = 1;
  int resident_clusters = 1;
  unsigned seed = 0;  // of the order in which warps run
};

inline unsigned volume(const Launch::Extent& extent) { return extent[0] * extent[1] * extent[2]; }

// Throws a Fault that says where it happened. Not thread safe.
void run(const Kernel& kernel, const Launch& launch, GlobalMemory& global);

}  // namespace heddle::stand_in::ptx
