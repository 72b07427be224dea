// Puts Heddle's overloads into PyTorch's dispatcher, with no Python between a call and its launch. This is
// the only file that is compiled against PyTorch. It has one library for each minor version, which links
// nothing of Heddle's or Python's, and which heddle/_overrides.py opens with ctypes.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <dlfcn.h>
#include <torch/version.h>

#include <memory>
#include <string>
#include <vector>

#include "tensors/overload.h"

namespace heddle::shim {
namespace {

using tensors::Overload;

constexpr std::array<std::pair<at::ScalarType, DataType>, 7> kTypes = {{{at::kBFloat16, DataType::bf16},
                                                                        {at::kHalf, DataType::f16},
                                                                        {at::kFloat, DataType::f32},
                                                                        {at::kFloat8_e4m3fn, DataType::e4m3},
                                                                        {at::kFloat8_e5m2, DataType::e5m2},
                                                                        {at::kChar, DataType::i8},
                                                                        {at::kInt, DataType::i32}}};

std::optional<DataType> our_type(at::ScalarType type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

at::ScalarType their_type(DataType type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (ours == type) return theirs;
  }
  return at::ScalarType::Undefined;
}

// The kind of device whose products are served. Tests serve the CPU, with a stand-in for the driver.
struct DeviceKind {
  explicit DeviceKind(bool is_gpu)
      : type(is_gpu ? at::kCUDA : at::kCPU), key(is_gpu ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU) {
    using enum c10::DispatchKey;
    plain_keys =
        c10::DispatchKeySet({key, is_gpu ? AutogradCUDA : AutogradCPU, is_gpu ? AutocastCUDA : AutocastCPU,
                             ADInplaceOrView, Python, PythonTLSSnapshot});
    if (!is_gpu) return;
    // Found by name, so that this file needs neither CUDA's headers nor a PyTorch that has CUDA.
    void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    TORCH_CHECK(library != nullptr, "this PyTorch has no CUDA");
    current_stream =
        reinterpret_cast<decltype(current_stream)>(dlsym(library, "aoti_torch_get_current_cuda_stream"));
    TORCH_CHECK(current_stream != nullptr, "this PyTorch does not tell its current stream");
  }

  c10::DeviceType type;
  c10::DispatchKey key;
  c10::DispatchKeySet
      plain_keys;  // a tensor with any other is more than its memory: it has names, or is negated
  std::int32_t (*current_stream)(std::int32_t gpu, void** stream) = nullptr;
};

class BoxedCall final : public tensors::AtenHost {
 public:
  BoxedCall(const DeviceKind& kind, c10::ArrayRef<c10::IValue> arguments)
      : kind_(kind), arguments_(arguments) {}

  bool has(int place) override {
    const c10::IValue& value = arguments_[place];
    return !value.isNone() && !(value.isList() && value.toListRef().empty());
  }

  tensors::Tensor tensor(int place, bool is_written) override {
    tensors::Tensor described;
    described.layout.rank = 0;
    const c10::IValue& value = single(place);
    if (!value.isTensor()) return described;
    const at::Tensor& given = value.toTensor();
    if (!given.key_set().has(kind_.key) || !kind_.plain_keys.isSupersetOf(given.key_set())) return described;
    described.layout.set_shape(given.sizes(), given.strides());
    if (const std::optional<DataType> type = our_type(given.scalar_type())) {
      const void* data = is_written ? given.mutable_data_ptr() : given.const_data_ptr();
      described.set_memory(std::max<int>(given.get_device(), 0), *type,
                           reinterpret_cast<std::uint64_t>(data));
    }
    return described;
  }

  std::optional<double> number(int place) override {
    const c10::IValue& value = single(place);
    if (value.isDouble()) return value.toDouble();
    if (value.isInt()) return static_cast<double>(value.toInt());
    if (value.isBool()) return value.toBool();
    return std::nullopt;
  }

  std::optional<DataType> type(int place) override { return our_type(arguments_[place].toScalarType()); }

  tensors::AtenSettings settings() override {
    const at::Context& context = at::globalContext();
    tensors::AtenSettings settings{.reserved_units = context._SMCarveout_EXPERIMENTAL().value_or(0)};
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10
    constexpr auto kNoSplit = at::CuBLASReductionOption::DisallowReducedPrecisionDisallowSplitK;
    settings.bf16_may_split_k = context.allowBF16ReductionCuBLAS() != kNoSplit;
    settings.f16_may_split_k = context.allowFP16ReductionCuBLAS() != kNoSplit;
#endif
    return settings;
  }

  void resize(int place, std::span<const std::int64_t> sizes) override {
    arguments_[place].toTensor().resize_({sizes.data(), sizes.size()});
  }

  void* current_stream(int gpu) override {
    void* stream = nullptr;
    TORCH_CHECK(kind_.current_stream == nullptr || kind_.current_stream(gpu, &stream) == 0,
                "Heddle could not find the current stream");
    return stream;
  }

  std::uint64_t new_result(int gpu, DataType type, std::span<const std::int64_t> sizes) override {
    result = at::detail::empty_generic({sizes.data(), sizes.size()}, allocator(gpu),
                                       c10::DispatchKeySet(kind_.key), their_type(type), std::nullopt);
    return reinterpret_cast<std::uint64_t>(result.mutable_data_ptr());
  }

  // Once it is freed, PyTorch's allocator hands it only to later work on this stream, or in this graph.
  std::uint64_t new_workspace(int gpu, std::uint64_t bytes) override {
    workspace_ = allocator(gpu)->allocate(bytes);
    return reinterpret_cast<std::uint64_t>(workspace_.get());
  }

  at::Tensor result;

 private:
  [[nodiscard]] const c10::IValue& single(int place) const {
    const c10::IValue& value = arguments_[place];
    return value.isList() && value.toListRef().size() == 1 ? value.toListRef()[0] : value;
  }

  // It allocates on the current GPU.
  c10::Allocator* allocator(int gpu) {
    if (kind_.type == at::kCPU) return c10::GetAllocator(at::kCPU);
    if (!guard_) guard_.emplace(c10::Device(kind_.type, static_cast<c10::DeviceIndex>(gpu)));
    return at::detail::getCUDAHooks().getCUDADeviceAllocator();
  }

  const DeviceKind& kind_;
  c10::ArrayRef<c10::IValue> arguments_;
  std::optional<c10::DeviceGuard> guard_;
  c10::DataPtr workspace_;
};

class Override final : public c10::OperatorKernel {
 public:
  Override(const c10::OperatorHandle& handle, const Overload& overload, const DeviceKind& kind)
      : overload_(overload),
        kind_(kind),
        argument_count_(handle.schema().arguments().size()),
        previous_(handle.getComputedKernelForDispatchKey(kind.key)) {}

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, c10::Stack* stack) {
    // Another thread may remove the override meanwhile.
    const auto kept = c10::intrusive_ptr<Override>::reclaim_copy(this);
    if (std::optional<c10::IValue> result = serve(torch::jit::last(*stack, argument_count_))) {
      torch::jit::drop(*stack, argument_count_);
      stack->push_back(std::move(*result));
    } else {
      previous_.callBoxed(handle, keys, stack);
    }
  }

 private:
  [[nodiscard]] std::optional<c10::IValue> serve(c10::ArrayRef<c10::IValue> arguments) const {
    BoxedCall call(kind_, arguments);
    if (!overload_.serve(call)) return std::nullopt;
    const int place = overload_.result_place();
    return place == Overload::kNewResult ? c10::IValue(std::move(call.result)) : arguments[place];
  }

  const Overload& overload_;
  DeviceKind kind_;
  std::size_t argument_count_;
  c10::SafeKernelFunction previous_;
};

// The dispatcher warns of any override.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// Never destroyed: at exit, the dispatcher may be gone first.
std::vector<c10::RegistrationHandleRAII>& registrations() {
  static auto* const all = new std::vector<c10::RegistrationHandleRAII>;
  return *all;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Returns null, or why it failed. Neither function is thread safe.
const char* heddle_add_override(const char* name, const char* overload_name, const Overload* overload,
                                int is_gpu) {
  try {
    const DeviceKind kind(is_gpu != 0);
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    const c10::OperatorHandle handle = dispatcher.findSchemaOrThrow(name, overload_name);
    auto kernel =
        c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Override>(handle, *overload, kind));
    Silence silence;
    const c10::WarningUtils::WarningHandlerGuard guard(&silence);
    registrations().push_back(dispatcher.registerImpl(handle.operator_name(), kind.key, std::move(kernel),
                                                      std::nullopt, nullptr,
                                                      "registered by heddle.enable()"));
    return nullptr;
  } catch (const std::exception& error) {
    static std::string message;
    return (message = error.what()).c_str();
  }
}

void heddle_remove_overrides() { registrations().clear(); }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace heddle::shim
