#include "emulator/timing/machine.h"

#include <cmath>

#include "support/error.h"

namespace heddle::emulator::timing {
namespace {

constexpr Machine kGfx942 = {
    .compute_units = 304,
    .memory_bytes_per_cycle = 5300 / 2.1,
    .slot = 4,
    .taken_branch = 20,
    .barrier = 8,
    .transcendental = 16,
    .valu_latency = 0,
    .lds_latency = 60,
    .lds_queue = 8,
    .lds_port_bytes = 64,
    .lds_pairs_share_banks = true,
    .memory_latency = 800,
    .scalar_latency = 200,
    .memory_queue = 12,
    .cache_bytes_per_cycle = 64,
    .cache_lines = 256,
    .tensor_bytes_per_cycle = 0,
};

constexpr Machine kGfx950 = [] {
  Machine machine = kGfx942;
  machine.compute_units = 256;
  machine.memory_bytes_per_cycle = 8000 / 2.4;
  machine.lds_port_bytes = 128;
  return machine;
}();

constexpr Machine kGfx1250 = {
    .compute_units = 256,
    .memory_bytes_per_cycle = 23300 / 2.4,
    .slot = 1,
    .taken_branch = 6,
    .barrier = 11,
    .transcendental = 2,
    .valu_latency = 5,
    .lds_latency = 68,
    .lds_queue = 32,
    .lds_port_bytes = 256,
    .lds_pairs_share_banks = false,
    .memory_latency = 1000,
    .scalar_latency = 200,
    .memory_queue = 32,
    .cache_bytes_per_cycle = 128,
    .cache_lines = 512,
    .tensor_bytes_per_cycle = 128,
};

int scaled(int latency, double factor) {
  if (!(factor >= 0 && factor <= 100))
    throw InputError("a latency scale must lie between 0 and 100, not {}", factor);
  return static_cast<int>(std::lround(latency * factor));
}

}  // namespace

Machine machine_of(Arch arch, const Options& options) {
  Machine machine = arch == Arch::gfx942 ? kGfx942 : arch == Arch::gfx950 ? kGfx950 : kGfx1250;
  if (options.compute_units < 0) throw InputError("there cannot be {} compute units", options.compute_units);
  if (options.compute_units != 0) machine.compute_units = options.compute_units;
  machine.lds_latency = scaled(machine.lds_latency, options.lds_latency_scale);
  machine.memory_latency = scaled(machine.memory_latency, options.memory_latency_scale);
  machine.scalar_latency = scaled(machine.scalar_latency, options.memory_latency_scale);
  return machine;
}

}  // namespace heddle::emulator::timing
