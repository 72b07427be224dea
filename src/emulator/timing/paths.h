// The ways by which data reaches a compute unit's SIMDs. Each serves requests in the order of issue, so
// a request's finishing time is known as soon as it is made.
#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "emulator/timing/machine.h"

namespace heddle::emulator::timing {

using Cycle = std::int64_t;

// A moment, and the instruction that it is due to.
struct Due {
  Cycle cycle = 0;
  std::int32_t instruction = -1;
};

// The latest entries of a first-in, first-out queue, by when they leave it.
class Queue {
 public:
  static constexpr int kCapacity = 64;

  void push(Due leaves) { entries_[pushed_++ % kCapacity] = leaves; }
  // When at most `count` are left.
  [[nodiscard]] Due drained_to(unsigned count) const {
    return count < pushed_ && count < kCapacity ? entries_[(pushed_ - count - 1) % kCapacity] : Due{};
  }

 private:
  std::array<Due, kCapacity> entries_;
  std::uint64_t pushed_ = 0;
};

class LdsPath {
 public:
  explicit LdsPath(const Machine& machine) : machine_(machine) {}

  [[nodiscard]] Due has_room(int simd) const {
    return pair_of(simd).queue.drained_to(machine_.lds_queue - 1);
  }
  // Returns when it has finished.
  Cycle access(Due issued, int simd, int bank_cycles, int port_cycles, bool writes);
  // Data from global memory, which has precedence at the banks. Arrivals must not go back in time.
  void receive(Cycle arrival, int bytes);

 private:
  struct Pair {
    Queue queue;
    Cycle banks_free = 0;
    std::array<Cycle, 2> port_free = {};  // from the LDS, and to it
  };
  struct Arrival {
    Cycle cycle;
    int bank_cycles;
  };
  [[nodiscard]] const Pair& pair_of(int simd) const { return pairs_[simd % 2]; }

  const Machine& machine_;
  std::array<Pair, 2> pairs_;
  std::deque<Arrival> arrivals_;
};

class MemoryPath {
 public:
  explicit MemoryPath(const Machine& machine) : machine_(machine) {}

  [[nodiscard]] Due has_room() const { return queue_.drained_to(machine_.memory_queue - 1); }
  // Both return when it has finished.
  Cycle access(Due issued, int lines, int least_cycles, bool loads);
  Cycle move_tensor(Cycle issued, int simd, std::int64_t lines);

 private:
  struct Flight {
    Cycle lands;
    int lines;
  };

  const Machine& machine_;
  Queue queue_;
  Cycle cache_free_ = 0;
  std::deque<Flight> flights_;
  int lines_in_flight_ = 0;
  std::array<Cycle, 2> mover_free_ = {};
};

}  // namespace heddle::emulator::timing
