#include "nvidia/launch/driver.h"

#include <dlfcn.h>

#include "support/error.h"

namespace heddle::nvidia::cuda {
namespace {

constexpr const char* kLibrary = "libcuda.so.1";
constexpr int kEdgeKindsVersion = 12030;
constexpr int kGreenContextsVersion = 12040;

std::string describe(const Driver& api, Result result) {
  const char* text = nullptr;
  api.error_text(result, &text);
  return fmt::format("{} (error {})", text != nullptr ? text : "unknown error", result);
}

Driver open_driver() {
  void* library = dlopen(kLibrary, RTLD_NOW);
  if (library == nullptr) {
    throw NoDevice("running sm_90a kernels needs the NVIDIA driver, and it is not installed: {}", dlerror());
  }
  const auto find = [&]<typename Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(dlsym(library, name));
    if (function == nullptr)
      throw NoDevice("the NVIDIA driver lacks {}: Heddle needs one for CUDA 12.1 or later", name);
  };
  Driver api{};
  Result (*version)(int*) = nullptr;
  find(version, "cuDriverGetVersion");
  version(&api.version);
  find(api.init, "cuInit");
  find(api.error_text, "cuGetErrorString");
  find(api.device, "cuDeviceGet");
  find(api.device_attribute, "cuDeviceGetAttribute");
  find(api.retain_primary_context, "cuDevicePrimaryCtxRetain");
  find(api.current_context, "cuCtxGetCurrent");
  find(api.current_device, "cuCtxGetDevice");
  find(api.stream_context, "cuStreamGetCtx");
  find(api.context_id, "cuCtxGetId");
  if (api.version >= kGreenContextsVersion) find(api.context_resource, "cuCtxGetDevResource");
  find(api.current_affinity, "cuCtxGetExecAffinity");
  find(api.push_context, "cuCtxPushCurrent_v2");
  find(api.pop_context, "cuCtxPopCurrent_v2");
  find(api.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  find(api.is_capturing, "cuStreamIsCapturing");
  if (api.version >= kEdgeKindsVersion) {
    find(api.capture_info, "cuStreamGetCaptureInfo_v3");
    find(api.set_last_nodes, "cuStreamUpdateCaptureDependencies_v2");
    find(api.node_type, "cuGraphNodeGetType");
    find(api.kernel_node, "cuGraphKernelNodeGetParams_v2");
    find(api.function_name, "cuFuncGetName");
    find(api.kernel_name, "cuKernelGetName");
  }
  find(api.load_library, "cuLibraryLoadData");
  find(api.library_function, "cuLibraryGetKernel");
  find(api.set_function_attribute, "cuKernelSetAttribute");
  find(api.resident_clusters, "cuOccupancyMaxActiveClusters");
  find(api.encode_tensor_map, "cuTensorMapEncodeTiled");
  find(api.launch, "cuLaunchKernelEx");
  find(api.synchronise, "cuStreamSynchronize");
  find(api.allocate, "cuMemAlloc_v2");
  find(api.release, "cuMemFree_v2");
  find(api.copy_to_device, "cuMemcpyHtoD_v2");
  find(api.copy_to_host, "cuMemcpyDtoH_v2");
  find(api.copy_on_device, "cuMemcpyDtoD_v2");
  find(api.fill, "cuMemsetD8_v2");
  find(api.create_stream, "cuStreamCreate");
  find(api.destroy_stream, "cuStreamDestroy_v2");
  find(api.begin_capture, "cuStreamBeginCapture_v2");
  find(api.end_capture, "cuStreamEndCapture");
  find(api.destroy_graph, "cuGraphDestroy");
  find(api.create_replay, "cuGraphInstantiateWithFlags");
  find(api.launch_replay, "cuGraphLaunch");
  find(api.destroy_replay, "cuGraphExecDestroy");
  find(api.create_event, "cuEventCreate");
  find(api.record_event, "cuEventRecord");
  find(api.elapsed_milliseconds, "cuEventElapsedTime");
  find(api.destroy_event, "cuEventDestroy_v2");
  if (const Result result = api.init(0); result != 0) {
    throw NoDevice("running sm_90a kernels needs an NVIDIA GPU, and the driver answers: {}",
                   describe(api, result));
  }
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = open_driver();
  return api;
}

void check(Result result, std::string_view action) {
  if (result != 0) throw DeviceError("CUDA could not {}: {}", action, describe(driver(), result));
}

}  // namespace heddle::nvidia::cuda
