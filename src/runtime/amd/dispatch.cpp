#include "runtime/amd/dispatch.h"

#include "runtime/amd/host_reduction.h"

namespace heddle::runtime {
namespace {

int splits_of(const AmdKernel& kernel, const Call& call) {
  return work_split(kernel.plan(), call.work_split).splits;
}

DeviceMatrix partial_sums(const AmdKernel& kernel, const Shape& shape, Address workspace) {
  return {workspace, accumulator_type(kernel.type), {shape.m, shape.m * shape.n}};
}

}  // namespace

bool sums_on_host(const AmdKernel& kernel, const Call& call) { return splits_of(kernel, call) > 1; }

std::uint64_t workspace_bytes(const AmdKernel& kernel, const Call& call) {
  if (!sums_on_host(kernel, call)) return 0;
  const Shape& shape = call.shape;
  return partial_sums(kernel, shape, 0).bytes(shape.m, shape.n, shape.batch * splits_of(kernel, call));
}

Dispatch make_dispatch(const AmdKernel& kernel, const Call& call, Address workspace) {
  const AmdPlan& plan = kernel.plan();
  const WorkSplit split = work_split(plan, call.work_split);
  Call given = call;
  if (sums_on_host(kernel, call)) {
    given.c = given.d = workspace;
    given.shape.c = given.shape.d = partial_sums(kernel, call.shape, workspace).strides;
  }
  return {launch_grid(plan, call.shape, split.splits), plan.threads(), plan.solution.cluster_dim,
          pack_arguments(plan, given, split)};
}

void finish_on_host(Device& device, const AmdKernel& kernel, const Call& call, Address workspace,
                    std::span<const Patch> patches) {
  if (!sums_on_host(kernel, call)) return;
  const Shape& shape = call.shape;
  const auto sum = [&](const Patch& patch) {
    reduce_on_host(device, kernel.type, call, partial_sums(kernel, shape, workspace), splits_of(kernel, call),
                   patch);
  };
  for (const Patch& patch : patches) sum(patch);
  for (std::int64_t batch = 0; patches.empty() && batch < shape.batch; ++batch)
    sum({batch, {0, 0}, {shape.m, shape.n}});
}

}  // namespace heddle::runtime
