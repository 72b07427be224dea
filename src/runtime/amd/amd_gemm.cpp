#include "runtime/amd/amd_gemm.h"

#include <fmt/ranges.h>

#include "runtime/amd/emulator_device.h"
#include "runtime/amd/hip_call.h"
#include "runtime/call_buffers.h"
#include "runtime/device_matrix.h"
#include "runtime/kernel_cache.h"
#include "support/error.h"

namespace heddle::runtime {
namespace {

class AmdGemm : public Gemm {
 protected:
  explicit AmdGemm(const select::Request& request) {
    choice = select::choose(request);
    kernel_ = plan_kernel(request.arch, request.problem.type, choice.solution);
    if (const auto reason =
            kernel().why_not_applicable({.shape = request.problem.shape}, request.compute_units))
      reject_unsupported("{}", *reason);
  }

  [[nodiscard]] const AmdKernel& kernel() const { return dynamic_cast<const AmdKernel&>(*kernel_); }
  [[nodiscard]] std::string code_object() const {
    return cached_code(kernel_->name, [&] { return kernel_->generate({}).code_object; });
  }

 private:
  std::unique_ptr<Kernel> kernel_;
};

// Each launch has a device of its own, with copies of the inputs. Only D's elements are copied back.
class EmulatorGemm final : public AmdGemm {
 public:
  explicit EmulatorGemm(const select::Request& request)
      : AmdGemm(request), code_{.code_object = code_object()} {}

  [[nodiscard]] std::uint64_t workspace_bytes() const override { return 0; }

  void launch(const Call& host_call, Address /*workspace*/, void* /*stream*/) const override {
    const Shape& shape = host_call.shape;
    if (shape.is_empty()) return;
    const auto device = open_emulator_device();
    Call call = host_call;
    for (const CallBuffer& buffer : buffers_of(kernel().type, call)) {
      const bool is_output = buffer.address == &call.d;
      const std::string_view contents(as_pointer(*buffer.address), buffer.bytes);
      *buffer.address = device->allocate(std::string(buffer.name), buffer.bytes, 0,
                                         is_output ? Access::read_write : Access::read_only);
      if (!is_output && buffer.bytes != 0) device->write(*buffer.address, contents);
    }
    const RunReport report = device->run(kernel(), code_, call, {.model_cycles = false});
    if (!report.findings.empty())
      throw InternalError("the emulator finds fault with {}: {}", kernel().name,
                          fmt::join(report.findings, ""));

    const DeviceMatrix d{call.d, kernel().type.output, shape.d};
    const int element_bytes = bits(d.type) / 8;
    for (std::int64_t batch = 0; batch < shape.batch; ++batch) {
      for (std::int64_t n = 0; n < shape.n; ++n) {
        const std::int64_t offset = d.index(batch, n, 0) * element_bytes;
        const std::string column = device->read(call.d + offset, shape.m * element_bytes);
        column.copy(as_pointer(host_call.d + offset), column.size());
      }
    }
  }

 private:
  KernelCode code_;
};

class HipGemm final : public AmdGemm {
 public:
  HipGemm(hip::Gpu& gpu, const select::Request& request)
      : AmdGemm(request),
        gpu_(gpu),
        workspace_bytes_(prepared({.shape = request.problem.shape}).memory_bytes()) {}

  [[nodiscard]] std::uint64_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(const Call& call, Address workspace, void* stream) const override {
    prepared(call).launch(workspace, stream);
  }

 private:
  [[nodiscard]] hip::PreparedCall prepared(const Call& call) const {
    return {gpu_, kernel(), call, [&] { return code_object(); }};
  }

  hip::Gpu& gpu_;
  std::uint64_t workspace_bytes_;
};

}  // namespace

std::unique_ptr<Gemm> make_emulator_gemm(const select::Request& request) {
  return std::make_unique<EmulatorGemm>(request);
}

std::unique_ptr<Gemm> make_hip_gemm(int ordinal, select::Request request) {
  hip::Gpu& gpu = hip::Gpu::get(ordinal);
  request.compute_units = gpu.compute_units();

  return std::make_unique<HipGemm>(gpu, request);
}

}  // namespace heddle::runtime
