#include "amd/search/custom_schedule.h"

#include <mutex>
#include <optional>

#include "amd/codegen/custom/match.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

// The table of the solution's file, and the loop that it orders.
custom::Match matched(const Kernel& kernel, const custom::Table& table) {
  if (kernel.solution.use_custom_schedule == 0)
    reject_invalid("MainLoopScheduleFile names a table, but UseCustomMainLoopSchedule is 0");
  custom::Match match = custom::match_table(kernel.plan(), kernel.name, table, 1);
  const std::vector<custom::Error>& errors = match.errors;
  if (errors.empty()) return match;
  reject_invalid(
      "MainLoopScheduleFile {}: {}{}", kernel.solution.schedule_file,
      to_text(match.table, errors.front(), "; "),
      errors.size() == 1
          ? ""
          : fmt::format(" (`heddle check CONFIG --schedule FILE` lists all {} errors)", errors.size()));
}

custom::Table table_in_file(const Kernel& kernel) {
  return custom::read_table(JsonField::read(kernel.solution.schedule_file));
}

// Where the solution leaves SliceBySlice open, a table may be for the loop that takes each block whole.
std::optional<Plan> whole_block_plan(Arch arch, const ProblemType& type, Solution solution) {
  solution.slice_by_slice = 0;
  const custom::Table table = custom::read_table(JsonField::read(solution.schedule_file));
  try {
    Plan plan = make_plan(arch, type, solution);
    if (custom::match_table(plan, "trial", table, 0).errors.empty()) return plan;
  } catch (const Rejection&) {
    return std::nullopt;
  }
  return std::nullopt;
}

class ReorderedKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  [[nodiscard]] Compiled compile(const Options& options) const override {
    if (!solution.schedule_file.empty()) {
      const custom::Match match = matched(*this, table_in_file(*this));
      return match.baseline.reordered(match.table, options);
    }
    const custom::Baseline baseline(plan(), name);
    return baseline.reordered(searched(baseline), options);
  }

  [[nodiscard]] const custom::Table& searched(const custom::Baseline& baseline) const {
    const std::scoped_lock lock(mutex_);
    if (!searched_) searched_ = searched_table(*this, baseline);
    return *searched_;
  }

 private:
  // A check may compile a kernel for each of its launches.
  mutable std::mutex mutex_;
  mutable std::optional<custom::Table> searched_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(Arch arch, const ProblemType& type, const Solution& solution) {
  Plan plan = make_plan(arch, type, solution);
  if (!solution.schedule_file.empty() && solution.slice_by_slice == kAuto && plan.tensors[kA].slices > 1)
    plan = whole_block_plan(arch, type, solution).value_or(plan);
  if (plan.solution.schedule_file.empty() && plan.solution.use_custom_schedule != 1)
    return std::make_unique<Kernel>(type, std::move(plan));
  return std::make_unique<ReorderedKernel>(type, std::move(plan));
}

custom::Table main_loop_table(const Kernel& kernel) {
  if (!kernel.solution.schedule_file.empty()) return table_in_file(kernel);
  const custom::Baseline baseline(kernel.plan(), kernel.name);
  const auto* reordered = dynamic_cast<const ReorderedKernel*>(&kernel);
  return reordered != nullptr ? reordered->searched(baseline) : table_of(baseline.loop, {baseline.order});
}

}  // namespace heddle::amd
