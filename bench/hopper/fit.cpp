// Fits the cost model's constants to the timings of sweep.cpp, and says how well the model then chooses.
//
// usage: fit [--only PREFIX] ROUNDS RATES.h TIMINGS.csv...
//
// It starts from the constants that it was built with, and writes the fitted ones into RATES.h: all, or those
// whose names have the prefix. With 0 rounds it only reports.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <regex>
#include <valarray>
#include <vector>

#include "jobs.h"
#include "nvidia/plan/routes.h"
#include "nvidia/select/cost.h"
#include "nvidia/select/search_space.h"
#include "support/error.h"
#include "support/files.h"
#include "timings.h"

namespace {

using namespace heddle;
using Vector = std::valarray<double>;
constexpr std::size_t kRateCount = sizeof(nvidia::Rates) / sizeof(double);
using Values = std::array<double, kRateCount>;

struct Planned {
  nvidia::Solution solution;
  nvidia::Plan plan;
  nvidia::Launch launch;
};

struct Sample : bench::TimedProblem {
  Problem problem = bench::parse_problem(text);
  std::vector<Planned> planned;  // one for each timing

  [[nodiscard]] Vector estimates(const Values& values) const {
    const auto rates = std::bit_cast<nvidia::Rates>(values);
    Vector all(planned.size());
    for (std::size_t i = 0; i < planned.size(); ++i) {
      const auto& [solution, plan, launch] = planned[i];
      all[i] = nvidia::estimate({plan, launch, problem.shape, device, solution}, rates).total;
    }
    return all;
  }
  // Decoding with a large weight is most of a server's time, and its timings are the most exact.
  [[nodiscard]] double importance() const {
    const Shape& shape = problem.shape;
    return shape.n <= 64 && shape.m * shape.k >= 4096 * 4096 ? 6 : 1;
  }
  [[nodiscard]] Vector times() const {
    Vector all(timings.size());
    std::ranges::transform(timings, std::begin(all), &bench::Timing::us);
    return all;
  }
};

Sample plan_sample(const bench::TimedProblem& timed) {
  Sample sample{timed};
  for (const bench::Timing& timing : timed.timings) {
    const nvidia::Solution solution =
        nvidia::with_routes(bench::parse_solution(timing.solution), sample.problem, {});
    const nvidia::Plan plan = nvidia::make_plan(sample.problem.type, solution);
    sample.planned.push_back(
        {solution, plan, nvidia::make_launch(plan, solution, sample.problem.shape, timed.device)});
  }
  return sample;
}

// Only the order of one problem's solutions decides a pick, so most of what their errors share is taken out.
Vector centred(const Vector& errors, const Vector& weights) {
  return errors - 0.7 * (errors * weights).sum() / weights.sum();
}

// The solutions that are fast, or are estimated to be, count most. The weights add up to 1, less those of
// outliers.
Vector weights_of(const Vector& estimates, const Vector& times) {
  Vector weights = std::exp(-8.0 * std::log(times / times.min())) +
                   2.0 * std::exp(-12.0 * std::log(estimates / estimates.min()));
  weights /= weights.sum();
  const Vector errors = centred(std::log(estimates / times), weights) / 0.1;
  return weights / std::sqrt(1.0 + errors * errors);
}

// One damped Gauss-Newton step, on the logarithms of the constants and of the times.
Values improve(const std::vector<Sample>& samples, Values values, const std::vector<bool>& is_free) {
  constexpr double kNudge = 0.01;
  constexpr double kDamping = 2e-5;  // also keeps a constant that the timings say little about where it is
  constexpr double kLongestStep = 0.4;
  std::vector<Vector> normal(kRateCount, Vector(kRateCount));
  Vector gradient(kRateCount);
  double squares = 0;
  for (const Sample& sample : samples) {
    const Vector estimates = sample.estimates(values);
    const Vector weights =
        weights_of(estimates, sample.times()) * (sample.importance() / static_cast<double>(samples.size()));
    const Vector errors = centred(std::log(estimates / sample.times()), weights);
    squares += (weights * errors * errors).sum();
    std::vector<Vector> slopes;
    for (std::size_t i = 0; i < kRateCount; ++i) {
      Values nudged = values;
      nudged[i] *= 1 + kNudge;
      slopes.emplace_back(
          centred(((is_free[i] ? sample.estimates(nudged) : estimates) / estimates - 1.0) / kNudge, weights));
      const Vector weighted = weights * slopes[i];
      gradient[i] += (weighted * errors).sum();
      for (std::size_t j = 0; j <= i; ++j) normal[j][i] = normal[i][j] += (weighted * slopes[j]).sum();
    }
  }
  fmt::print(stderr, "error {:.4f}\n", std::sqrt(squares));
  Vector step(kRateCount);
  for (int sweep = 0; sweep < 1000; ++sweep) {  // Gauss-Seidel
    for (std::size_t i = 0; i < kRateCount; ++i) {
      step[i] -= (gradient[i] + (normal[i] * step).sum() + kDamping * step[i]) / (normal[i][i] + kDamping);
      step[i] = std::clamp(step[i], -kLongestStep, kLongestStep);
    }
  }
  for (std::size_t i = 0; i < kRateCount; ++i) values[i] *= std::exp(step[i]);
  return values;
}

// For each constant, whether its name has the prefix.
std::vector<bool> rates_named(const char* path, const std::string& prefix) {
  const std::regex declaration("double (\\w+) = ");
  const std::string text = read_file(path);
  std::vector<bool> named;
  for (std::sregex_iterator found(text.begin(), text.end(), declaration), end; found != end; ++found)
    named.push_back(found->str(1).starts_with(prefix));
  if (named.size() != kRateCount) throw InputError("{} does not have the model's constants", path);
  return named;
}

void write_rates(const char* path, const Values& values) {
  const std::regex initialiser(" = [0-9.e+-]+;");
  std::string rest = read_file(path);
  std::string text;
  for (const double value : values) {
    std::smatch found;
    std::regex_search(rest, found, initialiser);
    text += fmt::format("{} = {:g};", found.prefix().str(), std::stod(fmt::format("{:.3g}", value)));
    rest = found.suffix().str();
  }
  write_file(path, text + rest);
}

void report_picks(const std::vector<Sample>& samples, const Values& values) {
  Vector ratios(samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    Vector ranks = sample.estimates(values);
    for (std::size_t j = 0; j < ranks.size(); ++j)
      ranks[j] *= nvidia::ranking_penalty(sample.planned[j].plan, sample.planned[j].launch);
    const bench::Timing& pick = sample.timings[std::ranges::min_element(ranks) - std::begin(ranks)];
    ratios[i] = pick.us / sample.timings[0].us;
    fmt::print(
        "{:.3f} times the best, {:.3f} over cuBLASLt: {}; {} us, estimated {:.1f}: {}; the best, estimated "
        "{:.1f}: {}\n",
        ratios[i], sample.best_us / pick.us, sample.text, pick.us, ranks.min(), pick.solution, ranks[0],
        sample.timings[0].solution);
  }
  fmt::print(stderr, "the picks over the best: geometric mean {:.4f}, worst {:.3f}\n",
             std::exp(std::log(ratios).sum() / ratios.size()), ratios.max());
}

}  // namespace

int main(int count, char** arguments) {
  std::string prefix;
  if (count > 2 && arguments[1] == std::string_view("--only"))
    prefix = arguments[2], arguments += 2, count -= 2;
  if (count < 4) return fmt::print(stderr, "usage: fit [--only PREFIX] ROUNDS RATES.h TIMINGS.csv...\n"), 2;
  std::vector<Sample> samples;
  for (int i = 3; i < count; ++i) {
    for (const bench::TimedProblem& timed : bench::read_timings(arguments[i]))
      samples.push_back(plan_sample(timed));
  }
  // The model leaves repacking out, since it costs every solution the same.
  std::erase_if(samples, [](const Sample& sample) { return sample.planned[0].plan.repacks(); });
  auto values = std::bit_cast<Values>(nvidia::Rates());
  const int rounds = std::stoi(arguments[1]);
  for (int round = 0; round < rounds; ++round)
    values = improve(samples, values, rates_named(arguments[2], prefix));
  if (rounds > 0) write_rates(arguments[2], values);
  report_picks(samples, values);
}
