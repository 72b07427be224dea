// One Hopper GPU: its properties, and the kernels that have been compiled for it. Safe to share between
// threads, and to use while a stream is being captured.
#pragma once

#include <deque>
#include <mutex>

#include "plan/hopper/plan.h"
#include "runtime/cuda/driver.h"
#include "runtime/per_ordinal.h"

namespace heddle::cuda {

// A plan's kernels. It may have no helpers.
struct Kernels {
  Function repack = nullptr;
  Function product = nullptr;
  Function sum = nullptr;
};

class Gpu {
 public:
  // Makes the GPU's primary context, which the CUDA runtime and PyTorch use too, current for a while.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    bool pushed_;
  };

  // Lives as long as the process. Throws an InputError if there is no such GPU or it is not Hopper.
  static Gpu& get(int ordinal) { return runtime::per_ordinal<Gpu>(ordinal); }
  explicit Gpu(int ordinal);

  [[nodiscard]] Context context() const { return context_; }
  [[nodiscard]] const hopper::DeviceProperties& properties() const { return properties_; }
  // The driver keeps what it compiles on disk, where other processes find it too.
  Module compile(const hopper::Plan& plan) const;
  // Compiles them on first use.
  Kernels kernels(const hopper::Plan& plan);
  std::size_t compiled_plans();

 private:
  struct Entry {
    explicit Entry(hopper::Plan plan) : plan(std::move(plan)) {}

    hopper::Plan plan;
    std::mutex compiling;
    Kernels kernels;
  };

  Entry& entry(const hopper::Plan& plan);

  Context context_ = nullptr;
  hopper::DeviceProperties properties_;
  std::mutex entries_mutex_;
  std::deque<Entry> entries_;
};

}  // namespace heddle::cuda
