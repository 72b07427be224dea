// Scores the candidates that can serve a request, and takes the cheapest.
#include "nvidia/select/choose.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "nvidia/plan/routes.h"
#include "nvidia/select/cost.h"
#include "nvidia/select/launch_settings.h"
#include "nvidia/select/search_space.h"
#include "parameters/fields.h"
#include "support/error.h"

namespace heddle::nvidia {
namespace {

struct Scored {
  Solution solution;
  Cost cost;
  std::int64_t blocks = 0;
  double rank = 0;  // the total times ranking_penalty()
};

GpuProperties device_of(const Request& request) {
  if (request.gpu != nullptr) return *request.gpu;
  return nominal_gpu(compute_units_of(request));
}

// An empty problem runs no GEMM kernel. It is given the solution of the smallest problem that is not empty.
Problem not_empty(Problem problem) {
  for (std::int64_t* size : {&problem.shape.m, &problem.shape.n, &problem.shape.k, &problem.shape.batch}) {
    *size = std::max<std::int64_t>(*size, 1);
  }
  problem.shape = with_shared_matrices(problem.type, problem.shape);
  return problem;
}

// The SumParts of the batch-invariant mode. More parts let a D with few rows fill the GPU when n is small,
// and cost time at a middling n. It decides the order of sums, so it must not depend on n, the batch or the
// card.
int invariant_parts(const Problem& problem) {
  const std::int64_t row_bytes = problem.shape.k * bits(problem.type.operands[kA].multiplied) / 8;
  if (row_bytes < 4096 || problem.shape.m > 2048 || problem.type.grouping != Grouping::none) return 1;
  if (problem.shape.m > 896) return 2;
  return problem.shape.m > 384 ? 3 : 4;
}

// Prices solutions for one request.
class Scorer {
 public:
  explicit Scorer(const Request& request) : request_(request) { check_problem_type(problem_.type); }

  // Takes the solution as it is. Throws a Rejection if it cannot serve.
  [[nodiscard]] Scored as_given(const Solution& solution) const {
    const Plan plan = plan_of(solution);
    return score(
        {plan, make_launch(plan, solution, problem_.shape, device_), problem_.shape, device_, solution});
  }

  // The cheapest first. Throws a Rejection if there is none.
  [[nodiscard]] std::vector<Scored> ranked() const {
    std::vector<Scored> all;
    for (const Solution& solution : search_space(problem_, device_, request_.fast_accumulation)) {
      try {
        all.push_back(completed(solution));
      } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): not every candidate can be planned
      }
    }
    // If the forced parameters suit no candidate, try them with the defaults, whose Rejection says why not.
    if (all.empty()) all.push_back(completed({}));
    std::ranges::stable_sort(all, {}, &Scored::rank);
    return all;
  }

 private:
  [[nodiscard]] Plan plan_of(const Solution& solution) const {
    Plan plan = make_plan(problem_.type, with_routes(solution, problem_, {}));
    if (request_.batch_invariant && plan.splits_k() && !plan.has_fixed_parts) {
      reject_invalid(
          "StreamK, GlobalSplitU and ClusterSplitU change the order of sums, which the batch-invariant mode "
          "fixes");
    }
    if (!request_.may_split_k && plan.splits_k()) reject_invalid("the caller does not allow K to be split");
    return plan;
  }

  static Scored score(const Run& run) {
    const Cost cost = estimate(run);
    return {run.solution, cost, run.launch.blocks, cost.total * ranking_penalty(run.plan, run.launch)};
  }

  // Gives the solution the forced parameters, and the launch settings that are not forced.
  [[nodiscard]] Scored completed(Solution solution) const {
    const auto is_free = [&](std::string_view name) { return request_.forced.find(name) == nullptr; };
    if (request_.batch_invariant && request_.may_split_k) solution.sum_parts = invariant_parts(problem_);
    if (!request_.forced.empty()) solution = make_solution(request_.forced, solution);
    const Plan plan = plan_of(solution);
    Launch launch = make_launch(plan, solution, problem_.shape, device_);
    const Run run{plan, launch, problem_.shape, device_, solution};
    if (is_free("WorkGroupMapping")) launch.mapping = solution.work_group_mapping = best_mapping(run);
    if (is_free("NonTemporalA")) solution.non_temporal[kA] = best_non_temporal(run, kA);
    if (is_free("NonTemporalB")) solution.non_temporal[kB] = best_non_temporal(run, kB);
    if (is_free("NonTemporalD")) solution.non_temporal_d = best_non_temporal_d(run);
    Scored scored = score(run);
    if (is_free("LookAhead")) {
      solution.look_ahead = best_look_ahead(run, scored.cost);
      if (solution.look_ahead != 0) scored = score(run);
    }
    constexpr int kMostBlocks = 65536;  // that the parameter takes
    // With a cluster for each work item, the GPU hands them out, and the workspace needs no counter.
    if (launch.tickets.winning > 0 && is_free("PersistentBlocks") &&
        std::cmp_greater(launch.workspace.bytes, request_.workspace_limit))
      scored.solution.persistent_blocks = kMostBlocks;
    return scored;
  }

  const Request& request_;
  GpuProperties device_ = device_of(request_);
  Problem problem_ = not_empty(request_.problem);
};

}  // namespace

Choice choose(const Request& request) {
  const auto [solution, cost, blocks, rank] = Scorer(request).ranked().front();
  return {honoured_settings(solution, Defaults::left_out),
          fmt::format("the cheapest found, at an estimated {:.1f} us on {} blocks: the busiest SM takes "
                      "{:.1f}, L2 {:.1f} and memory {:.1f}, side by side; starting and finishing add {:.1f}",
                      cost.total, blocks, cost.sm, cost.l2, cost.memory, cost.serial)};
}

std::vector<Candidate> candidates(const Request& request) {
  std::vector<Candidate> candidates;
  for (const Scored& one : Scorer(request).ranked()) {
    // Forcing a parameter makes the solutions that differed only in it equal, and so equally cheap.
    const auto ties = std::ranges::equal_range(candidates, one.rank, {}, &Candidate::cost);
    const Settings solution = honoured_settings(one.solution, Defaults::left_out);
    if (std::ranges::count(ties, solution, &Candidate::solution) == 0)
      candidates.push_back({solution, one.rank});
  }
  return candidates;
}

CostOfShape cost_of(const Request& request, const Solution& solution) {
  make_plan(request.problem.type, solution);
  return [request, solution, device = device_of(request)](const Shape& shape) {
    Request there = request;
    there.problem.shape = shape;
    there.gpu = &device;
    try {
      return Scorer(there).as_given(solution).rank;
    } catch (const Rejection&) {
      return HUGE_VAL;
    }
  };
}

// The timings show one kind of problem on which cuBLASLt usually wins: a batch that streams a large operand
// with misaligned lines past a narrow one, as attention does with the scores of a ragged sequence.
bool expects_to_lose(const Request& request) {
  const auto& [type, shape] = request.problem;
  const Side large = shape.m > shape.n ? kA : kB;
  const std::int64_t narrow = shape.rows(other(large));
  const int element_bytes = bytes(type.operands[large].multiplied);
  return type.grouping == Grouping::none && shape.batch > 1 && narrow > 16 && narrow <= 128 &&
         shape.k > 256 && shape.operands[large].leading * element_bytes % kLineBytes != 0 &&
         1.0 * shape.rows(large) * shape.k * shape.batch * element_bytes > device_of(request).l2_bytes / 4.0;
}

std::vector<Problem> one_problem_per_kernel(Request request, std::int64_t Shape::* size) {
  constexpr std::int64_t kLargest = 16384;  // larger products get the same kernels
  const Problem given = request.problem;
  std::vector<Problem> problems;
  std::vector<Plan> plans;
  // Sixteen sizes in each doubling, which end where tiles do.
  for (std::uint64_t value = 1; value <= kLargest;
       value = round_up(value + 1, std::max<std::uint64_t>(std::bit_floor(value) / 16, kWgmmaColumnStep))) {
    request.problem = given;
    request.problem.shape.*size = static_cast<std::int64_t>(value);
    request.problem.shape = with_least_strides(given.type, request.problem.shape);
    const Solution solution = Scorer(request).ranked().front().solution;
    const Plan plan = make_plan(given.type, with_routes(solution, request.problem, {}));
    if (std::ranges::find(plans, plan) != plans.end()) continue;
    plans.push_back(plan);
    problems.push_back(request.problem);
  }
  return problems;
}

}  // namespace heddle::nvidia
