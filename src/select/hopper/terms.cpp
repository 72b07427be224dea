#include "select/hopper/terms.h"

#include <algorithm>

#include "support/math.h"

namespace heddle::hopper {
namespace {

constexpr double kSharedBytesPerCycle = 128;
constexpr double kMemoryEfficiency = 0.96;
constexpr double kLightCyclesPerUs = 1800;

}  // namespace

double multiplying_cycles(const Plan& plan, int columns, double loaded_bytes, const Rates& rates) {
  const double depth_bytes = plan.depth * bytes(plan.type.operands[kA].stored);
  const double row_blocks = ceil_div(plan.tile[plan.row_side], kWgmmaRows);
  const double pieces = ceil_div(columns, plan.instruction_columns);
  const double tensor = row_blocks * kWgmmaRows * columns * depth_bytes / kProductsPerCycle;
  const double reads = row_blocks * (pieces * kWgmmaRows + columns) * depth_bytes / kSharedBytesPerCycle;
  const double shared = reads + rates.shared_write_weight * loaded_bytes / kSharedBytesPerCycle;

  // What one consumer does in sequence.
  const double lines = depth_bytes / kLineBytes;
  double chain = std::max(tensor, reads) / plan.groups_per_tile() + rates.step_cycles;
  if (plan.short_sums == 1) {
    chain += lines * plan.row_blocks() *
             (pieces * rates.promote_cycles + columns / 2.0 + rates.fit_cycles * plan.fits_tiles());
  } else if (plan.fits_tiles()) {
    chain += rates.fit_cycles;
  }
  const double coupling = plan.cluster_tiles() > 1 ? plan.short_sums * rates.coupling_loss : 0;
  const double cut = plan.short_sums == 0 ? (pieces - 1) * rates.piece_loss : 0;
  return blend<kMultiplyingSharpness>(tensor, shared, chain) * (1 + coupling + cut);
}

double load_latency_us(const Plan& plan, const Rates& rates) {
  return rates.load_latency_us + rates.multicast_latency_us * std::log2(plan.cluster_tiles());
}

double stages_on_their_way(const Plan& plan, const Rates& rates) {
  return std::max(plan.stages - rates.held_stages * (plan.short_sums == 2 ? 1.5 : 1), 0.5);
}

double cycles_between_tiles(const Plan& plan, const Rates& rates) {
  if (plan.ping_pong) return 0;
  const double chunks =
      plan.reduction == Reduction::second_kernel ? 4 * plan.chunks() : plan.chunks() - plan.store.deferred;
  return rates.tile_cycles + rates.fit_tile_cycles * plan.fits_tiles() +
         chunks * plan.consumers * rates.chunk_cycles;
}

double stored_bytes(const Plan& plan, int columns, const Rates& rates) {
  const double tile = plan.tile[plan.row_side] * columns;
  if (plan.reduction == Reduction::second_kernel) return 4 * tile;
  const bool is_split = plan.column_side() == kA && columns % kChunkWidth != 0;
  return tile * bytes(plan.type.output) * (is_split ? rates.split_store_weight : 1);
}

double store_us(const Plan& plan, int columns, const Rates& rates) {
  return stored_bytes(plan, columns, rates) /
         (std::min(plan.cluster_parts, plan.consumers) * rates.sm_store_bytes_per_us);
}

double fixed_us(const Plan& plan, const Rates& rates) {
  // Blocks find each other while the second kernel of the product ahead still runs.
  double time = rates.start_us + (plan.reduction == Reduction::second_kernel
                                      ? rates.second_kernel_us
                                      : rates.cluster_start_us * std::log2(plan.cluster_tiles()));
  if (plan.cluster_parts > 1) {
    time +=
        rates.cluster_sum_us + (plan.barrier_offset - plan.cluster_sum_offset) / rates.cluster_bytes_per_us;
  }
  return time;
}

double hand_over_us(const Plan& plan, const Rates& rates) {
  return rates.hand_over_us + 4.0 * plan.tile[kA] * plan.tile[kB] / rates.hand_over_bytes_per_us;
}

double split_share(std::int64_t stride_bytes) {
  return 1 - 1.0 * lowest_bit(static_cast<int>(stride_bytes % kLineBytes) | kLineBytes) / kLineBytes;
}

Workload::Workload(const Problem& problem, const DeviceProperties& card, const Rates& constants)
    : type(problem.type),
      shape(problem.shape),
      device(card),
      rates(constants),
      element_bytes(bytes(type.operands[kA].stored)),
      l2_share_per_byte(1 / (rates.resident_share * device.l2_bytes)),
      memory_us_per_byte(1 / (kMemoryEfficiency * device.memory_bytes_per_us)),
      store_us_per_byte(1 / (rates.l2_store_bytes_per_sm_us * device.sms)) {
  const double row_bytes = 1.0 * shape.k * element_bytes;
  const double outputs = 1.0 * shape.m * shape.n * shape.batch;
  operand_bytes = {row_bytes * shape.m, row_bytes * shape.n};
  output_bytes = outputs * bytes(type.output);
  part_us = rates.part_us + outputs * 4 * store_us_per_byte;
  const double products = outputs * row_bytes / (kProductsPerCycle * rates.loaded_cycles_per_us * device.sms);
  const double reading = (operand_bytes[kA] + operand_bytes[kB]) * shape.batch / device.memory_bytes_per_us;
  load = raised<2>(products / (std::max(products, reading) + 2 * rates.start_us));
  us_per_cycle = 1 / std::lerp(kLightCyclesPerUs, rates.loaded_cycles_per_us, load);
}

// Each group of SMs has one way to L2, which a line takes once if several of them ask for it together.
double Workload::l2_bytes(const TileOrder& order, double together, PerSide<double> whole,
                          PerSide<double> split) const {
  together = std::min<double>(together, order.per_batch());
  PerSide<double> readers = {};
  readers[order.across] = std::clamp<double>(together / order.band, 1, order.tiles[order.along()]);
  readers[order.along()] = std::max(together / readers[order.across], 1.0);
  double sent = 0;
  for (const Side side : kSides) {
    const double sent_share =
        rates.sm_groups / std::sqrt(raised<2>(rates.sm_groups) + raised<2>(readers[side]) - 1);
    sent += whole[side] * order.tiles[other(side)] * sent_share *
            (1 + (rates.split_line_weight - 1) * split[side]);
  }
  return sent;
}

double Workload::drifted_bytes(const WorkSplit& split, int rows) const {
  if (split.sharers == 0 || split.sharers % split.shared_tiles == 0) return 0;
  return rates.drift_share * split.shared_tiles * rows * shape.k * element_bytes;
}

}  // namespace heddle::hopper
