#include "runtime/select.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "backend/backend.h"
#include "problem/type_name.h"
#include "runtime/records.h"
#include "support/error.h"

namespace heddle {
namespace {

// A neighbour's sizes differ by at most this many doublings, all four together.
constexpr double kNeighbourhood = 1;
// A neighbour's solution is used if its handicap() is at most this many times that at its own size.
constexpr double kNeighbourSlack = 1.1;

Choice model_choice(const Request& request) { return backend_for(request.arch).choose(request); }

double doublings_between(const Shape& a, const Shape& b) {
  const auto doublings = [](std::int64_t x, std::int64_t y) {
    return std::abs(std::log2(static_cast<double>(std::max<std::int64_t>(x, 1)) /
                              static_cast<double>(std::max<std::int64_t>(y, 1))));
  };
  return doublings(a.m, b.m) + doublings(a.n, b.n) + doublings(a.k, b.k) + doublings(a.batch, b.batch);
}

bool is_for_another_card(const TuningRecord& record, const Request& request) {
  return record.compute_units != 0 && record.compute_units != compute_units_of(request);
}

// A record for the request's card before any other, then measured before estimated, then the nearest, then
// one that names its card, then one with the same epilogue, then the latest.
const TuningRecord* nearest_record(const std::vector<TuningRecord>& records, const Request& request) {
  const std::string product = product_name(request.problem.type);
  const std::string type = problem_type_name(request.problem.type);
  const TuningRecord* nearest = nullptr;
  std::tuple<bool, bool, double, bool, bool> least;
  for (const TuningRecord& record : records) {
    if (record.arch != request.arch || record.product != product) continue;
    const double distance = doublings_between(record.shape, request.problem.shape);
    if (distance > kNeighbourhood) continue;
    const std::tuple rank(is_for_another_card(record, request), record.is_estimate, distance,
                          record.compute_units == 0, record.type != type);
    if (nearest != nullptr && rank > least) continue;
    nearest = &record;
    least = rank;
  }
  return nearest;
}

// The model's cost of a solution over that of the model's own choice.
double handicap(const Request& request, const CostOfShape& cost) {
  const Shape& shape = request.problem.shape;
  return cost(shape) / backend_for(request.arch).cost_of(request, model_choice(request).solution)(shape);
}

// Throws a Rejection if the record's solution does not suit the problem.
Choice choice_from(const TuningRecord& record, const Request& request) {
  if (is_for_another_card(record, request)) {
    reject_unsupported("it is for a card of {} compute units, and this one has {}", record.compute_units,
                       compute_units_of(request));
  }
  if (const auto table = table_of(record.parameters); !table.empty() && !std::filesystem::exists(table))
    reject_unsupported("its schedule table {} is missing", table.string());
  const Settings& solution = record.parameters;
  const CostOfShape cost = backend_for(request.arch).cost_of(request, solution);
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

Choice select_solution(const Request& request) {
  const auto records = records_in_use();
  const bool is_free = request.forced.empty() && !request.batch_invariant && request.may_split_k;
  const TuningRecord* record = is_free && !records->empty() ? nearest_record(*records, request) : nullptr;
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

}  // namespace heddle
