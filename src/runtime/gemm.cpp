#include "runtime/gemm.h"

#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/library_gemm.h"
#include "support/error.h"
#if HEDDLE_AMD
#include "runtime/amd/amd_gemm.h"
#include "runtime/amd/hip_device.h"
#include "runtime/amd/hip_gpu.h"
#endif

namespace heddle::runtime {

Arch arch_of(const DeviceId& device) {
  if (device.kind == DeviceKind::cuda) return Arch::sm_90a;
#if HEDDLE_AMD
  if (device.kind == DeviceKind::hip) return hip::Gpu::get(device.ordinal).arch();
  if (!is_amd(device.emulated))
    throw InputError("the emulator stands in for gfx942, gfx950 and gfx1250, not for {}",
                     name(device.emulated));
  return device.emulated;
#else
  throw NoDevice("this build has no AMD targets and no emulator: it was configured with HEDDLE_AMD=OFF");
#endif
}

std::unique_ptr<Gemm> make_gemm(const DeviceId& device, select::Request request, int alignment) {
  request.arch = arch_of(device);
#if HEDDLE_AMD
  if (device.kind == DeviceKind::emulator) return make_emulator_gemm(request);
  if (device.kind == DeviceKind::hip) return make_hip_gemm(device.ordinal, std::move(request));
#endif
  return make_cuda_gemm(device.ordinal, std::move(request), alignment);
}

std::unique_ptr<Device> open_gpu(Arch arch, int ordinal) {
  if (!is_amd(arch)) return open_cuda_device(ordinal);
#if HEDDLE_AMD
  return open_hip_device(arch, ordinal);
#else
  throw NoDevice("this build has no AMD targets: it was configured with HEDDLE_AMD=OFF");
#endif
}

}  // namespace heddle::runtime
