#include "runtime/amd/emulator_device.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "emulator/emulator.h"
#include "emulator/report.h"
#include "problem/number.h"
#include "runtime/amd/dispatch.h"
#include "support/error.h"

namespace heddle::runtime {
namespace {

constexpr std::int64_t kMaxWorkgroups = std::int64_t{1} << 24;

emulator::Dim3 narrowed(const Grid& grid) {
  return {static_cast<std::uint32_t>(grid[0]), static_cast<std::uint32_t>(grid[1]),
          static_cast<std::uint32_t>(grid[2])};
}

// The workgroups that contribute to `patches`.
std::vector<emulator::Dim3> workgroups_of(const AmdPlan& plan, const Shape& shape, const WorkSplit& split,
                                          std::span<const Patch> patches) {
  std::vector<Grid> wanted;
  for (const Patch& patch : patches) {
    wanted.push_back({patch.first[kA] / plan.tile.macro_rows(kA), patch.first[kB] / plan.tile.macro_rows(kB),
                      patch.batch});
  }
  std::ranges::sort(wanted);
  const Grid grid = launch_grid(plan, shape, split.splits);
  std::vector<emulator::Dim3> workgroups;
  for (std::int64_t serial = 0; serial < grid[0] * grid[1] * grid[2]; ++serial) {
    const Assignment work = assignment(plan, shape, split, serial);
    if (std::ranges::binary_search(wanted, Grid{work.tile[kA], work.tile[kB], work.batch})) {
      workgroups.push_back(
          narrowed({serial % grid[0], serial / grid[0] % grid[1], serial / (grid[0] * grid[1])}));
    }
  }
  return workgroups;
}

emulator::Launch make_launch(const AmdKernel& kernel, const Call& call, Address workspace,
                             const RunOptions& options) {
  Dispatch dispatch = make_dispatch(kernel, call, workspace);
  const Grid& grid = dispatch.grid;
  if (static_cast<double>(grid[0]) * static_cast<double>(grid[1]) * static_cast<double>(grid[2]) >
      kMaxWorkgroups) {
    throw InputError("the launch has more workgroups than the emulator's limit of {}", kMaxWorkgroups);
  }
  emulator::Launch launch;
  launch.kernel = kernel.name;
  launch.grid = narrowed(grid);
  launch.block = narrowed({dispatch.threads, 1, 1});
  launch.cluster = narrowed({dispatch.cluster[kA], dispatch.cluster[kB], 1});
  launch.arguments = std::move(dispatch.arguments);
  if (!options.patches.empty()) {
    launch.workgroups =
        workgroups_of(kernel.plan(), call.shape, work_split(kernel.plan(), call.work_split), options.patches);
  }
  launch.threads = options.threads;
  launch.model_cycles = options.model_cycles;
  launch.order_seed = options.order_seed;
  return launch;
}

RunReport report_of(const emulator::Run& run) {
  RunReport report;
  for (const emulator::Finding& finding : run.findings) report.findings.push_back(emulator::to_text(finding));
  report.figures = fmt::format("LDS bank conflicts: {} cycles on main-loop reads, {} in all",
                               run.main_loop_read_conflict_cycles, run.lds_conflict_cycles);
  if (run.cycles != 0) report.figures += fmt::format("; model: {} cycles", run.cycles);
  if (run.main_loop_matrix_busy > 0)
    report.figures += fmt::format(", main loop {:.2f} busy", run.main_loop_matrix_busy);
  report.details = std::make_shared<Json>(emulator::to_json(run));
  return report;
}

class EmulatorDevice final : public Device {
 public:
  Address allocate(const std::string& name, std::uint64_t bytes, std::uint8_t fill, Access access) override {
    return memory_.allocate(
        name, bytes,
        {.fill = std::string(1, static_cast<char>(fill)), .read_only = access == Access::read_only});
  }
  void free_all() override { memory_ = emulator::Memory(); }
  void write(Address address, std::string_view bytes) override { memory_.write(address, bytes); }
  [[nodiscard]] std::string read(Address address, std::uint64_t bytes) const override {
    return memory_.read(address, bytes);
  }

  RunReport run(const Kernel& kernel, const KernelCode& code, const Call& call,
                const RunOptions& options) override {
    if (call.shape.is_empty()) return report_of({});  // a grid cannot be empty
    if (loaded_code_ != code.code_object) {
      program_ = emulator::Program::from_code_object(code.code_object, code.assembly, kernel.name + ".s");
      loaded_code_ = code.code_object;
    }
    const auto& amd_kernel = dynamic_cast<const AmdKernel&>(kernel);
    const Address workspace = allocate("workspace", workspace_bytes(amd_kernel, call),
                                       poison_byte(accumulator_type(kernel.type)), Access::read_write);
    const emulator::Run run = emulate(*program_, make_launch(amd_kernel, call, workspace, options), memory_);
    finish_on_host(*this, amd_kernel, call, workspace, options.patches);
    return report_of(run);
  }

  [[nodiscard]] std::optional<std::vector<ByteRange>> stored(Address buffer) const override {
    std::vector<ByteRange> ranges;
    for (const auto& [offset, bytes] : memory_.written(buffer)) ranges.push_back({offset, bytes});
    return ranges;
  }

 private:
  emulator::Memory memory_;
  std::optional<emulator::Program> program_;
  std::string loaded_code_;
};

}  // namespace

std::unique_ptr<Device> open_emulator_device() { return std::make_unique<EmulatorDevice>(); }

}  // namespace heddle::runtime
