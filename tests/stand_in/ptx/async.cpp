#include "async.h"

#include <cstdlib>

namespace heddle::stand_in::ptx {

void AsyncQueue::wait(std::size_t groups_left) {
  if (group_ends_.size() > groups_left) finish(group_ends_[group_ends_.size() - 1 - groups_left]);
}

void AsyncQueue::finish(std::size_t first_so_many) {
  while (finished_ < first_so_many) {
    const auto [by, work] = std::move(work_[finished_++]);
    try {
      work();
    } catch (const Fault& fault) {
      throw Fault("completing line {} ({:.60}): {}", by->line, by->text, fault.what());
    }
  }
}

void Mbarrier::arrive(int count) {
  if (count > pending_) throw Fault("an arrival too many at an mbarrier that {}", describe());
  pending_ -= count;
  advance_if_complete();
}

void Mbarrier::expect_bytes(std::int64_t bytes) {
  constexpr int kMostBytes = (1 << 20) - 1;
  bytes_ += bytes;
  if (std::abs(bytes_) > kMostBytes) throw Fault("an mbarrier cannot count {} bytes", bytes_);
  advance_if_complete();
}

void Mbarrier::advance_if_complete() {
  if (pending_ != 0 || bytes_ != 0) return;
  if (const Instruction* late = signallers.oldest())
    throw Fault("an mbarrier's phase completes while line {} has yet to signal it", late->line);
  ++phase_;
  pending_ = expected_;
}

bool Mbarrier::has_completed(Word parity) {
  if (phase_ % 2 == parity % 2) signallers.finish(signallers.issued());
  return phase_ % 2 != parity % 2;
}

std::string Mbarrier::describe() const {
  return fmt::format("lacks {} of {} arrivals and {} bytes in phase {}", pending_, expected_, bytes_, phase_);
}

}  // namespace heddle::stand_in::ptx
