#include "amd/backend.h"

#include "amd/launch/emulator_device.h"
#include "amd/launch/gemm.h"
#include "amd/launch/hip_device.h"
#include "amd/launch/hip_gpu.h"
#include "amd/search/custom_schedule.h"
#include "amd/select/choose.h"
#include "amd/workflows/hand_written.h"
#include "amd/workflows/source_tree.h"
#include "backend/hand_written.h"
#include "parameters/fields.h"

namespace heddle::amd {
namespace {

class AmdBackend final : public Backend {
 public:
  AmdBackend()
      : Backend({.targets = supported_archs(),
                 .driver = "hip",
                 .assembly_suffix = ".s",
                 .cost_unit = {"cycles", "cycles", 0},
                 .has_emulator = true,
                 .obeys_max_lds = true}) {}

  [[nodiscard]] Choice choose(const Request& request) const override { return amd::choose(request); }
  [[nodiscard]] std::vector<Candidate> candidates(const Request& request) const override {
    return amd::candidates(request);
  }
  [[nodiscard]] CostOfShape cost_of(const Request& request, const Settings& solution) const override {
    return amd::cost_of(request, make_solution<Solution>(solution));
  }

  [[nodiscard]] Settings complete(const Settings& given) const override {
    return honoured_settings(make_solution<Solution>(given));
  }
  [[nodiscard]] std::unique_ptr<heddle::Kernel> plan(Arch arch, const ProblemType& type,
                                                     const Settings& given) const override {
    return make_kernel(arch, type, make_solution<Solution>(given));
  }
  [[nodiscard]] std::unique_ptr<heddle::Kernel> plan_hand_written(Arch arch, const ProblemType& type,
                                                                  const std::filesystem::path& folder,
                                                                  Settings& given) const override {
    return names_hand_written(given) ? amd::plan_hand_written(arch, type, folder, given) : nullptr;
  }
  [[nodiscard]] LibraryContext library_context(Arch arch, const std::filesystem::path& logic) const override {
    const LibraryDefaults defaults(logic, arch);
    return {std::string(release_of(defaults.loader).launcher_name()), defaults.custom_kernels};
  }

  [[nodiscard]] Arch arch_of_gpu(int ordinal) const override { return hip::Gpu::get(ordinal).arch(); }
  [[nodiscard]] std::unique_ptr<Device> open_gpu(Arch arch, int ordinal) const override {
    return open_hip_device(arch, ordinal);
  }
  [[nodiscard]] std::unique_ptr<Device> open_emulator() const override { return open_emulator_device(); }
  [[nodiscard]] Request request_on(const DeviceId& device, Request request) const override {
    return amd::request_on(device, std::move(request));
  }
  [[nodiscard]] std::uint64_t workspace_bytes(const DeviceId& device, const Request& request,
                                              const Settings& solution,
                                              const Alignments& /*alignments*/) const override {
    return amd::workspace_bytes(device, request, solution);
  }
  [[nodiscard]] std::unique_ptr<DeviceGemm> make_gemm(const DeviceId& device, const Request& request,
                                                      const Settings& solution,
                                                      const Alignments& /*alignments*/) const override {
    return amd::make_gemm(device, request, solution);
  }
  void compile(const DeviceId& device, const Request& request, const Settings& solution,
               const Alignments& /*alignments*/) const override {
    compile_kernels(device, request, solution);
  }
};

}  // namespace

const Backend& backend() {
  static const AmdBackend instance;
  return instance;
}

}  // namespace heddle::amd
