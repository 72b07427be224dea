#include "select/hopper/cost.h"

#include <algorithm>
#include <cmath>

#include "support/math.h"

namespace heddle::hopper {
namespace {

constexpr double kProductsPerCycle = 4096;  // M times N times bytes of K, on one SM
constexpr double kSharedBytesPerCycle = 128;

double blend(std::initializer_list<double> times, double sharpness) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

double operand_bytes(const Plan& plan, const Shape& shape, Side side) {
  return 1.0 * shape.rows(side) * shape.k * shape.batch * bytes(plan.type.operands[side].stored);
}

double read_bytes(const Plan& plan, const TileOrder& order, const WorkSplit& split, const Shape& shape,
                  double resident_bytes) {
  const double bands = ceil_div(order.tiles[order.across], order.band);
  const double band_bytes =
      operand_bytes(plan, shape, order.across) / shape.batch / order.tiles[order.across] * order.band;
  const double along_bytes = operand_bytes(plan, shape, order.along()) / shape.batch;
  const double waves_per_band = 1.0 * order.band * order.tiles[order.along()] / split.workers;
  const double wave_bytes = band_bytes + along_bytes / std::max(waves_per_band, 1.0);
  const auto missed = [&](double between) { return std::clamp(between / resident_bytes - 1, 0.0, 1.0); };
  const double across_reads = 1 + std::max(waves_per_band - 1, 0.0) * missed(wave_bytes);
  const double passes = bands * std::min(waves_per_band, 1.0);
  const double along_reads = 1 + std::max(passes - 1, 0.0) * missed(along_bytes + band_bytes);
  return operand_bytes(plan, shape, order.across) * across_reads +
         operand_bytes(plan, shape, order.along()) * along_reads;
}

}  // namespace

Cost estimate(const Plan& plan, const Launch& launch, const Shape& shape, const DeviceProperties& device,
              const Rates& rates) {
  const WorkSplit& split = launch.split;
  const double depth_bytes = plan.depth * bytes(plan.type.operands[kA].stored);
  const double tile = plan.tile[kA] * plan.tile[kB];
  const double tensor = tile * depth_bytes / kProductsPerCycle;
  const int width = plan.promoted_columns != 0 ? plan.promoted_columns : plan.columns();
  const double pieces = ceil_div(plan.columns(), width);
  const double reads =
      plan.tile[plan.row_side] / kWgmmaRows * (pieces * kWgmmaRows + plan.columns()) * depth_bytes;
  const double shared = (reads + rates.shared_write_weight * plan.stage_bytes) / kSharedBytesPerCycle;
  double chain = std::max(tensor, reads / kSharedBytesPerCycle) / plan.groups_per_tile() + rates.step_cycles;
  if (plan.promoted_columns != 0)
    chain +=
        depth_bytes / kLineBytes * (pieces * plan.row_blocks() * rates.promote_cycles + plan.accumulators());
  const double resident = device.resident_clusters[plan.cluster_blocks()];
  const double crowd = std::ceil(split.workers / resident);
  const double waves = std::ceil(crowd / plan.blocks_per_sm);
  const double step =
      std::max(crowd * std::max({tensor, shared, plan.stage_bytes / rates.sm_bytes_per_cycle}),
               waves * std::max(chain, rates.load_latency_cycles / (plan.stages - 1)));
  const bool in_cluster = plan.reduction == Reduction::cluster;
  const double dealt = in_cluster ? 1 : ceil_div(split.dealt_tiles() * split.parts, split.workers);
  const double share = split.sharers == 0 ? 0 : ceil_div(split.shared_tiles * split.steps, split.sharers);
  const double steps = dealt * ceil_div(split.steps, split.parts) + share;
  const double tiles = dealt + (share == 0 ? 0 : std::ceil(share / split.steps));
  const double tile_bytes = tile * (plan.reduction == Reduction::second_kernel ? 4 : bytes(plan.type.output));
  const double store = tile_bytes / rates.store_bytes_per_cycle / plan.cluster_parts;
  const double exposed =
      plan.ping_pong ? 0 : rates.tile_cycles + store * (1 - 1.0 * plan.store.deferred / plan.chunks());
  Cost cost;
  cost.sm = (steps * step + (tiles - 1) * exposed) / rates.cycles_per_us;

  double requested = 0;
  for (const Side side : kSides)
    requested += operand_bytes(plan, shape, side) * launch.order.tiles[other(side)];
  const double outputs = 1.0 * shape.m * shape.n * shape.batch;
  const double written = outputs * bytes(plan.type.output);
  cost.l2 = (requested + written) / (rates.l2_bytes_per_sm_cycle * device.sms * rates.cycles_per_us);
  cost.memory =
      (read_bytes(plan, launch.order, split, shape, rates.resident_share * device.l2_bytes) + written) /
      (rates.memory_efficiency * device.memory_bytes_per_us);
  cost.power = rates.product_energy * outputs * shape.k * depth_bytes / plan.depth / kProductsPerCycle /
                   device.sms / rates.cycles_per_us +
               rates.l2_energy * cost.l2 + rates.memory_energy * cost.memory;

  cost.serial = (plan.blocks_per_sm > 1 ? rates.overlapped_start_us : rates.start_us) * waves +
                store / rates.cycles_per_us;
  if (in_cluster)
    cost.serial +=
        waves * (rates.cluster_sum_us + tile * 4 / rates.cluster_bytes_per_cycle / rates.cycles_per_us);
  if (plan.reduction == Reduction::second_kernel) {
    cost.serial += rates.helper_us + outputs * 4 * split.parts /
                                         (rates.l2_bytes_per_sm_cycle * device.sms * rates.cycles_per_us);
  }
  if (split.sharers > split.shared_tiles ||
      split.shared_tiles % std::max<std::int64_t>(split.sharers, 1) != 0) {
    cost.serial += (1 + std::ceil(split.steps / share)) *
                   (rates.hand_over_us / 2 + tile * 4 / rates.sm_bytes_per_cycle / rates.cycles_per_us);
  }
  cost.total = cost.serial + blend({cost.sm, cost.l2, cost.memory, cost.power}, rates.sharpness);
  return cost;
}

int best_mapping(const Plan& plan, const Launch& launch, const Shape& shape, const DeviceProperties& device) {
  int best = 1;
  double least = HUGE_VAL;
  for (const int mapping : {8, -8, 4, -4, 16, -16, 6, -6, 12, -12, 32, -32}) {
    const double read = read_bytes(plan, make_tile_order(launch.order.tiles, mapping), launch.split, shape,
                                   Rates().resident_share * device.l2_bytes);
    if (read < least) std::tie(best, least) = std::pair(mapping, read);
  }
  return best;
}

}  // namespace heddle::hopper
