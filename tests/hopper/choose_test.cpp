#include "nvidia/select/choose.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <tuple>

#include "../bench/hopper/jobs.h"
#include "../bench/hopper/timings.h"
#include "nvidia/plan/plan.h"
#include "support/error.h"

namespace heddle::nvidia {
namespace {

Request random_hopper_request(std::mt19937& random) {
  const auto size = [&](double doublings) {
    return std::llround(std::exp2(std::uniform_real_distribution(0.0, doublings)(random)));
  };
  const auto one_in = [&](int chances) { return random() % chances == 0; };
  Request request{.arch = Arch::sm_90a,
                  .compute_units = one_in(4) ? static_cast<int>(size(7.2)) : 0,
                  .batch_invariant = one_in(8)};
  ProblemType& type = request.problem.type;
  const DataType input = one_in(3) ? DataType::e4m3 : DataType::bf16;
  for (OperandType& operand : type.operands) operand = {input, input, !one_in(4)};
  if (one_in(8)) type.output = DataType::f32;
  const int alignment = one_in(4) ? 1 : 16;
  request.problem.shape = with_least_strides(type, {.m = size(11) * alignment,
                                                    .n = size(15),
                                                    .k = size(12) * alignment,
                                                    .batch = one_in(8) ? size(5) : 1});
  return request;
}

Request request_for(const bench::TimedProblem& timed) {
  return {.arch = Arch::sm_90a, .problem = bench::parse_problem(timed.text), .gpu = &timed.device};
}

struct TimedPick {
  double us = 0;
  bool is_first = false;  // whether it is what choose() gives
};

// The first of the model's candidates whose kernel was timed. Of several timings, those with the same launch
// settings count most.
TimedPick timed_pick(const bench::TimedProblem& timed) {
  const Request request = request_for(timed);
  std::vector<std::pair<Solution, Plan>> solutions;
  for (const bench::Timing& timing : timed.timings) {
    const Solution solution = bench::parse_solution(timing.solution);
    solutions.emplace_back(solution, make_plan(request.problem.type, solution));
  }
  const std::vector<Candidate> all = candidates(request);
  for (const Candidate& candidate : all) {
    const auto wanted = make_solution<Solution>(candidate.solution);
    const Plan plan = make_plan(request.problem.type, wanted);
    const auto likeness = [&](const std::pair<Solution, Plan>& one) {
      return std::tuple(one.second == plan, one.first.look_ahead == wanted.look_ahead,
                        one.first.work_group_mapping == wanted.work_group_mapping, one.first == wanted);
    };
    const auto found = std::ranges::max_element(solutions, {}, likeness);
    if (found->second == plan) return {timed.timings[found - solutions.begin()].us, &candidate == all.data()};
  }
  return {HUGE_VAL};
}

using HopperTimings = testing::TestWithParam<const char*>;

// These are shapes of public models that the cost model is not fitted on.
TEST_P(HopperTimings, ThePickIsNearTheFastest) {
  const std::vector<bench::TimedProblem> problems =
      bench::read_timings(fmt::format("bench/hopper/timings/{}-models.csv", GetParam()));
  ASSERT_GE(problems.size(), 60);
  double logarithms = 0;
  int firsts = 0;
  for (const bench::TimedProblem& timed : problems) {
    const TimedPick pick = timed_pick(timed);
    const double ratio = pick.us / timed.timings.front().us;
    // The model knows only what sizes of groups to expect.
    const bool is_grouped = request_for(timed).problem.type.grouping != Grouping::none;
    EXPECT_LT(ratio, is_grouped ? 1.25 : 1.15) << timed.text;
    EXPECT_FALSE(expects_to_lose(request_for(timed))) << timed.text;
    logarithms += std::log(ratio);
    firsts += pick.is_first;
  }
  EXPECT_LT(std::exp(logarithms / problems.size()), 1.03);
  EXPECT_GT(firsts, 0.8 * problems.size())
      << "the timings say too little about choose(); run the sweep again";
}

INSTANTIATE_TEST_SUITE_P(Cards, HopperTimings, testing::Values("h100", "h200-formats", "h200-groups"));

TEST(HopperChoice, LosesWhereItExpectsTo) {
  int expected = 0;
  int lost = 0;
  for (const char* card : {"h100", "h200"}) {
    for (const bench::TimedProblem& timed :
         bench::read_timings(fmt::format("bench/hopper/timings/{}-fit.csv", card))) {
      if (timed.default_us == 0 || !expects_to_lose(request_for(timed))) continue;
      ++expected;
      lost += timed_pick(timed).us > timed.default_us;
    }
  }
  EXPECT_GE(expected, 10);
  EXPECT_GT(lost, 0.7 * expected);
}

TEST(HopperChoice, IsTheFirstCandidateAndHasACost) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Request request = random_hopper_request(random);
    const Candidate first = candidates(request).front();
    EXPECT_EQ(choose(request).solution, first.solution);
    EXPECT_TRUE(first.cost > 0 && std::isfinite(first.cost)) << size_text(request.problem.shape);
    EXPECT_EQ(cost_of(request, make_solution<Solution>(first.solution))(request.problem.shape), first.cost);
  }
}

TEST(HopperChoice, ObeysTheRequestsRulesForSums) {
  Request request{.arch = Arch::sm_90a};
  for (OperandType& operand : request.problem.type.operands) operand = {DataType::e4m3, DataType::e4m3};
  const auto plan_for = [&](std::int64_t m, std::int64_t n) {
    request.problem.shape = with_least_strides(request.problem.type, {.m = m, .n = n, .k = 32768});
    return make_plan(request.problem.type, make_solution<Solution>(choose(request).solution));
  };
  EXPECT_TRUE(plan_for(256, 16).splits_k());
  EXPECT_GT(plan_for(8192, 8192).promotion_buffers, 0);
  request.may_split_k = false;
  request.fast_accumulation = true;
  EXPECT_FALSE(plan_for(256, 16).splits_k());
  EXPECT_EQ(plan_for(8192, 8192).promotion_buffers, 0);
}

TEST(HopperChoice, ReadsAPackedWeightInLessTime) {
  Request request{.arch = Arch::sm_90a, .problem = bench::parse_problem("28672x8x8192 bf16 TN")};
  const double plain = candidates(request).front().cost;
  request.problem = bench::parse_problem("28672x8x8192 int4 TN");
  EXPECT_LT(candidates(request).front().cost, plain / 2);
}

TEST(HopperChoice, HidesAGateOverManyWaves) {
  const auto takes_turns = [](const char* problem) {
    return make_solution<Solution>(
               choose({.arch = Arch::sm_90a, .problem = bench::parse_problem(problem)}).solution)
        .ping_pong;
  };
  EXPECT_TRUE(takes_turns("12288x8192x2048 swiglu TN"));
  EXPECT_FALSE(takes_turns("28672x256x4096 swiglu TN"));
}

TEST(HopperChoice, ListsTheFewKernelsThatALayerNeeds) {
  Request request{.arch = Arch::sm_90a};
  const ProblemType& type = request.problem.type;
  const auto plan_for = [&](const Shape& shape) {
    request.problem.shape = with_least_strides(type, shape);
    return make_plan(type, make_solution<Solution>(choose(request).solution));
  };
  plan_for({.m = 4096, .n = 1, .k = 4096});
  std::vector<Plan> listed;
  for (const Problem& problem : one_problem_per_kernel(request, &Shape::n)) {
    const Plan plan = plan_for(problem.shape);
    EXPECT_EQ(std::ranges::count(listed, plan), 0);
    listed.push_back(plan);
  }
  EXPECT_LE(listed.size(), 24);
  int missed = 0;
  for (int n = 1; n <= 4096; n += 21)
    missed += std::ranges::count(listed, plan_for({.m = 4096, .n = n, .k = 4096})) == 0;
  EXPECT_LE(missed, 19);  // a tenth
}

TEST(HopperChoice, RefusesMoreTilesThanAKernelCounts) {
  for (const std::int64_t batch : {std::int64_t{1}, std::int64_t{1} << 30}) {
    Request request{.arch = Arch::sm_90a};
    request.problem.shape = {.m = 1 << 30, .n = 1 << 30, .k = 1 << 30, .batch = batch};
    EXPECT_THROW(choose(request), Rejection);
  }
}

}  // namespace
}  // namespace heddle::nvidia
