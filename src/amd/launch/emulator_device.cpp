#include "amd/launch/emulator_device.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "amd/launch/sampling.h"
#include "emulator/debug/first_difference.h"
#include "emulator/emulator.h"
#include "emulator/report.h"
#include "emulator/saved_launch.h"
#include "problem/number.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

constexpr std::int64_t kMaxWorkgroups = std::int64_t{1} << 24;

emulator::Dim3 narrowed(const Grid& grid) {
  return {static_cast<std::uint32_t>(grid[0]), static_cast<std::uint32_t>(grid[1]),
          static_cast<std::uint32_t>(grid[2])};
}

emulator::Launch make_launch(std::string kernel, const Dispatch& dispatch, const RunOptions& options) {
  const Grid& grid = dispatch.grid;
  if (static_cast<double>(grid[0]) * static_cast<double>(grid[1]) * static_cast<double>(grid[2]) >
      kMaxWorkgroups) {
    throw InputError("the launch has more workgroups than the emulator's limit of {}", kMaxWorkgroups);
  }
  emulator::Launch launch;
  launch.kernel = std::move(kernel);
  launch.grid = narrowed(grid);
  launch.block = narrowed({dispatch.threads, 1, 1});
  launch.cluster = narrowed({dispatch.cluster[kA], dispatch.cluster[kB], 1});
  launch.arguments = dispatch.arguments;
  launch.threads = options.threads;
  launch.model_cycles = options.model_cycles;
  launch.order_seed = options.order_seed;
  return launch;
}

RunReport report_of(const emulator::Run& run) {
  RunReport report{.is_emulated = true};
  for (const emulator::Finding& finding : run.findings) report.findings.push_back(emulator::to_text(finding));
  for (const emulator::Finding& warning : run.warnings) report.warnings.push_back(emulator::to_text(warning));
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
  explicit EmulatorDevice(EmulatorOptions options) : options_(std::move(options)) {}

  Address allocate(const std::string& name, std::uint64_t bytes, std::uint8_t fill, Access access) override {
    return memory_.allocate(name, bytes,
                            {.fill = std::string(1, static_cast<char>(fill)),
                             .read_only = access == Access::read_only,
                             .straddles_4gib = true});
  }
  void free_all() override { memory_ = emulator::Memory(); }
  void write(Address address, std::string_view bytes) override { memory_.write(address, bytes); }
  [[nodiscard]] std::string read(Address address, std::uint64_t bytes) const override {
    return memory_.read(address, bytes);
  }

  RunReport run(const heddle::Kernel& any_kernel, const KernelCode& code, const Call& call,
                const RunOptions& options) override {
    const Kernel& kernel = Kernel::of(any_kernel);
    const bool is_sample = !options.patches.empty();
    const Call launched = is_sample ? with_affordable_workers(kernel.plan(), call, options.patches) : call;
    Launches launches(kernel, launched, kernel.plan().target->compute_units);
    if (is_sample) launches.launch_every_item();
    const Scratch scratch = allocate_scratch(launches);
    stores_.clear();
    stores_elsewhere_ = false;
    emulator::Run whole;
    for (const Dispatch& dispatch : launches.dispatches(scratch)) {
      emulator::Launch launch =
          make_launch(dispatch.helper ? kernel.name_of(*dispatch.helper) : kernel.name, dispatch, options);
      launch.timing = options_.timing;
      launch.timing.compute_units = options.compute_units;
      if (is_sample && !narrow_down(launch, sample_of(launches, dispatch, options.patches), scratch))
        continue;
      const emulator::Program* program =
          options_.hook ? options_.hook(*this, call, dispatch, scratch, launch) : nullptr;
      if (program == nullptr)
        program = dispatch.helper ? &helper_program(kernel, *dispatch.helper) : &gemm_program(kernel, code);
      const std::optional<emulator::Finding> difference =
          dispatch.helper ? std::nullopt : examine(*program, launch, options);
      emulator::Run run = emulate(*program, launch, memory_);
      if (difference) run.findings.insert(run.findings.begin(), *difference);
      for (const Launches::Member& member : launches.members()) {
        if (member.call->shape.is_empty()) continue;
        if (auto ranges = memory_.written(member.call->d); !ranges.empty())
          stores_[member.call->d] = std::move(ranges);
      }
      // The figures are the GEMM kernel's, but for the cycles, which are those of the whole call.
      if (!dispatch.helper) std::swap(whole, run);
      whole.findings.insert(whole.findings.end(), run.findings.begin(), run.findings.end());
      whole.warnings.insert(whole.warnings.end(), run.warnings.begin(), run.warnings.end());
      whole.cycles += run.cycles;
    }
    if (const std::size_t byte = read(scratch.flags, launches.bytes().flags).find_first_not_of('\0');
        !is_sample && byte != std::string::npos) {
      whole.findings.push_back(
          {.message = "the launch leaves a flag raised, so the next on these flags would go wrong",
           .address = scratch.flags + byte});
    }
    RunReport report = report_of(whole);
    if (options_.after_run) options_.after_run(std::move(whole));
    return report;
  }

  [[nodiscard]] std::optional<std::vector<ByteRange>> stored(Address buffer) const override {
    if (stores_elsewhere_) return std::nullopt;
    std::vector<ByteRange> ranges;
    if (const auto found = stores_.find(buffer); found != stores_.end()) {
      for (const auto& [offset, bytes] : found->second) ranges.push_back({offset, bytes});
    }
    return ranges;
  }

 private:
  std::optional<emulator::Finding> examine(const emulator::Program& program, const emulator::Launch& launch,
                                           const RunOptions& options) const {
    if (options.save) {
      SavedLaunch saved;
      saved.launch = std::make_shared<Json>(saved_launch(launch, memory_, saved.files));
      options.save(std::move(saved));
    }
    if (options.original == nullptr) return std::nullopt;
    const auto original = emulator::Program::from_code_object(options.original->code_object,
                                                              options.original->assembly, "the original");
    return first_difference(program, original, launch, memory_);
  }

  Scratch allocate_scratch(const Launches& launches) {
    const Scratch& bytes = launches.bytes();
    const std::uint8_t fill =
        launches.needs_zeroed_workspace() ? 0 : poison_byte(accumulator_type(launches.plan().type));
    const Scratch scratch{allocate("flags", bytes.flags, 0, Access::read_write),
                          allocate("workspace", bytes.workspace, fill, Access::read_write),
                          allocate("problems", bytes.problems, 0, Access::read_only)};
    write(scratch.problems, launches.problems(scratch));
    return scratch;
  }

  // Restricts the launch to the sample, and returns whether anything is left to run.
  bool narrow_down(emulator::Launch& launch, const Sample& sample, const Scratch& scratch) {
    for (const Grid& workgroup : sample.workgroups) launch.workgroups.push_back(narrowed(workgroup));
    for (const auto& [workgroup, count] : sample.stands_for) launch.stands_for[narrowed(workgroup)] = count;
    for (const std::int64_t flag : sample.raised_flags)
      write(scratch.flags + kAmaxFlagBytes + 4 * flag, "\1");
    stores_elsewhere_ = stores_elsewhere_ || sample.stores_elsewhere;
    return !sample.workgroups.empty();
  }

  const emulator::Program& gemm_program(const Kernel& kernel, const KernelCode& code) {
    if (!program_ || loaded_code_ != code.code_object) {
      program_ = emulator::Program::from_code_object(code.code_object, code.assembly, kernel.name + ".s");
      loaded_code_ = code.code_object;
    }
    return *program_;
  }

  const emulator::Program& helper_program(const Kernel& kernel, const Helper& helper) {
    const std::string name = kernel.name_of(helper);
    if (!helpers_.contains(name)) {
      const KernelCode code = kernel.generate_helper(helper);
      helpers_.emplace(name,
                       emulator::Program::from_code_object(code.code_object, code.assembly, name + ".s"));
    }
    return helpers_.at(name);
  }

  EmulatorOptions options_;
  std::map<std::string, emulator::Program> helpers_;
  // For each D, what the latest dispatch that stored to it wrote.
  std::map<Address, std::vector<emulator::ByteRange>> stores_;
  bool stores_elsewhere_ = false;
  emulator::Memory memory_;
  std::optional<emulator::Program> program_;
  std::string loaded_code_;
};

}  // namespace

std::unique_ptr<Device> open_emulator_device(EmulatorOptions options) {
  return std::make_unique<EmulatorDevice>(std::move(options));
}

}  // namespace heddle::amd
