// Asynchronous work, which is done as late as the program allows: only when something waits for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "program.h"

namespace heddle::stand_in::ptx {

// Work in the order of its issue, in commit groups.
class AsyncQueue {
 public:
  void issue(const Instruction& by, std::function<void()> work) { work_.push_back({&by, std::move(work)}); }
  void commit() { group_ends_.push_back(issued()); }
  void wait(std::size_t groups_left);
  void finish(std::size_t first_so_many);

  [[nodiscard]] std::size_t issued() const { return work_.size(); }
  [[nodiscard]] std::size_t finished() const { return finished_; }
  // The instruction of the oldest work in flight, or null.
  [[nodiscard]] const Instruction* oldest() const {
    return finished_ < issued() ? work_[finished_].first : nullptr;
  }

 private:
  std::vector<std::pair<const Instruction*, std::function<void()>>> work_;
  std::vector<std::size_t> group_ends_;
  std::size_t finished_ = 0;
};

class Mbarrier {
 public:
  explicit Mbarrier(int arrivals) : expected_(arrivals), pending_(arrivals) {}

  void arrive(int count);
  void add_pending_arrival() { ++pending_; }
  void drop(int count) { expected_ -= count; }
  void expect_bytes(std::int64_t bytes);
  void complete_bytes(std::int64_t bytes) { expect_bytes(-bytes); }
  // If the phase with this parity is the current one, the work that signals it is done first.
  bool has_completed(Word parity);

  [[nodiscard]] Word phase() const { return phase_; }
  [[nodiscard]] std::string describe() const;

  AsyncQueue signallers;

 private:
  void advance_if_complete();

  int expected_;
  int pending_;
  std::int64_t bytes_ = 0;
  Word phase_ = 0;
};

}  // namespace heddle::stand_in::ptx
