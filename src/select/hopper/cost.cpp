#include "select/hopper/cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/math.h"

namespace heddle::hopper {
namespace {

constexpr double kSharedBytesPerCycle = 128;
constexpr double kMemoryEfficiency = 0.96;
constexpr double kLightCyclesPerUs = 1800;
// The time that the power limit adds for each unit of L2's and of memory's. These are estimates: contenders
// that take turns share one clock, so a race hides most of what one of them saves.
constexpr double kL2Energy = 0.04;
constexpr double kMemoryEnergy = 0.08;

// The time of work that overlaps: a little more than the longest part, and the more so the closer the others.
double blend(std::initializer_list<double> times, double sharpness) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

class Model {
 public:
  Model(const Plan& plan, const Launch& launch, const Shape& shape, const DeviceProperties& device,
        const Rates& rates)
      : plan_(plan), launch_(launch), split_(launch.split), shape_(shape), device_(device), rates_(rates) {}

  [[nodiscard]] Cost cost() const {
    const double early = early_share();
    Cost cost{.sm = sm_time() + rates_.late_start_us * (early < 1),
              .l2 = l2_time(),
              .memory = std::max(memory_time() - rates_.prefetch_us * early, 0.0),
              .serial = rates_.start_us + cluster_start_time() + finish_time() + tail_time()};
    cost.total = cost.serial + blend({cost.sm, cost.l2, cost.memory}, rates_.sharpness) +
                 load() * (kL2Energy * cost.l2 + kMemoryEnergy * cost.memory);
    return cost;
  }

  // A band of tiles reads its own rows of one operand in every wave, and all of the other operand once.
  // What is read again is still in L2 if little enough was read in between.
  [[nodiscard]] double read_bytes(int mapping) const {
    double read = 0;
    for (const Region& region : launch_.regions) {
      const TileOrder order = make_tile_order(region.tiles, mapping);
      const double across = region_bytes(region, order.across);
      const double along = region_bytes(region, order.along());
      const double bands = ceil_div(order.tiles[order.across], order.band);
      const double waves = 1.0 * order.per_batch() * split_.parts / plan_.cluster_parts / wave_workers();
      const double between_waves = across / bands + along / std::max(waves / bands, 1.0);
      read += across * (1 + std::max(waves / bands - 1, 0.0) * missed(between_waves));
      read += along * (1 + std::max(std::min(bands, waves) - 1, 0.0) * missed(along + across / bands));
    }
    if (launch_.regions.size() > 1) {  // both have read all columns
      const double columns = operand_bytes(plan_.column_side());
      read -= columns * (1 - missed(columns));
    }
    return read * shape_.batch;
  }

 private:
  [[nodiscard]] double element_bytes() const { return bytes(plan_.type.operands[kA].stored); }
  [[nodiscard]] double outputs() const { return 1.0 * shape_.m * shape_.n * shape_.batch; }
  [[nodiscard]] double operand_bytes(Side side) const {
    return element_bytes() * shape_.rows(side) * shape_.k;
  }
  [[nodiscard]] double region_bytes(const Region& region, Side side) const {
    double strips = 0;
    for (const Region& one : launch_.regions) strips += one.tiles[plan_.row_side];
    return operand_bytes(side) * (side == plan_.row_side ? region.tiles[side] / strips : 1);
  }
  [[nodiscard]] double missed(double bytes_between) const {
    return std::clamp(bytes_between / (rates_.resident_share * device_.l2_bytes) - 1, 0.0, 1.0);
  }
  [[nodiscard]] double resident_workers() const { return device_.resident_clusters[plan_.cluster_blocks()]; }
  [[nodiscard]] double wave_workers() const {
    return std::min<double>(split_.workers, resident_workers() * plan_.blocks_per_sm);
  }
  // Blocks that find a free SM start early and prefetch. The others wait for the kernel ahead to leave.
  [[nodiscard]] double early_share() const {
    constexpr double kSpare = 1.2;  // with no SM to spare, some blocks are late
    return std::min((resident_workers() * plan_.blocks_per_sm / wave_workers() - 1) / kSpare, 1.0);
  }

  // How near the card is to its power limit, from 0 to 1. It is the same for every solution of a problem.
  [[nodiscard]] double load() const {
    const double products = outputs() * shape_.k * element_bytes() / kProductsPerCycle / device_.sms /
                            rates_.loaded_cycles_per_us;
    const double reading =
        (operand_bytes(kA) + operand_bytes(kB)) * shape_.batch / device_.memory_bytes_per_us;
    const double busy = products / (std::max(products, reading) + 2 * rates_.start_us);
    return busy * busy;
  }
  [[nodiscard]] double cycles_per_us() const {
    return std::lerp(kLightCyclesPerUs, rates_.loaded_cycles_per_us, load());
  }

  // The share of an operand's lines that do not start on 128 bytes.
  [[nodiscard]] double split_share(Side side) const {
    const std::int64_t stride = launch_.operands[side].leading * bytes(plan_.type.operands[side].stored);
    return 1 - 1.0 * std::gcd(stride, kLineBytes) / kLineBytes;
  }

  // One step's products, in cycles.
  [[nodiscard]] double multiplying(const Region& region) const {
    const double depth_bytes = plan_.depth * element_bytes();
    const double row_blocks = ceil_div(plan_.tile[plan_.row_side], kWgmmaRows);
    const double pieces = ceil_div(region.columns, plan_.instruction_columns);
    const double tensor = row_blocks * kWgmmaRows * region.columns * depth_bytes / kProductsPerCycle;
    const double reads =
        row_blocks * (pieces * kWgmmaRows + region.columns) * depth_bytes / kSharedBytesPerCycle;
    const double shared =
        reads + rates_.shared_write_weight * loaded_bytes(plan_, shape_, region) / kSharedBytesPerCycle;

    // What one consumer does in sequence.
    const double lines = depth_bytes / kLineBytes;
    double chain = std::max(tensor, reads) / plan_.groups_per_tile() + rates_.step_cycles;
    if (plan_.short_sums == 1) {
      chain +=
          lines * plan_.row_blocks() *
          (pieces * rates_.promote_cycles + region.columns / 2.0 + rates_.fit_cycles * plan_.fits_tiles());
    } else if (plan_.fits_tiles()) {
      chain += rates_.fit_cycles;
    }
    const double coupling = plan_.cluster_tiles() > 1 ? plan_.short_sums * rates_.coupling_loss : 0;
    const double cut = plan_.short_sums == 0 ? (pieces - 1) * rates_.piece_loss : 0;
    return blend({tensor, shared, chain}, 4 * rates_.step_sharpness) * (1 + coupling + cut);
  }

  // What TMA takes for the block's own part of one step, in cycles. `at_edge` is how often that tile is the
  // last.
  [[nodiscard]] double asking(const Region& region, double at_edge) const {
    double cycles = 0;
    for (const Side side : kSides) {
      const OperandPlan& operand = plan_.operands[side];
      const std::int64_t lines = box_lines(plan_, shape_, region, side) * operand.boxes() / operand.sharers;
      const std::int64_t width = side == plan_.row_side ? plan_.tile[side] : region.columns;
      const std::int64_t rows = shape_.rows(side);
      const std::int64_t covered =
          launch_.overlaps_edge[side] ? std::max(rows, width) : round_up(rows, width * plan_.cluster[side]);
      const std::int64_t zeros = operand.k_major && lines * operand.sharers >= width
                                     ? std::min(covered - rows + lines * operand.sharers - width, lines)
                                     : 0;
      cycles += operand.panels *
                std::lerp(std::lerp(rates_.line_cycles, rates_.split_line_cycles, split_share(side)),
                          rates_.zero_line_cycles, at_edge * zeros / lines) *
                lines;
    }
    return cycles;
  }

  [[nodiscard]] double step_time(const Region& region, double tiles_per_worker) const {
    const double latency = rates_.load_latency_us +
                           rates_.multicast_latency_us * std::log2(plan_.cluster_tiles()) +
                           rates_.split_line_latency_us * std::max(split_share(kA), split_share(kB));
    return blend(
        {multiplying(region) / cycles_per_us(),
         asking(region, 1 / std::max(tiles_per_worker, 1.0)) / cycles_per_us(),
         loaded_bytes(plan_, shape_, region) / rates_.sm_bytes_per_us,
         latency / std::max(plan_.stages - rates_.held_stages * (plan_.short_sums == 2 ? 1.5 : 1), 0.5)},
        rates_.step_sharpness);
  }

  [[nodiscard]] double between_tiles() const {
    if (!plan_.is_persistent()) return rates_.start_us + rates_.late_start_us + sm_store_time();
    const double chunks = plan_.reduction == Reduction::second_kernel ? 4 * plan_.chunks()
                                                                      : plan_.chunks() - plan_.store.deferred;
    return plan_.ping_pong ? 0
                           : (rates_.tile_cycles + rates_.fit_tile_cycles * plan_.fits_tiles() +
                              chunks * plan_.consumers * rates_.chunk_cycles) /
                                 cycles_per_us();
  }

  [[nodiscard]] double sm_time() const {
    const auto workers =
        std::min<std::int64_t>(split_.workers, device_.resident_clusters[plan_.cluster_blocks()]);
    double time = 0;
    std::int64_t dealt = 0;
    for (const Region& region : launch_.regions) {
      const std::int64_t items = (region.tiles[kA] * region.tiles[kB] * shape_.batch - split_.shared_tiles) *
                                 split_.parts / plan_.cluster_parts;
      const std::int64_t own = ceil_div(dealt + items, workers) - ceil_div(dealt, workers);
      const double tile = ceil_div(split_.steps, split_.parts) * step_time(region, own) + between_tiles();
      // A tile is stored during the next one, which may have to wait for that.
      if (own > 0)
        time += tile + (own - 1) * blend({tile, stored_bytes(region) / rates_.l2_store_bytes_per_sm_us},
                                         rates_.step_sharpness);
      dealt += items;
    }
    if (split_.sharers == 0) return time - between_tiles();
    return time + share() * step_time(launch_.regions[0], 1.0 * split_.tiles / workers);
  }

  [[nodiscard]] double share() const { return ceil_div(split_.shared_tiles * split_.steps, split_.sharers); }

  // What Stream-K's workers load while they are at different places in K, and so share nothing.
  [[nodiscard]] double drifted_bytes() const {
    if (split_.sharers == 0 || split_.sharers % split_.shared_tiles == 0) return 0;
    double rows = 0;
    for (const Side side : kSides) {
      if (launch_.regions[0].tiles[other(side)] > 1) rows += plan_.tile[side] * plan_.cluster[side];
    }
    return rates_.drift_share * split_.shared_tiles * rows * shape_.k * element_bytes();
  }

  // Each group of SMs has one way to L2, which a line takes once if several of them ask for it together.
  [[nodiscard]] double l2_time() const {
    double asked = 0;
    for (const Region& region : launch_.regions) {
      const TileOrder order = make_tile_order(region.tiles, launch_.mapping);
      const double together =
          std::min<double>(wave_workers() * plan_.cluster_parts / split_.parts, order.per_batch());
      PerSide<double> readers = {};
      readers[order.across] = std::clamp<double>(together / order.band, 1, order.tiles[order.along()]);
      readers[order.along()] = std::max(together / readers[order.across], 1.0);
      for (const Side side : kSides) {
        const double groups = rates_.sm_groups * (1 - std::pow(1 - 1 / rates_.sm_groups, readers[side]));
        asked += region_bytes(region, side) * region.tiles[other(side)] * groups / readers[side] *
                 std::lerp(1.0, rates_.split_line_weight, split_share(side));
      }
    }
    return (asked * shape_.batch + drifted_bytes()) / (rates_.l2_bytes_per_sm_us * served_sms());
  }

  // The SMs whose share of the ways to L2 the blocks have. Blocks that start late take the SMs as they come
  // free, which fills some groups and leaves others empty.
  [[nodiscard]] double served_sms() const {
    return std::min<double>(
        wave_workers() * plan_.cluster_blocks() * (early_share() < 1 ? 1 : rates_.early_spread), device_.sms);
  }

  // What L2 was told to evict first may be gone before the last cluster that needs it has asked.
  [[nodiscard]] double evicted_bytes() const {
    double evicted = 0;
    for (const Side side : kSides) {
      if (plan_.operands[side].evict_first)
        evicted += operand_bytes(side) * (1 - 1.0 / launch_.regions[0].tiles[other(side)]);
    }
    return rates_.evicted_share * evicted * shape_.batch;
  }

  [[nodiscard]] double memory_time() const {
    const double lines = plan_.depth * element_bytes() / kLineBytes;
    const double read = read_bytes(launch_.mapping) +
                        drifted_bytes() * missed(operand_bytes(kA) + operand_bytes(kB)) + evicted_bytes();
    // Blocks that are in no cluster may crowd into a few groups of SMs even if they start early.
    const double asking_sms =
        plan_.cluster_blocks() > 1 ? served_sms() : std::min<double>(wave_workers(), device_.sms);
    const double time = (read * (1 + rates_.short_read_loss / lines) + outputs() * bytes(plan_.type.output)) /
                        (kMemoryEfficiency * device_.memory_bytes_per_us) *
                        (1 + rates_.unserved_loss * (1 - asking_sms / device_.sms));
    const auto workers = static_cast<std::int64_t>(wave_workers());
    const std::int64_t last_wave = split_.tiles % workers;
    if (plan_.splits_k() || split_.tiles < workers || last_wave == 0) return time;
    // The few SMs of a last wave cannot keep memory busy.
    const double one_tile = read / split_.tiles / plan_.cluster_tiles() / rates_.l2_bytes_per_sm_us;
    return time + std::max(one_tile - time * last_wave / split_.tiles, 0.0);
  }

  [[nodiscard]] double stored_bytes(const Region& region) const {
    const double tile = plan_.tile[plan_.row_side] * region.columns;
    if (plan_.reduction == Reduction::second_kernel) return 4 * tile;
    const bool is_split = plan_.column_side() == kA && region.columns % kChunkWidth != 0;
    return tile * bytes(plan_.type.output) * (is_split ? rates_.split_store_weight : 1);
  }

  [[nodiscard]] double sm_store_time() const {
    return stored_bytes(launch_.regions.back()) / std::min(plan_.cluster_parts, plan_.consumers) /
           rates_.sm_store_bytes_per_us;
  }

  // Blocks find each other while the second kernel of the product ahead still runs.
  [[nodiscard]] double cluster_start_time() const {
    return plan_.reduction == Reduction::second_kernel
               ? 0
               : rates_.cluster_start_us * std::log2(plan_.cluster_tiles());
  }

  // Where K ends early in a step, TMA makes up whole panels of zeros.
  [[nodiscard]] double tail_time() const {
    const double empty_share =
        1 - 1.0 * round_up((shape_.k - 1) % plan_.depth + 1, plan_.operands[kA].line_elements) / plan_.depth;
    return empty_share * loaded_bytes(plan_, shape_, launch_.regions[0]) / kLineBytes *
           rates_.tail_line_cycles / cycles_per_us();
  }

  [[nodiscard]] double finish_time() const {
    const double l2_rate = rates_.l2_store_bytes_per_sm_us * device_.sms;
    double time = std::max(sm_store_time(), stored_bytes(launch_.regions.back()) * wave_workers() *
                                                plan_.cluster_tiles() / l2_rate);
    if (plan_.cluster_parts > 1) {
      time += rates_.cluster_sum_us +
              (plan_.barrier_offset - plan_.cluster_sum_offset) / rates_.cluster_bytes_per_us;
    }
    if (plan_.reduction == Reduction::second_kernel) {
      const double parts = 1.0 * split_.parts / plan_.cluster_parts;
      time += rates_.second_kernel_us + parts * (rates_.part_us + outputs() * 4 / l2_rate);
    }
    if (split_.sharers > split_.shared_tiles) {  // one worker writes, and then another reads from each
      const double transfers = std::max(2.0, std::ceil(split_.steps / share()));
      time += transfers *
              (rates_.hand_over_us + 4.0 * plan_.tile[kA] * plan_.tile[kB] / rates_.hand_over_bytes_per_us);
    }
    return time;
  }

  const Plan& plan_;
  const Launch& launch_;
  const WorkSplit& split_;
  const Shape& shape_;
  const DeviceProperties& device_;
  const Rates& rates_;
};

}  // namespace

Cost estimate(const Plan& plan, const Launch& launch, const Shape& shape, const DeviceProperties& device,
              const Rates& rates) {
  return Model(plan, launch, shape, device, rates).cost();
}

int best_mapping(const Plan& plan, const Launch& launch, const Shape& shape, const DeviceProperties& device) {
  const Rates rates;
  const Model model(plan, launch, shape, device, rates);
  // The model of L2 is rough, and a band of 8 is seldom far from the best.
  constexpr int kUsual = 8;
  constexpr double kDoubt = 1.15;
  return std::ranges::min({kUsual, -8, 16, -16, 4, -4}, {}, [&](int mapping) {
    return model.read_bytes(mapping) * (mapping == kUsual ? 1 : kDoubt);
  });
}

}  // namespace heddle::hopper
