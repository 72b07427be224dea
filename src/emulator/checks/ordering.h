// Happens-before. Each wave numbers the memory operations of each of its queues, and carries what it
// knows to have finished: its own through waits, other waves' through barriers, and other workgroups'
// through flags. An access is safe if the wave knows that the one it conflicts with has finished,
// whatever order the emulator happened to run them in.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "emulator/instruction.h"
#include "emulator/machine/bits.h"

namespace heddle::emulator {

// Operations that finish in the order they were issued (or, for `scalar`, are only waited for together).
// The first six are the counters of the same names.
enum class Queue : u8 {
  load,
  store,
  lds,
  scalar,
  async_load,
  tensor,
  async_store,
  issued_vector,  // no queue: on gfx942 and gfx950, how many of `load` have reached the unit's in-order cache
};
inline constexpr int kQueues = 8;

// An operation's place in its queue, from 1.
struct Ticket {
  Queue queue = Queue::load;
  u32 number = 0;
};

class QueueCounts {
 public:
  u32& operator[](Queue queue) { return counts_[static_cast<int>(queue)]; }
  u32 operator[](Queue queue) const { return counts_[static_cast<int>(queue)]; }
  [[nodiscard]] bool covers(Ticket ticket) const { return ticket.number <= (*this)[ticket.queue]; }
  void merge(const QueueCounts& other) {
    for (int i = 0; i < kQueues; ++i) counts_[i] = std::max(counts_[i], other.counts_[i]);
  }

 private:
  std::array<u32, kQueues> counts_ = {};
};

// What is known of one wave.
struct Progress {
  QueueCounts retired;
  QueueCounts written_back;  // stores that have left the caches which other workgroups do not share
};

// By wave of one workgroup.
using Clock = std::vector<Progress>;
void merge(Clock& into, const Clock& other);

// The clocks of other workgroups. Copies are cheap.
class RemoteClocks {
 public:
  [[nodiscard]] const Clock* find(u32 workgroup) const;
  void add(u32 workgroup, const Clock& clock);
  void merge(const RemoteClocks& other);

 private:
  using Entries = std::vector<std::pair<u32, std::shared_ptr<const Clock>>>;  // by rising workgroup
  std::shared_ptr<const Entries> entries_;
};

struct Knowledge {
  Clock local;
  RemoteClocks acquired;
  RemoteClocks fresh;  // those acquired before the latest invalidation of the caches

  void merge(const Knowledge& other);
};

}  // namespace heddle::emulator
