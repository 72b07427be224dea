// What a kernel costs on an AMD GPU, by arithmetic alone (docs/selection.md). It needs no plan and no code,
// so it can rank other generators' solutions too.
#pragma once

#include <optional>
#include <string>

#include "plan/solution.h"
#include "target/arch.h"

namespace heddle::select {

// Rates are in bytes a cycle.
struct AmdMachine {
  double compute_units;
  double chiplets;     // each has its own L2 cache
  double lds_rate;     // of a compute unit
  double load_rate;    // from the L2 cache into a compute unit
  double store_rate;   // out of a compute unit
  double memory_rate;  // of the device
  double refill_rate;  // into all the L2 caches together
};

// `compute_units` 0 means those of the target's largest card.
AmdMachine amd_machine(Arch arch, int compute_units);

// One workgroup of a solution, whatever the size of the problem.
struct TileCosts {
  PerSide<double> rows = {};
  double depth = 0;
  double waves = 0;
  int registers = 0;     // of a lane, estimated
  double occupancy = 0;  // workgroups that a compute unit holds

  // The cycles of one trip of the main loop.
  double matrix = 0;       // of a wave
  double barrier = 0;      // of a wave
  double lds = 0;          // of the compute unit
  double load = 0;         // likewise
  double latency = 0;      // the part of a load's latency that prefetching leaves to one trip
  double least_per_k = 0;  // the first, third and fourth together, for each element of K

  PerSide<double> element_bytes = {};  // scales included
  double output_bytes = 0;
  double partial_bytes = 0;

  int band = 1;  // WorkGroupMapping
  bool regroups_chiplets = false;
  bool staggers = false;
  bool sums_in_second_kernel = true;
  bool streams_k = false;
};

// Nothing if the solution does not name one of the target's matrix instructions.
std::optional<TileCosts> tile_costs(Arch arch, const AmdMachine& machine, const ProblemType& type,
                                    const Solution& solution);

// In cycles.
struct Estimate {
  double workgroups = 0;
  double resident = 0;  // on the busiest compute unit, at a time
  double compute = 0;   // of that unit
  double memory = 0;
  double reduction = 0;

  [[nodiscard]] double total() const { return compute + memory + reduction; }
};

Estimate estimate(const AmdMachine& machine, const TileCosts& tile, const Shape& shape, int splits);

// Over all batches.
double tile_count(const TileCosts& tile, const Shape& shape);

// Never more than estimate().total(), and far quicker.
double least_cycles(const AmdMachine& machine, const TileCosts& tile, const Shape& shape, double tiles,
                    int splits);

// The estimate in a sentence.
std::string describe(const AmdMachine& machine, const TileCosts& tile, const Estimate& estimate, int splits);

}  // namespace heddle::select
