#include "nvidia/launch/cuda_device.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "nvidia/launch/gemm.h"
#include "nvidia/launch/kernel.h"
#include "parameters/fields.h"

namespace heddle::nvidia {
namespace cuda {
namespace {

class Buffer {
 public:
  Buffer(Gpu& gpu, std::uint64_t bytes) : context_(gpu.context()), bytes_(bytes) {
    const Gpu::Scope scope(context_);
    check(api_.allocate(&address_, std::max<std::uint64_t>(bytes, 1)), "allocate memory");
  }
  // Freeing needs a current context too. After a kernel has faulted it fails, and nothing can be done.
  ~Buffer() {
    Context popped = nullptr;
    if (api_.push_context(context_) != 0) return;
    api_.release(address_);
    api_.pop_context(&popped);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] Address address() const { return address_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  const Driver& api_ = driver();
  Context context_;
  Address address_ = 0;
  std::uint64_t bytes_;
};

template <typename T, typename... Arguments>
std::unique_ptr<T, Result (*)(T*)> make(Result (*destroy)(T*), Result (*create)(T**, Arguments...),
                                        std::type_identity_t<Arguments>... arguments) {
  T* handle = nullptr;
  check(create(&handle, arguments...), "prepare to time kernels");
  return {handle, destroy};
}

// The microseconds that the GPU takes for what `enqueue` puts on the stream, replayed as a graph so that the
// host's speed does not count.
double time_in_graph(const std::function<void(Stream)>& enqueue) {
  const Driver& api = driver();
  const auto stream = make(api.destroy_stream, api.create_stream, 0);
  check(api.begin_capture(stream.get(), CaptureMode::relaxed), "begin a capture");
  enqueue(stream.get());
  Graph captured = nullptr;
  check(api.end_capture(stream.get(), &captured), "end a capture");
  const std::unique_ptr<OpaqueGraph, Result (*)(Graph)> graph(captured, api.destroy_graph);
  const auto replay = make(api.destroy_replay, api.create_replay, graph.get(), 0);
  const auto begin = make(api.destroy_event, api.create_event, 0);
  const auto end = make(api.destroy_event, api.create_event, 0);

  check(api.launch_replay(replay.get(), stream.get()), "replay a graph");  // the first replay uploads it
  check(api.record_event(begin.get(), stream.get()), "record an event");
  check(api.launch_replay(replay.get(), stream.get()), "replay a graph");
  check(api.record_event(end.get(), stream.get()), "record an event");
  check(api.synchronise(stream.get()), "run a kernel");
  float milliseconds = 0;
  check(api.elapsed_milliseconds(&milliseconds, begin.get(), end.get()), "read the clock");
  return 1e3 * milliseconds;
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : gpu_(Gpu::get(ordinal)) {}

  [[nodiscard]] const GpuProperties* properties() const override { return &gpu_.properties(); }

  Address allocate(const std::string& /*name*/, std::uint64_t bytes, std::uint8_t fill,
                   Access /*access*/) override {
    const Gpu::Scope scope(gpu_);
    auto buffer = std::make_unique<Buffer>(gpu_, bytes);
    const Address address = buffer->address();
    check(driver().fill(address, fill, bytes), "fill memory");
    buffers_[address] = std::move(buffer);
    return address;
  }

  void free_all() override { buffers_.clear(); }

  void write(Address address, std::string_view bytes) override {
    const Gpu::Scope scope(gpu_);
    check(driver().copy_to_device(address, bytes.data(), bytes.size()), "write memory");
  }

  [[nodiscard]] std::string read(Address address, std::uint64_t bytes) const override {
    const Gpu::Scope scope(gpu_);
    std::string content(bytes, '\0');
    check(driver().copy_to_host(content.data(), address, bytes), "read memory");
    return content;
  }

  RunReport run(const heddle::Kernel& kernel, const KernelCode& /*code*/, const Call& call,
                const RunOptions& /*options*/) override {
    const Gpu::Scope scope(gpu_);
    const Gemm gemm = prepare(kernel, call);
    const Buffer workspace(gpu_, gemm.workspace_bytes());
    gemm.launch(call, workspace.address(), nullptr);
    check(driver().synchronise(nullptr), "run a kernel");
    return {.details = std::make_shared<Json>(Json{{"findings", Json::array()}})};
  }

  void load(const heddle::Kernel& kernel, const KernelCode& /*code*/, const Call& call) override {
    prepare(kernel, call);
  }

  // The launches rotate over copies of the operands, which then miss in L2 as a model's weights do. An
  // ordinary kernel follows each, as in a model, so that a product cannot hide its start behind the one
  // before.
  std::optional<double> time(const heddle::Kernel& kernel, const KernelCode& /*code*/, const Call& call,
                             int repeats) override {
    constexpr int kCacheFills = 4;
    const Gpu::Scope scope(gpu_);
    const Gemm gemm = prepare(kernel, call);
    const Buffer workspace(gpu_, gemm.workspace_bytes());
    std::vector<Call> sets = {call};
    std::deque<Buffer> copies;
    for (std::int64_t held = 0;
         std::ssize(sets) < repeats && held < kCacheFills * gpu_.properties().l2_bytes;) {
      for (Address& operand : sets.emplace_back(call).operands) {
        if (operand == 0) continue;
        const Buffer& copy = copies.emplace_back(gpu_, buffers_.at(operand)->bytes());
        check(driver().copy_on_device(copy.address(), operand, copy.bytes()), "copy memory");
        operand = copy.address();
        held += copy.bytes();
      }
    }
    return time_in_graph([&](Stream stream) {
             for (int i = 0; i < repeats; ++i) {
               gemm.launch(sets[i % sets.size()], workspace.address(), stream);
               launch_idle_kernel(stream);
             }
           }) /
           repeats;
  }

 private:
  void launch_idle_kernel(Stream stream) {
    const LaunchConfig config{{1, 1, 1}, {kWarpThreads, 1, 1}, 0, stream, nullptr, 0};
    Arguments unused = {};
    void* parameter = &unused;
    check(driver().launch(&config, gpu_.idle_kernel(), &parameter, nullptr), "launch a kernel");
  }

  Gemm prepare(const heddle::Kernel& kernel, const Call& call) {
    const Solution& wanted = dynamic_cast<const Kernel&>(kernel).wanted();
    // The driver aligns every allocation as the default Alignments say.
    return {gpu_, gpu_.properties(), {kernel.type, call.shape}, {}, make_solution(call.work_split, wanted)};
  }

  Gpu& gpu_;
  std::map<Address, std::unique_ptr<Buffer>> buffers_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Device> open_cuda_device(int ordinal) { return std::make_unique<cuda::CudaDevice>(ordinal); }

}  // namespace heddle::nvidia
