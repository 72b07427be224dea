// The terms of a cost that depend on the plan alone or on the problem alone. The model (cost.h) and its
// sketch (sketch.h) are both built from them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "plan/hopper/plan.h"
#include "plan/tile_order.h"
#include "plan/work_split.h"
#include "select/hopper/rates.h"

namespace heddle::hopper {

// How much the longest of some overlapping parts outweighs the others: inside an SM's multiplying, in one
// step of K, and on the whole chip. The fit barely depends on these, and powers of two are quick to compute.
inline constexpr unsigned kMultiplyingSharpness = 32;
inline constexpr unsigned kStepSharpness = 8;
inline constexpr unsigned kChipSharpness = 4;

template <unsigned kPower>
double raised(double value) {
  static_assert(std::has_single_bit(kPower));
  if constexpr (kPower == 1)
    return value;
  else
    return raised<kPower / 2>(value * value);
}

template <unsigned kPower>
double root(double value) {
  if constexpr (kPower == 1)
    return value;
  else
    return root<kPower / 2>(std::sqrt(value));
}

// The time of work that overlaps: a little more than the longest part, and the more so the closer the others.
template <unsigned kSharpness>
double blend(auto... times) {
  return root<kSharpness>((raised<kSharpness>(times) + ...));
}

// One step's products on a tile of so many columns, while `loaded_bytes` arrive for a later step.
double multiplying_cycles(const Plan& plan, int columns, double loaded_bytes, const Rates& rates);
// From asking for a stage to having it, if its lines start on 128 bytes.
double load_latency_us(const Plan& plan, const Rates& rates);
double stages_on_their_way(const Plan& plan, const Rates& rates);
// Of a persistent block.
double cycles_between_tiles(const Plan& plan, const Rates& rates);
double stored_bytes(const Plan& plan, int columns, const Rates& rates);
// What an SM takes to store a tile when nothing hides that.
double store_us(const Plan& plan, int columns, const Rates& rates);
// Starting, and the part of adding up that does not grow with the number of parts.
double fixed_us(const Plan& plan, const Rates& rates);
// For one Stream-K worker to write its sums, or for another to read them.
double hand_over_us(const Plan& plan, const Rates& rates);
// How many of those come one after the other: one worker writes, and then another reads from each.
inline std::int64_t hand_overs(const WorkSplit& split) {
  if (split.sharers <= split.shared_tiles) return 0;
  return std::max<std::int64_t>(2, ceil_div(split.steps, split.longest_share()));
}

// Blocks that find a free SM start while the kernel ahead still runs, and prefetch. The others wait for it to
// leave. All start early if so many times as many could be resident.
inline constexpr double kRoomToStartEarly = 2.2;
inline double early_share(double resident, double workers) {
  return std::min((resident / workers - 1) * (1 / (kRoomToStartEarly - 1)), 1.0);
}

// The model of L2 is rough, and this WorkGroupMapping is seldom far from the best.
inline constexpr int kUsualMapping = 8;

// The share of an operand's lines that do not start on 128 bytes.
double split_share(std::int64_t stride_bytes);

// A problem on a card, whichever solution runs it. It refers to its arguments.
struct Workload {
  Workload(const Problem& problem, const DeviceProperties& card, const Rates& constants = kFittedRates);

  // What Stream-K's workers load while they are at different places in K, and so share nothing. `rows` are
  // those of a worker's tile that other tiles need too.
  [[nodiscard]] double drifted_bytes(const WorkSplit& split, int rows) const;
  // What L2 sends to the SMs for one batch of `order`'s tiles, of which so many run `together`. `whole` is
  // what they need of each operand, and `split` its split_share().
  [[nodiscard]] double l2_bytes(const TileOrder& order, double together, PerSide<double> whole,
                                PerSide<double> split) const;
  // The SMs whose share of the ways to L2 so many blocks have. Blocks that start late take the SMs as they
  // come free, which fills some groups and leaves others empty.
  [[nodiscard]] double served_sms(double blocks, bool is_late) const {
    return std::min<double>(blocks * (is_late ? 1 : rates.early_spread), device.sms);
  }
  // The share of what is read again that L2 has lost, if so much was read in between.
  [[nodiscard]] double missed(double bytes_between) const {
    return std::clamp(bytes_between * l2_share_per_byte - 1, 0.0, 1.0);
  }
  // The time that the power limit adds to those of L2 and of memory.
  [[nodiscard]] double throttled_us(double l2_us, double memory_us) const {
    return load * (kL2Energy * l2_us + kMemoryEnergy * memory_us);
  }

  const ProblemType& type;
  const Shape& shape;
  const DeviceProperties& device;
  const Rates& rates;
  int element_bytes;
  PerSide<double> operand_bytes;  // of one batch
  double output_bytes;
  double l2_share_per_byte;
  double memory_us_per_byte;
  double store_us_per_byte;  // into L2, from all SMs
  double part_us;            // for a second kernel to add one more part of every tile
  double load;               // how near the card is to its power limit, from 0 to 1
  double us_per_cycle;

 private:
  // These are estimates: contenders that take turns share one clock, so a race hides most of what one saves.
  static constexpr double kL2Energy = 0.04;
  static constexpr double kMemoryEnergy = 0.08;
};

}  // namespace heddle::hopper
