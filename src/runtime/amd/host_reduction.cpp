#include "runtime/amd/host_reduction.h"

#include "problem/number.h"

namespace heddle::runtime {
namespace {

class InputsOnDevice final : public EpilogueInputs {
 public:
  InputsOnDevice(const Device& device, const ProblemType& type, const Call& call)
      : device_(device), type_(type), call_(call) {}

  [[nodiscard]] double c(std::int64_t batch, std::int64_t m, std::int64_t n) const override {
    const DeviceMatrix matrix{call_.c, type_.output, call_.shape.c};
    return matrix.read(device_, matrix.index(batch, n, m), 1).front();
  }
  [[nodiscard]] double epilogue_input(EpilogueInput input, std::int64_t index) const override {
    return DeviceMatrix{call_.epilogue_input(input), type_of(input, type_, call_.arguments)}
        .read(device_, index, 1)
        .front();
  }

 private:
  const Device& device_;
  const ProblemType& type_;
  const Call& call_;
};

}  // namespace

void reduce_on_host(Device& device, const ProblemType& type, const Call& call, const DeviceMatrix& partials,
                    int splits, const Patch& patch) {
  PatchValues sums(patch.size[kA] * patch.size[kB]);
  for (int split = 0; split < splits; ++split) {
    const PatchValues part =
        partials.read_patch(device, {split * call.shape.batch + patch.batch, patch.first, patch.size});
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = rounded(partials.type, sums[i] + part[i]);
  }
  const DeviceMatrix d{call.d, type.output, call.shape.d};
  d.write_patch(
      device, patch,
      apply_epilogue(type, call.arguments, InputsOnDevice(device, type, call), patch, std::move(sums)));
}

}  // namespace heddle::runtime
