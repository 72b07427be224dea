// Times the choice of a solution on every target, for shapes from 16 to 16384 each way.
//
// Usage: cmake --build build --target bench_select && build/bench_select
#include "runtime/select.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <random>
#include <vector>

#include "support/error.h"
#include "support/math.h"

namespace {

using namespace heddle;

// Of CPU time, so that other programs do not count.
double microseconds_to_choose(const Request& request, int calls) {
  const std::clock_t start = std::clock();
  for (int i = 0; i < calls; ++i) select_solution(request);
  return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / calls;
}

void measure(Arch arch, DataType input) {
  constexpr int kShapes = 500;
  constexpr int kRepeats = 5;
  constexpr int kCalls = 4;
  Request request{.arch = arch};
  ProblemType& type = request.problem.type;
  for (OperandType& operand : type.operands) operand = {input, input};
  request.problem.shape = with_least_strides(type, {.m = 4096, .n = 4096, .k = 4096});
  const double first = microseconds_to_choose(request, 1);

  std::mt19937 random(1);
  const auto size = [&] {
    const std::int64_t multiple = std::array{1, 16, 64}.at(random() % 3);
    return round_up(std::llround(std::exp2(std::uniform_real_distribution(4.0, 14.0)(random))), multiple);
  };
  std::vector<Shape> shapes(kShapes);
  for (Shape& shape : shapes) shape = with_least_strides(type, {.m = size(), .n = size(), .k = size()});
  std::vector<double> times(kShapes, INFINITY);
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    for (int i = 0; i < kShapes; ++i) {
      request.problem.shape = shapes[i];
      times[i] = std::min(times[i], microseconds_to_choose(request, kCalls));
    }
  }
  std::ranges::sort(times);
  fmt::print(
      "{} {}: median {:.1f} us, slowest {:.1f} us; the first call, which lists the candidates, {:.1f} ms\n",
      name(arch), name(input), times[kShapes / 2], times.back(), first / 1000);
}

}  // namespace

int main() {
  for (const DataType input : {DataType::bf16, DataType::e4m3}) measure(Arch::sm_90a, input);
  try {
    for (const Arch arch : {Arch::gfx950, Arch::gfx1250, Arch::gfx942}) measure(arch, DataType::bf16);
  } catch (const Rejection& absent) {
    fmt::print("{}\n", absent.what());
  }
}
