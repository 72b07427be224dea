#include "runtime/amd/hip_call.h"

#include "runtime/kernel_cache.h"
#include "support/math.h"

namespace heddle::hip {
namespace {

constexpr int kAlignment = 256;

void* device_pointer(runtime::Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): it began as one
}

}  // namespace

PreparedCall::PreparedCall(Gpu& gpu, const runtime::AmdKernel& kernel, const runtime::Call& call,
                           const std::function<std::string()>& code_object)
    : gpu_(gpu), launches_(kernel, call, gpu.compute_units()) {
  for (const runtime::Dispatch& dispatch : launches_.dispatches({})) {
    const std::string name = dispatch.helper ? kernel.name_of(*dispatch.helper) : kernel.name;
    functions_.push_back(gpu.function(name, [&] {
      if (!dispatch.helper) return code_object();
      return runtime::cached_code(name, [&] { return kernel.generate(*dispatch.helper).code_object; });
    }));
  }
}

runtime::Scratch PreparedCall::scratch(runtime::Address memory) const {
  const runtime::Address workspace = memory + round_up(launches_.bytes().flags, kAlignment);
  return {memory, workspace, workspace + round_up(launches_.bytes().workspace, kAlignment)};
}

std::uint64_t PreparedCall::memory_bytes() const { return scratch(0).problems + launches_.bytes().problems; }

void PreparedCall::write_problems(runtime::Address memory) const {
  const std::string bytes = launches_.problems(scratch(memory));
  if (bytes.empty()) return;
  check(api().copy(device_pointer(scratch(memory).problems), bytes.data(), bytes.size(), Copy::to_device),
        "copy to the GPU");
}

void PreparedCall::launch(runtime::Address memory, Stream stream) const {
  const std::uint64_t zeroed =
      launches_.needs_zeroed_workspace() ? scratch(0).problems : launches_.bytes().flags;
  if (zeroed > 0) {
    const Gpu::Scope scope(gpu_);
    check(api().fill_on_stream(device_pointer(memory), 0, zeroed, stream), "clear the flags");
  }
  for (auto function = functions_.begin();
       runtime::Dispatch& dispatch : launches_.dispatches(scratch(memory))) {
    gpu_.launch(*function++, std::move(dispatch), stream);
  }
}

}  // namespace heddle::hip
