// Finds one size's winner: the fastest on a GPU, or else the cheapest by the model, that computes right.
#pragma once

#include <map>

#include "workflows/tune/outcome.h"
#include "workflows/tune/race.h"
#include "workflows/tune/search_space.h"

namespace heddle::tune {

class Tuner {
 public:
  // `gpu` may be null. AMD kernels are then checked in the emulator, and Hopper's cannot be checked.
  explicit Tuner(runtime::Device* gpu) : gpu_(gpu) {}

  Outcome tune(const Job& job, RaceOptions options);

 private:
  void measure(const Job& job, std::span<const select::Candidate> contenders, RaceOptions options,
               Outcome& outcome);
  void estimate(const Job& job, std::span<const select::Candidate> contenders, int threads, Outcome& outcome);
  // Makes the runner the outcome's winner, unless it computes wrong.
  bool crown(const Job& job, const Runner& runner, int threads, Outcome& outcome);
  std::optional<std::string> fault_of(const Runner& runner, const Shape& shape, int threads);

  runtime::Device* gpu_;
  std::map<std::string, std::optional<std::string>> checked_;  // by kernel and size
};

}  // namespace heddle::tune
