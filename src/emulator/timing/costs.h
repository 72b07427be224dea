// What each instruction of a kernel asks of the machine, worked out once.
#pragma once

#include <cstdint>
#include <vector>

#include "emulator/emulator.h"
#include "emulator/kernel.h"
#include "emulator/timing/machine.h"

namespace heddle::emulator::timing {

// In a slot, a SIMD issues at most one instruction of each of these kinds, from different waves.
enum class Port : std::uint8_t { vector, scalar, lds, memory, none };
inline constexpr int kPorts = 4;

struct Cost {
  Port port = Port::none;
  std::uint32_t issue = 0;       // cycles until its wave can go on
  std::uint32_t port_hold = 0;   // and until another wave can use its port
  std::uint32_t matrix = 0;      // cycles for which it holds the matrix unit
  std::uint32_t valu_slots = 0;  // bit i: the vector ALU can issue in slot i of those cycles
  std::uint32_t transfer = 0;    // the least cycles that it takes of an LDS port or of the cache
  bool needs_idle_matrix = false;
  bool workgroup_barrier = false;  // as opposed to a cluster's or a named one
  std::int8_t priority = -1;       // that it gives its wave
  std::int8_t runs_ahead = -1;     // 1 or 0: whether the wave may now issue during its own WMMA
};

// One for each of the kernel's instructions.
std::vector<Cost> costs_of(const Kernel& kernel, Stepping stepping, const Machine& machine);

}  // namespace heddle::emulator::timing
