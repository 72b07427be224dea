#include "select/select.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "plan/kernel_name.h"
#include "select/records.h"
#include "support/error.h"

namespace heddle::select {
namespace {

// A neighbour's sizes differ by at most this many doublings, all four together.
constexpr double kNeighbourhood = 1;
// How much more than at its own size the model may hold against a neighbour's solution.
constexpr double kNeighbourSlack = 1.1;

[[noreturn]] void refuse_target(Arch arch) {
  reject_unsupported("this build has no {}: it was configured with HEDDLE_AMD=OFF", name(arch));
}

Choice model_choice(const Request& request) {
  if (!is_amd(request.arch)) return choose_hopper(request);
  if constexpr (HEDDLE_AMD) return choose_amd(request);
  refuse_target(request.arch);
}

double doublings_between(const Shape& a, const Shape& b) {
  const auto doublings = [](std::int64_t x, std::int64_t y) {
    return std::abs(std::log2(static_cast<double>(std::max<std::int64_t>(x, 1)) /
                              static_cast<double>(std::max<std::int64_t>(y, 1))));
  };
  return doublings(a.m, b.m) + doublings(a.n, b.n) + doublings(a.k, b.k) + doublings(a.batch, b.batch);
}

// Measured before estimated, then the nearest, then one with the same epilogue, then the latest.
const Record* nearest_record(const std::vector<Record>& records, const Request& request) {
  const std::string product = product_name(request.problem.type);
  const std::string type = problem_type_name(request.problem.type);
  const Record* nearest = nullptr;
  std::tuple<bool, double, bool> least;
  for (const Record& record : records) {
    if (record.arch != request.arch || record.product != product) continue;
    const double distance = doublings_between(record.shape, request.problem.shape);
    const std::tuple rank(record.is_estimate, distance, record.type != type);
    if (distance > kNeighbourhood || (nearest != nullptr && rank > least)) continue;
    nearest = &record;
    least = rank;
  }
  return nearest;
}

// The model's cost of a solution over that of the model's own choice.
double handicap(const Request& request, const CostOfShape& cost) {
  const Shape& shape = request.problem.shape;
  return cost(shape) / cost_of(request, model_choice(request).solution)(shape);
}

// Throws a Rejection if the record's solution does not suit the problem.
Choice choice_from(const Record& record, const Request& request) {
  const Solution solution = make_solution(request.arch, record.parameters);
  const CostOfShape cost = cost_of(request, solution);
  if (std::isinf(cost(request.problem.shape))) reject_unsupported("it cannot serve this shape");
  const std::string how =
      record.is_estimate ? "a model estimate" : fmt::format("measured at {:.1f} us", record.microseconds);
  if (doublings_between(record.shape, request.problem.shape) == 0)
    return {solution, fmt::format("tuned for this size ({})", how)};

  Request there = request;
  there.problem.shape = with_least_strides(request.problem.type, record.shape);
  if (const double here = handicap(request, cost); here > kNeighbourSlack * handicap(there, cost)) {
    reject_unsupported("at this size the model expects it to take {:.2f} times as long", here);
  }
  return {solution, fmt::format("tuned for the neighbouring size {} ({})", size_text(record.shape), how)};
}

}  // namespace

Choice choose(const Request& request) {
  const auto records = records_in_use();
  const bool is_free = request.forced.empty() && !request.batch_invariant;
  const Record* record = is_free && !records->empty() ? nearest_record(*records, request) : nullptr;
  if (record == nullptr) return model_choice(request);
  try {
    return choice_from(*record, request);
  } catch (const Rejection& rejection) {
    Choice choice = model_choice(request);
    choice.reason += fmt::format(" (The solution tuned for {} was passed over: {}.)",
                                 size_text(record->shape), rejection.what());
    return choice;
  }
}

std::vector<Candidate> candidates(const Request& request) {
  if (!is_amd(request.arch)) return hopper_candidates(request);
  if constexpr (HEDDLE_AMD) return amd_candidates(request);
  refuse_target(request.arch);
}

CostOfShape cost_of(const Request& request, const Solution& solution) {
  if (!is_amd(request.arch)) return hopper_cost_of(request, solution);
  if constexpr (HEDDLE_AMD) return amd_cost_of(request, solution);
  refuse_target(request.arch);
}

}  // namespace heddle::select
