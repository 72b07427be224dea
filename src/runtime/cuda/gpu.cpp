#include "runtime/cuda/gpu.h"

#include <algorithm>

#include "hopper/generate.h"
#include "plan/kernel_name.h"
#include "support/error.h"

namespace heddle::cuda {
namespace {

// Loading a module is not part of any stream's work, so a capture that is under way need not object.
class OutsideCapture {
 public:
  OutsideCapture() { driver().exchange_capture_mode(&mode_); }
  ~OutsideCapture() { api_.exchange_capture_mode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  const Driver& api_ = driver();
  CaptureMode mode_ = CaptureMode::relaxed;
};

// The driver compiles libraries side by side, but modules only one at a time.
Module load_ptx(const std::string& ptx) {
  Library library = nullptr;
  check(driver().load_library(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "load a kernel");
  Module module = nullptr;
  check(driver().library_module(&module, library), "compile a kernel");
  return module;
}

std::string symbol(const hopper::Plan& plan) {
  return fmt::format("heddle_{}_MT{}x{}x{}", problem_type_name(plan.type), plan.tile[kA], plan.tile[kB],
                     plan.depth);
}

// Every kernel asks for the same division of the SM's memory, since changing it waits for the SM to drain.
Function function(Module module, const std::string& name, int shared_bytes) {
  Function function = nullptr;
  check(driver().module_function(&function, module, name.c_str()), "find a kernel");
  check(driver().set_function_attribute(function, FunctionAttribute::max_dynamic_shared_bytes, shared_bytes),
        "reserve shared memory");
  check(driver().set_function_attribute(function, FunctionAttribute::preferred_shared_percent, 100),
        "prefer shared memory");
  return function;
}

void count_resident_clusters(hopper::DeviceProperties& properties) {
  constexpr int kWholeSm = hopper::kSharedBytesPerSm - hopper::kReservedSharedBytes;
  const std::string name = "idle";
  Function idle = function(load_ptx(hopper::generate_idle_ptx(name)), name, kWholeSm);
  for (unsigned size = 1; size <= hopper::kMaxClusterBlocks; ++size) {
    LaunchAttribute cluster{LaunchAttribute::Id::cluster_size, {size, 1, 1}};
    const LaunchConfig config{{size, 1, 1}, {hopper::kGroupThreads, 1, 1}, kWholeSm, nullptr, &cluster, 1};
    check(driver().resident_clusters(&properties.resident_clusters[size], idle, &config), "count clusters");
  }
}

}  // namespace

Gpu::Scope::Scope(const Gpu& gpu) {
  Context current = nullptr;
  check(driver().current_context(&current), "find the current context");
  pushed_ = current != gpu.context_;
  if (pushed_) check(driver().push_context(gpu.context_), "switch contexts");
}

Gpu::Scope::~Scope() {
  Context popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

Gpu::Gpu(int ordinal) {
  int device = 0;
  if (driver().device(&device, ordinal) != 0) throw NoDevice("there is no NVIDIA GPU number {}", ordinal);
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    check(driver().device_attribute(&value, which, device), "describe the GPU");
    return value;
  };
  if (const int version = attribute(DeviceAttribute::major) * 10 + attribute(DeviceAttribute::minor);
      version != 90) {
    throw NoDevice("GPU {} is sm_{}, and Heddle's NVIDIA kernels run only on Hopper (sm_90)", ordinal,
                   version);
  }
  properties_.sms = attribute(DeviceAttribute::sms);
  properties_.l2_bytes = attribute(DeviceAttribute::l2_bytes);
  const double transfers_per_us = 2e-3 * attribute(DeviceAttribute::memory_khz);
  properties_.memory_bytes_per_us = transfers_per_us * attribute(DeviceAttribute::memory_bus_bits) / 8;

  const OutsideCapture outside;
  check(driver().retain_primary_context(&context_, device), "open the GPU");
  const Scope scope(*this);
  count_resident_clusters(properties_);
}

Gpu::Entry& Gpu::entry(const hopper::Plan& plan) {
  const std::scoped_lock lock(entries_mutex_);
  const auto found = std::ranges::find(entries_, plan, &Entry::plan);
  return found != entries_.end() ? *found : entries_.emplace_back(plan);
}

Module Gpu::compile(const hopper::Plan& plan) const {
  const Scope scope(*this);
  return load_ptx(hopper::generate_ptx(plan, symbol(plan)));
}

Kernels Gpu::kernels(const hopper::Plan& plan) {
  Entry& cached = entry(plan);
  const std::scoped_lock lock(cached.compiling);
  if (cached.kernels.product != nullptr) return cached.kernels;

  const Scope scope(*this);
  const OutsideCapture outside;
  const std::string name = symbol(plan);
  Module module = compile(plan);
  Kernels kernels{.product = function(module, name, plan.shared_bytes)};
  if (plan.repacks()) kernels.repack = function(module, name + std::string(hopper::kRepackSuffix), 0);
  if (plan.reduction == hopper::Reduction::second_kernel)
    kernels.sum = function(module, name + std::string(hopper::kSumSuffix), 0);
  return cached.kernels = kernels;
}

std::size_t Gpu::compiled_plans() {
  const std::scoped_lock lock(entries_mutex_);
  return entries_.size();
}

}  // namespace heddle::cuda
