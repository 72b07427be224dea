// Which generator and which device serve each target.
#include "plan/kernel_name.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/hopper_kernel.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "support/error.h"
#if HEDDLE_AMD
#include "runtime/amd/amd_kernel.h"
#include "runtime/amd/emulator_device.h"
#endif

namespace heddle::runtime {
namespace {

std::unique_ptr<Kernel> plan_unnamed(Arch arch, const ProblemType& type, const Solution& solution) {
  if (!is_amd(arch)) return std::make_unique<HopperKernel>(type, solution);
#if HEDDLE_AMD
  return std::make_unique<AmdKernel>(arch, type, solution);
#else
  reject_unsupported("this build has no {}: it was configured with HEDDLE_AMD=OFF", name(arch));
#endif
}

}  // namespace

std::unique_ptr<Kernel> plan_kernel(Arch arch, const ProblemType& type, const Solution& solution) {
  std::unique_ptr<Kernel> kernel = plan_unnamed(arch, type, solution);
  kernel->name = kernel_name(arch, type, kernel->solution, kernel->macro_tile);
  return kernel;
}

std::unique_ptr<Device> open_device(Arch arch) {
  if (!is_amd(arch)) return open_cuda_device(0);
#if HEDDLE_AMD
  return open_emulator_device();
#else
  throw InputError("this build has no emulator: it was configured with HEDDLE_AMD=OFF");
#endif
}

}  // namespace heddle::runtime
