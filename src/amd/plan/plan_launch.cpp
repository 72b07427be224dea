// Plans the launch of a kernel: its work split, stores, arguments and grid, and the shapes that it serves.
#include <algorithm>
#include <utility>

#include "amd/plan/helpers.h"
#include "amd/plan/release.h"
#include "amd/plan/split.h"
#include "amd/plan/stages.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

std::optional<std::string> out_of_reach(const TensorPlan& tensor, const Shape& shape) {
  const Strides& strides = shape.operands[tensor.side];
  if (strides.leading * bits(tensor.stored) % 8 != 0 ||
      (shape.batch > 1 && strides.batch * bits(tensor.stored) % 8 != 0)) {
    return fmt::format("the strides of {} are not whole bytes", tensor.name());
  }
  const auto rows = static_cast<int>(std::min<std::int64_t>(tensor.rows, shape.rows(tensor.side)));
  const auto depth = static_cast<int>(std::min<std::int64_t>(tensor.depth, shape.k));
  // TDM takes the stride itself; a buffer load takes a 32-bit offset from the slice's corner.
  const int lines =
      tensor.route == Route::tdm && bits(tensor.stored) >= 8 ? 1 : tensor.global.lines(rows, depth);
  if ((lines * strides.leading * bits(tensor.stored) / 8 + tensor.line_bytes()) >> 32 != 0) {
    return fmt::format("{} lines of {} at a leading dimension of {} span more than 4 GiB", lines,
                       tensor.name(), strides.leading);
  }
  return std::nullopt;
}

// Under PrefetchAcrossPersistent the epilogue cannot use the loop's LDS. Where that would cost it its remap,
// or take more batches or rounds of LocalSplitU's exchange, a workgroup with few tiles would lose by it, and
// the prefetch gives way.
void plan_stores(Plan& plan) {
  if (plan.solution.prefetch_across_persistent == 0) return plan_output(plan);
  Plan plain = plan;
  plain.solution.prefetch_across_persistent = 0;
  plan_output(plan);
  plan_output(plain);
  const auto rounds = [](const Plan& each) {
    return ceil_div(static_cast<int>(each.output.batches.size()), std::max(each.output.exchange_round, 1));
  };
  const bool loses_remap = plain.output.remap && !plan.output.remap;
  if (!loses_remap && rounds(plan) <= rounds(plain)) return;
  plan = std::move(plain);
  plan.superseded.emplace_back("PrefetchAcrossPersistent");
}

}  // namespace

void plan_launch(Plan& plan) {
  if (plan.target->entry.preload == Preload::never) plan.solution.preload_kern_args = false;
  check_work_split(plan);
  plan_stores(plan);
  if (sums_own_operand(plan.type, plan.solution)) {
    if (!is_launched_flat(plan) || plan.type.grouped)
      reject_unsupported(
          "BiasSrc A or B: for hipBLASLt, Heddle sums an operand only in a flat launch of one problem");
    plan.lds_bytes = std::max(plan.lds_bytes, row_sum_lds_bytes(plan));
  }
  plan.arguments = kernel_arguments(plan.type, plan.solution);
}

bool is_launched_flat(const Plan& plan) {
  const Solution& solution = plan.solution;
  if (solution.kern_args_version == 0) return false;
  return plan.target->entry.workgroup_ids == WorkgroupIds::scalar_registers ||
         (release_of(solution.launcher).always_flat && solution.cluster_dim == std::array{1, 1});
}

PerSide<std::int64_t> count_clusters(const Plan& plan, const Shape& shape) {
  const auto along = [&](Side side) {
    return ceil_div(shape.rows(side), plan.tile.macro_rows(side) * plan.solution.cluster_dim[side]);
  };
  return {along(kA), along(kB)};
}

std::array<std::int64_t, 3> launch_grid(const Plan& plan, const Shape& shape, int splits) {
  const auto [m, n] = count_clusters(plan, shape);
  const auto [x, y] = plan.solution.cluster_dim;
  const std::array<std::int64_t, 3> grid = {m * x, n * y * std::max(splits, 1), shape.batch};
  return is_launched_flat(plan) ? std::array<std::int64_t, 3>{grid[0] * grid[1] * grid[2], 1, 1} : grid;
}

std::optional<std::string> why_not_applicable(const Plan& plan, const Shape& shape) {
  const Solution& solution = plan.solution;
  const std::array<std::tuple<const char*, std::int64_t, int>, 3> multiples = {{
      {"AssertFree0ElementMultiple", shape.m, solution.operands[kA].assert_free_multiple},
      {"AssertFree1ElementMultiple", shape.n, solution.operands[kB].assert_free_multiple},
      {"AssertSummationElementMultiple", shape.k, solution.assert_summation_multiple},
  }};
  for (const auto& [parameter, size, multiple] : multiples) {
    if (size % multiple != 0) return fmt::format("{} is not a multiple of {} {}", size, parameter, multiple);
  }
  if (std::max({shape.m, shape.n, shape.k, shape.batch}) >> 31 != 0) return "a size does not fit 31 bits";
  for (const Strides& strides :
       {shape.operands[kA], shape.operands[kB], shape.c, shape.d, shape.e, shape.gate}) {
    if (std::max(strides.leading, shape.batch > 1 ? strides.batch : 0) >> 32 != 0)
      return "a stride does not fit 32 bits";
  }
  for (const Side side : kSides) {
    if (auto reason = out_of_reach(plan.tensors[side], shape)) return reason;
  }
  return std::nullopt;
}

}  // namespace heddle::amd
