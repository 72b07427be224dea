// Costs every solution on the menu that can serve a request, and takes the cheapest.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "plan/hopper/problem_type.h"
#include "plan/hopper/routes.h"
#include "select/hopper/cost.h"
#include "select/hopper/menu.h"
#include "select/select.h"
#include "support/error.h"

namespace heddle::select {
namespace {

using namespace hopper;

struct Costed {
  Solution solution;
  Cost cost;
  std::int64_t blocks = 0;
  double rank = 0;  // the total with its handicap
};

DeviceProperties device_of(const Request& request) {
  if (request.gpu != nullptr) return *request.gpu;
  return request.compute_units > 0 ? nominal_device(request.compute_units) : nominal_device();
}

// An empty problem runs no product, and is given what the smallest one would get.
Problem not_empty(Problem problem) {
  for (std::int64_t* size : {&problem.shape.m, &problem.shape.n, &problem.shape.k, &problem.shape.batch}) {
    *size = std::max<std::int64_t>(*size, 1);
  }
  return problem;
}

Costed costed(const Solution& offered, const Request& request, const Problem& problem,
              const DeviceProperties& device) {
  Solution solution = make_solution(Arch::sm_90a, request.forced, offered);
  const Plan plan = make_plan(problem.type, with_routes(solution, problem, {}));
  if (request.batch_invariant && plan.splits_k()) {
    reject_invalid(
        "StreamK, GlobalSplitU and ClusterSplitU change the order of sums, which the batch-invariant mode "
        "fixes");
  }
  Launch launch = make_launch(plan, solution, problem.shape, device);
  if (request.forced.find("WorkGroupMapping") == nullptr) {
    solution.work_group_mapping = best_mapping(plan, launch, problem.shape, device);
    launch.mapping = solution.work_group_mapping;
  }
  const Cost cost = estimate(plan, launch, problem.shape, device);
  return {solution, cost, launch.blocks, cost.total * handicap(plan)};
}

std::vector<Costed> ranked(const Request& request) {
  check_problem_type(request.problem.type);
  const DeviceProperties device = device_of(request);
  const Problem problem = not_empty(request.problem);
  std::vector<Costed> all;
  for (const Solution& offered : menu(problem, device)) {
    try {
      all.push_back(costed(offered, request, problem, device));
    } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): another solution may serve
    }
  }
  // What was forced may suit nothing on the menu. Then it runs on the defaults, or they tell why not.
  if (all.empty()) all.push_back(costed({}, request, problem, device));
  std::ranges::stable_sort(all, {}, &Costed::rank);
  return all;
}

}  // namespace

Choice choose_hopper(const Request& request) {
  const std::vector<Costed> all = ranked(request);
  const auto& [solution, cost, blocks, rank] = all.front();
  return {solution,
          fmt::format(
              "the cheapest of {} candidates, at an estimated {:.1f} us on {} blocks: the busiest SM takes "
              "{:.1f}, L2 {:.1f} and memory {:.1f}, side by side; starting and finishing add {:.1f}",
              all.size(), cost.total, blocks, cost.sm, cost.l2, cost.memory, cost.serial)};
}

std::vector<Candidate> hopper_candidates(const Request& request) {
  std::vector<Candidate> candidates;
  for (const Costed& one : ranked(request)) {
    // Forcing a parameter makes the solutions that differed only in it equal, and so equally cheap.
    const auto ties = std::ranges::equal_range(candidates, one.rank, {}, &Candidate::cost);
    if (std::ranges::count(ties, one.solution, &Candidate::solution) == 0)
      candidates.push_back({one.solution, one.rank});
  }
  return candidates;
}

CostOfShape hopper_cost_of(const Request& request, const Solution& solution) {
  make_plan(request.problem.type, solution);
  Request exact = {.batch_invariant = request.batch_invariant};
  exact.forced.put("WorkGroupMapping", solution.work_group_mapping);
  return [exact, solution, type = request.problem.type, device = device_of(request)](const Shape& shape) {
    try {
      return costed(solution, exact, not_empty({type, shape}), device).rank;
    } catch (const Rejection&) {
      return HUGE_VAL;
    }
  };
}

}  // namespace heddle::select
