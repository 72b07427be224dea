// A CUDA driver with one H100, for tests without a GPU. It runs each kernel's PTX at once, in host memory,
// with the interpreter in ptx/. A fault fails the launch, and is the text of the error. A test steers the
// driver through `stand_in`, and reads the latest launch from there. STAND_IN_SMS gives the card fewer SMs,
// and STAND_IN_SEED runs the warps in other orders.
//
// A context's handle is its number of SMs, and a stream's is that of its context. Heddle's own declarations
// stand in for CUDA's header, so only the tests on a GPU show that those are right.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "nvidia/launch/driver.h"
#include "ptx/grid.h"
#include "ptx/tensor_map.h"
#include "support/environment.h"

namespace {

using namespace heddle::nvidia::cuda;
namespace ptx = heddle::stand_in::ptx;

constexpr Result kInvalidValue = 1;
constexpr Result kInvalidContext = 201;
constexpr Result kUnsupportedAffinity = 224;
constexpr Result kLaunchFailed = 719;
constexpr Result kInvalidClusterSize = 912;

int setting(const char* name, int otherwise) {
  const std::string text = heddle::environment_variable(name);
  return text.empty() ? otherwise : std::stoi(text);
}

const std::intptr_t kPrimary = setting("STAND_IN_SMS", 132);

struct LoadedLibrary {
  std::string text;
  std::unique_ptr<ptx::Module> module;  // parsed at the first launch
};

struct LoadedKernel {
  LoadedLibrary* library;
  std::string name;
  unsigned most_dynamic_shared_bytes = 48 << 10;
};

thread_local std::vector<std::intptr_t> contexts;
thread_local std::string error_text;

std::mutex mutex;  // for what follows, and for the results in `stand_in`
std::deque<LoadedLibrary> libraries;
std::deque<LoadedKernel> kernels;
ptx::GlobalMemory memory;

Result fail(Result result, std::string why) { return error_text = std::move(why), result; }

// Runs `body` alone, and turns a fault into an error.
template <typename Body>
Result attempt(Result failure, const Body& body) {
  const std::scoped_lock lock(mutex);
  try {
    return body(), 0;
  } catch (const ptx::Fault& fault) {
    return fail(failure, fault.what());
  }
}

Result copy(Address to, Address from, std::size_t bytes) {
  return attempt(kInvalidValue, [&] {
    if (bytes > 0) std::memmove(memory.at(to, bytes), memory.at(from, bytes), bytes);
  });
}

const LaunchAttribute* find_attribute(const LaunchConfig& config, LaunchAttribute::Id id) {
  const std::span attributes(config.attributes, config.attribute_count);
  const auto found = std::ranges::find(attributes, id, &LaunchAttribute::id);
  return found != attributes.end() ? &*found : nullptr;
}

// Registers are not counted, since only ptxas knows them.
ptx::Launch launch_of(const LaunchConfig& config, int sms) {
  constexpr unsigned kSharedBytesPerSm = 228 << 10;
  constexpr unsigned kThreadsPerSm = 2048;
  ptx::Launch launch{config.grid, config.block, {1, 1, 1}, config.shared_bytes};
  if (const LaunchAttribute* cluster = find_attribute(config, LaunchAttribute::Id::cluster_size))
    std::copy_n(cluster->value.begin(), launch.cluster.size(), launch.cluster.begin());
  const int blocks_per_sm =
      std::min<int>(kSharedBytesPerSm / (config.shared_bytes + ptx::SharedMemory::kFirstOffset),
                    kThreadsPerSm / std::max(ptx::volume(config.block), 1U));
  launch.sms = sms;
  launch.resident_clusters = sms * blocks_per_sm / ptx::volume(launch.cluster);
  return launch;
}

void run(const ptx::Module& module, const LoadedKernel& loaded, const ptx::Launch& launch) {
  const ptx::Kernel& kernel = module.kernel(loaded.name);
  if (kernel.cluster.value_or(launch.cluster) != launch.cluster)
    throw ptx::Fault("the launch does not give the cluster that the kernel requires");
  const int threads = ptx::volume(launch.block);
  if (threads == 0 || threads > kernel.most_threads)
    throw ptx::Fault("a block cannot have {} threads", threads);
  if (launch.dynamic_shared_bytes > loaded.most_dynamic_shared_bytes || launch.resident_clusters == 0)
    throw ptx::Fault("there is no room for blocks with {} bytes of shared memory",
                     launch.dynamic_shared_bytes);
  for (std::size_t i = 0; i < launch.grid.size(); ++i) {
    if (launch.grid[i] == 0 || launch.grid[i] % launch.cluster[i] != 0)
      throw ptx::Fault("{} blocks do not make clusters of {}", launch.grid[i], launch.cluster[i]);
  }
  ptx::run(kernel, launch, memory);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

struct StandIn {
  int version = 13000;
  int is_capturing = 0;
  int mps_sms = 0;
  int largest_cluster = 8;
  int computes = 1;
  int seed = setting("STAND_IN_SEED", 0);

  int primary_retained = 0;
  int launch_context = 0;
  int blocks = 0;
  int cluster = 0;
  int is_dependent = 0;
  int launches = 0;
  int loaded_libraries = 0;
};
StandIn stand_in;

// If it is set, each launch runs what this makes of the PTX. Tests plant faults with it.
const char* (*stand_in_edit)(const char* ptx) = nullptr;

Result cuGetErrorString(Result /*result*/, const char** text) { return *text = error_text.c_str(), 0; }

Result cuDriverGetVersion(int* version) { return *version = stand_in.version, 0; }
Result cuDeviceGet(int* device, int ordinal) { return *device = ordinal; }

Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int /*device*/) {
  switch (attribute) {
    case DeviceAttribute::sms: return *value = kPrimary, 0;
    case DeviceAttribute::memory_khz: return *value = 2619000, 0;
    case DeviceAttribute::memory_bus_bits: return *value = 5120, 0;
    case DeviceAttribute::l2_bytes: return *value = 50 << 20, 0;
    case DeviceAttribute::major: return *value = 9, 0;
    case DeviceAttribute::minor: return *value = 0, 0;
  }
  return 1;
}

Result cuDevicePrimaryCtxRetain(std::intptr_t* context, int /*device*/) {
  stand_in.primary_retained = 1;
  return *context = kPrimary, 0;
}
Result cuCtxPushCurrent_v2(std::intptr_t context) { return contexts.push_back(context), 0; }
Result cuCtxPopCurrent_v2(std::intptr_t* /*context*/) { return contexts.pop_back(), 0; }
Result cuCtxGetCurrent(std::intptr_t* context) {
  return *context = contexts.empty() ? 0 : contexts.back(), 0;
}
Result cuCtxGetDevice(int* device) { return *device = 0, contexts.empty() ? kInvalidContext : 0; }
Result cuCtxGetId(std::intptr_t context, std::uint64_t* id) { return *id = context, 0; }
Result cuCtxGetDevResource(std::intptr_t context, SmResource* resource, int /*type*/) {
  return resource->sms = context, 0;
}
Result cuCtxGetExecAffinity(SmAffinity* affinity, int /*type*/) {
  affinity->sms = stand_in.mps_sms;
  return stand_in.mps_sms > 0 ? 0 : kUnsupportedAffinity;
}
Result cuStreamGetCtx(std::intptr_t stream, std::intptr_t* context) { return *context = stream, 0; }
Result cuStreamIsCapturing(Stream /*stream*/, int* status) { return *status = stand_in.is_capturing, 0; }
// No graph is kept, so nothing comes before a captured launch.
Result cuStreamGetCaptureInfo_v3(Stream /*stream*/, int* /*status*/, std::uint64_t* /*id*/, Graph* /*graph*/,
                                 const void* /*nodes*/, const void* /*edges*/, std::size_t* count) {
  return *count = 0, 0;
}

Result cuMemAlloc_v2(Address* address, std::size_t bytes) {
  return attempt(kInvalidValue, [&] { *address = memory.allocate(bytes); });
}
Result cuMemFree_v2(Address address) {
  return attempt(kInvalidValue, [&] {
    if (!memory.release(address)) throw ptx::Fault("{:#x} is not an allocation", address);
  });
}
Result cuMemcpyHtoD_v2(Address to, Address from, std::size_t bytes) { return copy(to, from, bytes); }
Result cuMemcpyDtoH_v2(Address to, Address from, std::size_t bytes) { return copy(to, from, bytes); }
Result cuMemcpyDtoD_v2(Address to, Address from, std::size_t bytes) { return copy(to, from, bytes); }
Result cuMemsetD8_v2(Address to, unsigned char value, std::size_t bytes) {
  return attempt(kInvalidValue, [&] {
    if (bytes > 0) std::memset(memory.at(to, bytes), value, bytes);
  });
}
Result cuMemsetD8Async(Address to, unsigned char value, std::size_t bytes, Stream /*stream*/) {
  return cuMemsetD8_v2(to, value, bytes);
}

Result cuLibraryLoadData(LoadedLibrary** library, const char* ptx) {
  const std::scoped_lock lock(mutex);
  ++stand_in.loaded_libraries;
  return *library = &libraries.emplace_back(LoadedLibrary{ptx}), 0;
}

Result cuLibraryGetKernel(LoadedKernel** kernel, LoadedLibrary* library, const char* name) {
  const std::scoped_lock lock(mutex);
  return *kernel = &kernels.emplace_back(LoadedKernel{library, name}), 0;
}

Result cuKernelSetAttribute(FunctionAttribute attribute, int value, LoadedKernel* kernel, int /*device*/) {
  if (attribute == FunctionAttribute::max_dynamic_shared_bytes) kernel->most_dynamic_shared_bytes = value;
  return 0;
}

Result cuTensorMapEncodeTiled(void* map, int element, int rank, Address address, const std::uint64_t* sizes,
                              const std::uint64_t* stride_bytes, const std::uint32_t* box,
                              const std::uint32_t* element_steps, int interleave, int swizzle,
                              int /*promotion*/, int fills_with_nan) {
  try {
    ptx::encode_tensor_map(map, {element, rank, address, sizes, stride_bytes, box, element_steps, interleave,
                                 swizzle, fills_with_nan != 0});
    return 0;
  } catch (const ptx::Fault& fault) {
    return fail(kInvalidValue, fault.what());
  }
}

Result cuOccupancyMaxActiveClusters(int* count, Function /*function*/, const LaunchConfig* config) {
  const ptx::Launch launch = launch_of(*config, kPrimary);
  *count = launch.resident_clusters;
  return std::cmp_greater(ptx::volume(launch.cluster), stand_in.largest_cluster) ? kInvalidClusterSize : 0;
}

Result cuLaunchKernelEx(const LaunchConfig* config, LoadedKernel* kernel, void** parameters,
                        void** /*extra*/) {
  if (contexts.empty()) return fail(kInvalidContext, "no context is current");
  ptx::Launch launch = launch_of(*config, stand_in.mps_sms > 0 ? stand_in.mps_sms : contexts.back());
  if (std::cmp_greater(ptx::volume(launch.cluster), stand_in.largest_cluster))
    return fail(kInvalidClusterSize, "the cluster is too large");
  return attempt(kLaunchFailed, [&] {
    const LaunchAttribute* dependent = find_attribute(*config, LaunchAttribute::Id::dependent_launch);
    ++stand_in.launches;
    stand_in.launch_context = contexts.back();
    stand_in.blocks = config->grid[0];
    stand_in.cluster = ptx::volume(launch.cluster);
    stand_in.is_dependent = dependent != nullptr ? dependent->value[0] : 0;
    if (stand_in.computes == 0) return;

    launch.parameters = parameters;
    launch.seed = stand_in.seed++;
    LoadedLibrary& library = *kernel->library;
    if (stand_in_edit != nullptr)
      return run(ptx::Module(stand_in_edit(library.text.c_str())), *kernel, launch);
    if (library.module == nullptr) library.module = std::make_unique<ptx::Module>(library.text);
    run(*library.module, *kernel, launch);
  });
}

#define DOES_NOTHING(name) \
  Result name() { return 0; }
DOES_NOTHING(cuInit)
DOES_NOTHING(cuThreadExchangeStreamCaptureMode)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamCreate)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamBeginCapture_v2)
DOES_NOTHING(cuStreamEndCapture)
DOES_NOTHING(cuStreamUpdateCaptureDependencies_v2)
DOES_NOTHING(cuGraphNodeGetType)
DOES_NOTHING(cuFuncGetName)
DOES_NOTHING(cuKernelGetName)
DOES_NOTHING(cuGraphKernelNodeGetParams_v2)
DOES_NOTHING(cuGraphDestroy)
DOES_NOTHING(cuGraphInstantiateWithFlags)
DOES_NOTHING(cuGraphLaunch)
DOES_NOTHING(cuGraphExecDestroy)
DOES_NOTHING(cuEventCreate)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventElapsedTime)
DOES_NOTHING(cuEventDestroy_v2)

}  // extern "C"
#pragma GCC visibility pop
