// Times the choice of an AMD solution, on shapes from 16 to 16384 each way.
//
// Usage: cmake --build build --target bench_amd_select && build/bench_amd_select
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <vector>

#include "select/select.h"

namespace {

using namespace heddle;

double microseconds_to_choose(const select::Request& request) {
  const auto start = std::chrono::steady_clock::now();
  select::choose_amd(request);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

void measure(Arch arch) {
  constexpr int kShapes = 2000;
  constexpr int kRepeats = 5;
  std::mt19937 random(1);
  const auto size = [&] {
    return std::llround(std::exp2(std::uniform_real_distribution(4.0, 14.0)(random)));
  };
  select::Request request{.arch = arch};
  request.problem.shape = {.m = 4096, .n = 4096, .k = 4096};
  const double first = microseconds_to_choose(request);
  std::vector<double> times;
  for (int i = 0; i < kShapes; ++i) {
    request.problem.shape = {.m = size(), .n = size(), .k = size()};
    double best = first;
    for (int repeat = 0; repeat < kRepeats; ++repeat) best = std::min(best, microseconds_to_choose(request));
    times.push_back(best);
  }
  std::ranges::sort(times);
  fmt::print(
      "{}: median {:.1f} us, slowest {:.1f} us; the first call, which plans the candidates, {:.0f} ms\n",
      name(arch), times[kShapes / 2], times.back(), first / 1000);
}

}  // namespace

int main() {
  for (const Arch arch : {Arch::gfx950, Arch::gfx1250, Arch::gfx942}) measure(arch);
}
