// The cycle model's constants. docs/cycle-model.md gives the source of each.
#pragma once

#include "emulator/instruction.h"
#include "emulator/timing/options.h"

namespace heddle::emulator::timing {

inline constexpr int kSimds = 4;  // of a compute unit; they share LDS ports and tensor data movers in pairs
inline constexpr int kLineBytes = 128;

// Times are in cycles.
struct Machine {
  int compute_units;
  double memory_bytes_per_cycle;  // of the whole device, at its peak clock

  int slot;  // from one instruction of a wave to its next
  int taken_branch;
  int barrier;         // from the last wave's arrival until the others may go on
  int transcendental;  // for which one holds the vector ALU
  int valu_latency;    // 0 where software keeps dependent instructions apart

  int lds_latency;  // after the banks and the port have done their part
  int lds_queue;    // instructions, of a pair of SIMDs
  int lds_port_bytes;
  bool lds_pairs_share_banks;

  int memory_latency;
  int scalar_latency;
  int memory_queue;  // instructions, of a compute unit
  int cache_bytes_per_cycle;
  int cache_lines;  // that loads can have in flight
  int tensor_bytes_per_cycle;
};

// Throws InputError if the options are out of range.
Machine machine_of(Arch arch, const Options& options);

}  // namespace heddle::emulator::timing
