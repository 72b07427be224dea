#include "tensors/compile_ahead.h"

#include <algorithm>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/environment.h"
#include "support/error.h"
#include "support/guest.h"
#include "support/parallel.h"
#include "tensors/describe.h"

namespace heddle::tensors {
namespace {

// A model has a few shapes of weights. A program with many more is not multiplying by weights.
constexpr std::size_t kMostLayers = 64;
constexpr int kMostBackgroundThreads = 16;

// Whether the product's n may be a number of tokens: one matrix, times rows that lie one after the other. The
// gradient of a weight is not of this kind, since its tokens are K.
bool is_layer(const Request& request) {
  return request.forced.empty() && request.problem.shape.batch == 1 &&
         request.problem.type.operands[kB].k_contiguous;
}

bool is_new_layer(const Job& job) {
  struct Layer {
    int gpu;
    ProblemType type;
    std::int64_t m;
    std::int64_t k;
    bool batch_invariant;

    bool operator==(const Layer&) const = default;
  };
  static std::mutex mutex;
  static std::vector<Layer> seen;
  const auto& [type, shape] = job.request().problem;
  const Layer layer{job.device().ordinal, type, shape.m, shape.k, job.request().batch_invariant};
  const std::scoped_lock lock(mutex);
  if (seen.size() >= kMostLayers || std::ranges::count(seen, layer) > 0) return false;
  seen.push_back(layer);
  return true;
}

// The job and, for a layer, its other batch sizes.
std::vector<Job> with_other_sizes(const Job& job) {
  try {
    return is_layer(job.request()) ? job.at_any_batch_size() : std::vector{job};
  } catch (const Rejection&) {
    return {};
  }
}

void load_all(std::span<const Job> jobs, int threads) {
  parallel_for(jobs.size(), threads, [&](std::size_t index) {
    try {
      std::ignore = jobs[index].load();
    } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): then no call will need that kernel
    }
  });
}

// As a GuestCall it holds up a fork, or the end of Python, only until the kernels at hand are compiled.
void work_in_background(const Job& job) {
  try {
    const GuestCall guest;
    checkpoint();
    load_all(with_other_sizes(job), std::clamp(thread_count(0) - 1, 1, kMostBackgroundThreads));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the call that needs the kernel meets the error itself
  }
}

}  // namespace

void compile_ahead(const Job& job) {
  if (!is_layer(job.request()) || environment_variable("HEDDLE_COMPILE_AHEAD") == "0" || !is_new_layer(job))
    return;
  try {
    std::thread(work_in_background, job).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): without threads, calls compile
  }
}

void warm_up(std::span<const Form> forms) {
  std::vector<std::vector<Job>> by_form(forms.size());
  parallel_for(forms.size(), 0, [&](std::size_t index) {
    Description description = describe(forms[index]);
    if (!description.to_copy.empty()) return;
    const Job job(forms[index], std::move(description.product));
    if (is_layer(job.request())) is_new_layer(job);  // so that its first call starts no threads
    by_form[index] = with_other_sizes(job);
  });
  std::vector<Job> jobs;
  for (const std::vector<Job>& some : by_form) jobs.insert(jobs.end(), some.begin(), some.end());
  load_all(jobs, 0);
}

}  // namespace heddle::tensors
