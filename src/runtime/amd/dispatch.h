// What one call of an AMD kernel takes, on the emulator and on a GPU alike: a workspace, a launch, and with
// GlobalSplitU a sum.
#pragma once

#include "runtime/amd/amd_kernel.h"
#include "runtime/amd/launch.h"
#include "runtime/device.h"

namespace heddle::runtime {

struct Dispatch {
  Grid grid;  // in workgroups
  int threads;
  std::array<int, 2> cluster;
  std::string arguments;
};

std::uint64_t workspace_bytes(const AmdKernel& kernel, const Call& call);

Dispatch make_dispatch(const AmdKernel& kernel, const Call& call, Address workspace);

// Whether the dispatch leaves partial sums in the workspace instead of D.
bool sums_on_host(const AmdKernel& kernel, const Call& call);

// Completes `patches` of D after the dispatch, or all of D if there are none.
void finish_on_host(Device& device, const AmdKernel& kernel, const Call& call, Address workspace,
                    std::span<const Patch> patches);

}  // namespace heddle::runtime
