// Scores the candidates that can serve a request, and takes the cheapest.
#include "nvidia/select/choose.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "nvidia/plan/routes.h"
#include "nvidia/select/cost.h"
#include "nvidia/select/shortlist.h"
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
  return problem;
}

Scored score(Solution solution, const Request& request, const Problem& problem, const Workload& work) {
  if (request.fast_accumulation && work.element_bytes == 1) solution.promote_sums = false;
  if (!request.forced.empty()) solution = make_solution(request.forced, solution);
  const Plan plan = make_plan(problem.type, with_routes(solution, problem, {}));
  if (request.batch_invariant && plan.splits_k()) {
    reject_invalid(
        "StreamK, GlobalSplitU and ClusterSplitU change the order of sums, which the batch-invariant mode "
        "fixes");
  }
  if (!request.may_split_k && plan.splits_k()) reject_invalid("the caller does not allow K to be split");
  Launch launch = make_launch(plan, solution, problem.shape, work.device);
  if (request.forced.find("WorkGroupMapping") == nullptr) {
    solution.work_group_mapping = best_mapping(plan, launch, work);
    launch.mapping = solution.work_group_mapping;
  }
  const Cost cost = estimate(plan, launch, work);
  if (request.forced.find("LookAhead") == nullptr)
    solution.look_ahead = best_look_ahead(plan, launch, cost, work);
  return {solution, cost, launch.blocks, cost.total * ranking_penalty(plan)};
}

class Ranking {
 public:
  explicit Ranking(const Request& request) : request_(request) { check_problem_type(problem_.type); }

  // The cheapest first. Throws a Rejection if there is none.
  [[nodiscard]] std::vector<Scored> all() const {
    std::vector<Scored> all;
    for (const TileConfig& config : tile_configs(problem_.type)) {
      const std::optional<Tiling> tiling = tiling_of(config, problem_.shape);
      if (!tiling) continue;
      modes_for(*tiling, device_).for_each([&](SplitMode split) {
        if (std::optional<Scored> one = try_to_score(*tiling, split)) all.push_back(*one);
      });
    }
    // If the forced parameters suit no candidate, try them with the defaults, whose Rejection says why not.
    if (all.empty()) all.push_back(score({}, request_, problem_, work_));
    std::ranges::stable_sort(all, {}, &Scored::rank);
    return all;
  }

  // The shortlist ignores forced parameters and the limits of 32-bit indices, so those need the full ranking.
  [[nodiscard]] Scored cheapest() const {
    if (!request_.forced.empty()) return all().front();
    std::optional<Scored> best;
    for (const auto& [tiling, split, estimated_us] :
         shortlist(work_, request_.may_split_k && !request_.batch_invariant)) {
      if (best && estimated_us > best->rank) break;
      std::optional<Scored> one = try_to_score(tiling, split);
      if (one && (!best || one->rank < best->rank)) best = one;
    }
    return best ? *best : all().front();
  }

 private:
  [[nodiscard]] std::optional<Scored> try_to_score(const Tiling& tiling, SplitMode split) const {
    try {
      return score(solution_of(tiling, split, problem_.shape, device_), request_, problem_, work_);
    } catch (const Rejection&) {
      return std::nullopt;
    }
  }

  const Request& request_;
  GpuProperties device_ = device_of(request_);
  Problem problem_ = not_empty(request_.problem);
  Workload work_{problem_, device_};
};

}  // namespace

Choice choose(const Request& request) {
  const auto [solution, cost, blocks, rank] = Ranking(request).cheapest();
  return {
      honoured_settings(solution, Defaults::left_out),
      fmt::format("the cheapest found, at an estimated {:.1f} us on {} blocks: the busiest SM takes "
                  "{:.1f}, L2 {:.1f} and memory {:.1f}, side by side; starting and finishing add {:.1f}",
                  cost.total, blocks, cost.sm, std::max(cost.l2, cost.crossing), cost.memory, cost.serial)};
}

std::vector<Candidate> candidates(const Request& request) {
  std::vector<Candidate> candidates;
  for (const Scored& one : Ranking(request).all()) {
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
  Request exact = {.batch_invariant = request.batch_invariant};
  exact.forced.put("WorkGroupMapping", solution.work_group_mapping);
  return [exact, solution, type = request.problem.type, device = device_of(request)](const Shape& shape) {
    try {
      const Problem problem = not_empty({type, shape});
      return score(solution, exact, problem, Workload(problem, device)).rank;
    } catch (const Rejection&) {
      return HUGE_VAL;
    }
  };
}

std::vector<Problem> one_problem_per_kernel(Request request, std::int64_t Shape::* size) {
  constexpr std::int64_t kLargest = 16384;  // larger products get the same kernels
  const Problem given = request.problem;
  std::vector<Problem> problems;
  std::vector<Plan> plans;
  // Eight sizes in each doubling, which end where tiles do.
  for (std::uint64_t value = 1; value <= kLargest;
       value = round_up(value + 1, std::max<std::uint64_t>(std::bit_floor(value) / 8, kWgmmaColumnStep))) {
    request.problem = given;
    request.problem.shape.*size = static_cast<std::int64_t>(value);
    request.problem.shape = with_least_strides(given.type, request.problem.shape);
    const Solution solution = Ranking(request).cheapest().solution;
    const Plan plan = make_plan(given.type, with_routes(solution, request.problem, {}));
    if (std::ranges::find(plans, plan) != plans.end()) continue;
    plans.push_back(plan);
    problems.push_back(request.problem);
  }
  return problems;
}

}  // namespace heddle::nvidia
