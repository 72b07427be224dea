#include "nvidia/select/cost.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "nvidia/select/group_sizes.h"
#include "support/math.h"

namespace heddle::nvidia {
namespace {

// The share of L2 that keeps operands for long. Each half of L2 has its own copy of a line.
constexpr double kResidentShare = 0.274;

template <unsigned kPower>
double power(double value) {
  static_assert(std::has_single_bit(kPower));
  if constexpr (kPower > 1) return power<kPower / 2>(value * value);
  return value;
}

template <unsigned kPower>
double root(double value) {
  if constexpr (kPower > 1) return root<kPower / 2>(std::sqrt(value));
  return value;
}

// The time of work that overlaps: a little more than the longest part, and the more so the closer the others.
template <unsigned kSharpness>
double overlap(auto... times) {
  return root<kSharpness>((power<kSharpness>(times) + ...));
}

// Of one batch, as TMA reads them.
double operand_bytes(const Run& run, Side side) {
  const auto [length, lines] = extents_of(run.plan.type.operands[side], run.shape, side);
  return 1.0 * run.plan.element_bytes() * length * lines;
}

// The part of an operand that a region's tiles read.
double region_bytes(const Run& run, const Region& region, Side side) {
  double strips = 0;
  for (const Region& each : run.launch.regions) strips += each.tiles[side];
  return operand_bytes(run, side) * (side == run.plan.row_side ? region.tiles[side] / strips : 1);
}

// The clusters that run at the same time.
double wave_clusters(const Run& run) {
  return std::min<double>(run.launch.split.workers,
                          run.device.resident_clusters[run.plan.cluster_blocks()] * run.plan.blocks_per_sm);
}

// L2's miss rate for data that is read again after `bytes_between` of other reads.
double miss_rate(const Run& run, double bytes_between) {
  return std::clamp(bytes_between / (kResidentShare * run.device.l2_bytes) - 1, 0.0, 1.0);
}

// The share of lines that do not start on 128 bytes, if each starts `step_bytes` after another. Such a line
// touches two lines of L2.
double misaligned_share(std::int64_t step_bytes) {
  return 1 - 1.0 * lowest_bit(static_cast<int>(step_bytes % kLineBytes) | kLineBytes) / kLineBytes;
}

class Model : Run {
 public:
  Model(const Run& run, const Rates& rates) : Run(run), rates_(rates) {}

  [[nodiscard]] Cost cost() const {
    Cost cost{.sm = sm_us(), .l2 = l2_us(), .memory = memory_us(), .serial = start_us() + finish_us()};
    double from_l2 = 0;
    for (const Side side : kSides)
      from_l2 += operand_bytes(*this, side) * launch.regions[0].tiles[other(side)] * shape.batch;
    // The nearer L2 is to being the limit, the more it matters where on the card the blocks happen to run.
    const double l2_share = std::min(cost.l2 / std::max(cost.sm, cost.memory), 1.5);
    cost.total = cost.serial + overlap<4>(overlap<8>(cost.sm, cost.l2), cost.memory) + hot_line_us() +
                 rates_.placement_loss * power<2>(l2_share) * cost.l2 + throttled_us(from_l2, cost.memory);
    return cost;
  }

  // Groups that cut M or N. The shape is their typical one. Each size of group has its own tiles and its own
  // limit, and a wave mixes a few sizes.
  [[nodiscard]] Cost cost(std::span<const GroupClass> classes) const {
    const Side cut = plan.cut_side();
    const Side whole = other(cut);
    const double weight_bytes = operand_bytes(*this, whole);
    const double row_bytes = operand_bytes(*this, cut) / shape.rows(cut);
    const double tiles_per_piece = launch.regions[0].tiles[whole];
    const double per_piece = tiles_per_piece * split_.splits / plan.cluster_splits;
    const double bandwidth = rates_.memory_efficiency * device.memory_bytes_per_us / (1 + group_read_loss());
    Cost cost;
    double apart = 0;
    double items = 0;
    double squares = 0;  // of the items' times
    double from_l2 = 0;
    for (const auto& [groups, size] : classes) {
      const double pieces = ceil_div(size, plan.piece_rows());
      Region region = launch.regions[0];
      if (plan.fits_tiles()) {
        const auto share = static_cast<int>(std::ceil(size / pieces / plan.cluster[cut]));
        region.columns = std::max(round_up(share, plan.width_step()), plan.least_columns);
      }
      const double loop = ceil_div(split_.k_tiles, split_.splits) * k_tile_us(region, 1) *
                          (1 - rates_.group_idle_gain * idle_share(size));
      const double item =
          overlap<4>(loop + tail_us(region) + between_tiles_us(region.columns) + rates_.group_item_us,
                     rates_.group_ticket_us);
      const double count = groups * pieces * per_piece;
      const double memory = groups *
                            (weight_bytes * (1 + reread_loss(pieces)) +
                             size * (row_bytes + shape.rows(whole) * output_bytes_)) /
                            bandwidth;
      from_l2 += groups * (pieces * weight_bytes + tiles_per_piece * size * row_bytes);
      cost.sm += count * item / clusters_;
      cost.memory += memory;
      apart += overlap<8>(count * item / clusters_, memory);
      items += count;
      squares += count * item * item;
    }
    // The last items leave clusters idle: for half an item's time, or for all of it if there is only one
    // wave.
    const double item = squares / (cost.sm * clusters_);
    const double unmixed = apart / overlap<8>(cost.sm, cost.memory);
    cost.sm = std::max(item, cost.sm + item / 2 * std::min(power<4>(items / clusters_), 1.0));
    cost.l2 = from_l2 / (rates_.l2_bytes_per_sm_us * device.compute_units);
    cost.serial =
        rates_.group_start_us + start_us() + finish_us() + (rates_.group_sum_weight - 1) * reduction_us();
    cost.total = cost.serial +
                 overlap<8>(cost.sm, cost.l2, cost.memory) * std::pow(unmixed, rates_.group_unmixed_power) +
                 (items > clusters_ ? rates_.group_tail_share * item : 0) +
                 load_ * rates_.group_energy * cost.memory + throttled_us(from_l2, cost.memory);
    cost.total *= 1 + rates_.group_multicast_loss * std::log2(plan.cluster_tiles());
    return cost;
  }

 private:
  // The share of the consumers that have no rows, over the tiles of a group of that size.
  [[nodiscard]] double idle_share(std::int64_t size) const {
    if (plan.cut_side() != plan.row_side) return 0;
    return 1 - 1.0 * round_up(size, plan.consumer_rows()) / round_up(size, plan.piece_rows());
  }

  // Nearly all that memory reads are the groups' weights, of which the stages may hold few bytes.
  [[nodiscard]] double group_read_loss() const {
    const OperandPlan& weight = plan.operands[other(plan.cut_side())];
    const double in_flight_us = blocks_ * (launch.stages.count - 1) * weight.panels * weight.panel_bytes() /
                                (weight.multicast * device.memory_bytes_per_us);
    return read_loss() + rates_.group_queue_us / in_flight_us;
  }

  // What a weight costs memory besides its bytes. Only one that is read once can leave L2 first.
  [[nodiscard]] double reread_loss(double pieces) const {
    if (pieces == 1 && solution.non_temporal[other(plan.cut_side())] != 0) return 0;
    return rates_.group_cached_loss + rates_.group_reread_share * (1 - 1 / pieces);
  }

  // Moving data takes power from the tensor cores.
  [[nodiscard]] double throttled_us(double from_l2, double memory_us) const {
    return load_ * (from_l2 / rates_.l2_bytes_per_lost_us + rates_.memory_energy * memory_us);
  }

  // How near the card is to its power limit, from 0 to 1. The limit is reached only if the tensor cores of
  // all SMs work nearly all the time.
  [[nodiscard]] double load() const {
    const double working = products_us_ / (std::max(products_us_, reading_us_) + rates_.idle_us);
    return power<2>(working * std::min(blocks_ / device.compute_units, 1.0));
  }

  // Where lines run along the columns, tiles that are no whole number of lines wide straddle them.
  [[nodiscard]] double straddling(Side side) const {
    if (side != plan.column_side() || plan.operands[side].k_major) return 0;
    double share = 0;
    for (const Region& region : launch.regions) {
      if (region.columns < shape.rows(side))
        share = std::max(share, misaligned_share(region.columns * plan.element_bytes()));
    }
    return share;
  }

  // How misaligned an operand's lines are. One that starts inside a sector of 32 bytes counts more than
  // fully, since it touches one more sector too.
  [[nodiscard]] double misaligned(Side side) const {
    const OperandType& type = plan.type.operands[side];
    const double share = std::max(
        type.is_packed() ? 0 : misaligned_share(launch.operands[side].leading * plan.element_bytes()),
        straddling(side));
    return share + (share > 0.75 ? rates_.split_sector_weight : 0);
  }

  // ---- One k tile on one SM ----

  // The block scales along wgmma's columns that a thread reads for one promotion.
  [[nodiscard]] double scale_loads(int columns) const {
    return columns / std::max(4.0, 1.0 * plan.scales[plan.column_side()].run);
  }

  // What FitTiles adds to a k tile of a packed weight: a pause at its end, or a branch for each part.
  [[nodiscard]] double narrowed_decode_cycles() const {
    if (plan.loops_for_each_width()) return rates_.group_decode_drain_cycles;
    return plan.fits_tiles() * rates_.group_decode_fit_cycles * plan.depth / plan.decoded_depth;
  }

  // The consumers' cycles. All blocks of an SM share its tensor cores, its shared memory's bandwidth and the
  // ALUs that decode a packed operand. One consumer's own chain of instructions can be the limit too.
  [[nodiscard]] double multiply_cycles(int columns, double loaded) const {
    const double depth_bytes = plan.depth * plan.element_bytes();
    const double rows = plan.tile[plan.row_side];
    const double wgmmas = ceil_div(columns, plan.instruction_columns);
    const double decoded =
        plan.decoded_depth != 0 ? rows * plan.depth : 0;  // into registers, not shared memory
    const double tensor = rows * columns * depth_bytes / kProductsPerCycle;
    const double row_reads = decoded > 0 ? 0 : wgmmas * kWgmmaRows;
    const double reads = rows / kWgmmaRows * (row_reads + columns) * depth_bytes / kSharedBytesPerCycle;
    const double shared = reads + rates_.shared_write_weight * loaded / kSharedBytesPerCycle;
    // Decoding also takes issue slots from wgmma.
    const double on_sm = overlap<32>(
        tensor + rates_.decode_tensor_cycles * decoded, shared,
        decoded / rates_.sm_decodes_per_cycle + (decoded > 0 ? rates_.decode_issue_share * tensor : 0));

    double chain = overlap<2>(std::max(tensor, reads), decoded / rates_.warpgroup_decodes_per_cycle) /
                       plan.consumers_per_tile() +
                   (plan.ping_pong ? rates_.ping_pong_cycles : rates_.k_tile_cycles);
    const double promotions = depth_bytes / kLineBytes * plan.row_blocks();
    const double branch = rates_.fit_cycles * plan.fits_tiles();
    if (plan.promotion_buffers == 0) chain += branch;
    if (plan.promotion_buffers == 1)
      chain += promotions * (wgmmas * rates_.promote_cycles + columns / 2.0 + branch);
    if (plan.has_block_scales())
      chain += promotions * (wgmmas * rates_.scale_cycles + scale_loads(columns) * rates_.scale_load_cycles);
    if (decoded > 0) chain += rates_.decode_k_tile_cycles + narrowed_decode_cycles();
    const double loss =
        plan.promotion_buffers > 0 ? rates_.promotion_loss : (wgmmas - 1) * rates_.extra_wgmma_loss;
    // A third consumer fills some of the gaps that scaling leaves in the tensor cores' work.
    const double scaling = !plan.has_block_scales()
                               ? 0
                               : (rates_.scale_loss + rates_.scale_load_loss * scale_loads(columns)) * 2 /
                                     std::max(plan.consumers, 2);
    // It does the same where a group's tile is bound by decoding.
    const double pauses = plan.is_grouped() * rates_.group_decode_loss / (plan.consumers * sharing_) *
                          std::min(decoded / rates_.sm_decodes_per_cycle / tensor, 1.0);
    return overlap<32>(sharing_ * on_sm, chain) * (1 + loss + scaling + pauses);
  }

  // TMA's cycles for the block's own slice. It is slow on lines that are misaligned, and on those beyond the
  // operand, which it fills with zeros. `at_edge` is the share of the block's tiles that have such lines.
  [[nodiscard]] double tma_cycles(const Region& region, double at_edge) const {
    double cycles = 0;
    for (const Side side : kSides) {
      const OperandPlan& operand = plan.operands[side];
      const std::int64_t all_lines = box_lines(plan, shape, region, side) * loaded_boxes(plan, region, side);
      const double lines = 1.0 * all_lines / operand.multicast;
      const std::int64_t width = side == plan.row_side ? plan.tile[side] : region.columns;
      const std::int64_t rows = shape.rows(side);
      const std::int64_t covered =
          launch.overlaps_edge[side] ? std::max(rows, width) : round_up(rows, width * plan.cluster[side]);
      double zeros = all_lines >= width ? std::min((covered - rows + all_lines - width) / lines, 1.0) : 0;
      if (!operand.k_major) zeros = std::min(1.0 * (covered - rows) / width, 1.0) * rates_.zero_panel_weight;
      if (plan.type.operands[side].is_packed() || plan.type.cuts_rows(side)) zeros = 0;
      if (!operand.k_major && rows < plan.line_elements()) cycles += lines * rates_.narrow_line_cycles;
      const double line = std::lerp(rates_.line_cycles, rates_.misaligned_line_cycles, misaligned_[side]);
      cycles += operand.panels *
                (rates_.box_cycles + lines * std::lerp(line, rates_.zero_line_cycles, at_edge * zeros));
    }
    return cycles * (looks_ahead_ ? rates_.look_ahead_tma_weight : 1);
  }

  // From a stage's request to its arrival.
  [[nodiscard]] double latency_us(double loaded) const {
    return rates_.load_latency_us * (looks_ahead_ ? rates_.look_ahead_latency_weight : 1) +
           loaded / rates_.stage_bytes_per_us +
           rates_.multicast_latency_us * std::log2(plan.cluster_tiles()) +
           rates_.misaligned_latency_us * std::max(misaligned_[kA], misaligned_[kB]);
  }

  [[nodiscard]] double k_tile_us(const Region& region, double tiles_per_cluster) const {
    const double loaded = loaded_bytes(plan, shape, region);
    // A stage that is being multiplied is not in flight.
    const double in_flight =
        std::max(launch.stages.count - rates_.held_stages * (plan.promotion_buffers == 2 ? 1.5 : 1), 0.5);
    const double arrival = latency_us(loaded) / in_flight;
    const double steady =
        overlap<8>(multiply_cycles(region.columns, loaded) * us_per_cycle_,
                   sharing_ * tma_cycles(region, 1 / std::max(tiles_per_cluster, 1.0)) * us_per_cycle_,
                   sharing_ * loaded / rates_.sm_bytes_per_us, arrival);
    // Some loads take far longer than the mean, the more so the busier memory is and the less L2 holds. Few
    // stages cannot bridge that.
    const double busy = std::min(reading_us_ / products_us_, 1.0);
    const double stalls =
        (rates_.stall_loss + (plan.cluster_tiles() == 1 ? rates_.drift_stall_loss * drift_ : 0)) *
        (1 + rates_.busy_stall_weight * busy +
         rates_.cold_stall_weight * miss_rate(*this, input_bytes_ / 3)) *
        (looks_ahead_ ? rates_.look_ahead_stall_weight : 1);
    return steady * (1 + rates_.look_ahead_loss * looks_ahead_ + stalls * power<2>(arrival / steady));
  }

  // ---- The busiest SM ----

  [[nodiscard]] double stored_bytes(int columns) const {
    const Side side = plan.row_side;
    const double tile = 1.0 * std::min<std::int64_t>(plan.tile[side], shape.rows(side)) *
                        std::min<std::int64_t>(columns, shape.rows(other(side)));
    if (plan.reduction == Reduction::second_kernel) return 4 * tile;
    // A tile that ends inside a chunk has misaligned lines, or lines that TMA has to leave out.
    columns /= plan.type.row_parts(other(side));
    const double clipped = columns > kChunkWidth ? round_up(columns, kChunkWidth) - columns : 0;
    const double weight = side == kA                   ? 1 + rates_.clipped_line_weight * clipped / columns
                          : columns % kChunkWidth != 0 ? rates_.misaligned_store_weight
                                                       : 1;
    const double by_stride = misaligned_share(shape.d.leading * bytes(plan.type.output));
    return tile * output_bytes_ * (weight + rates_.misaligned_stride_weight * power<4>(by_stride));
  }

  // A gate's exponentials and reciprocals, which few lanes of an SM compute.
  [[nodiscard]] double gate_us(int columns) const {
    if (!plan.type.epilogue.has_glu() || plan.reduction == Reduction::second_kernel) return 0;
    return rates_.gate_cycles * plan.tile[plan.row_side] * columns * us_per_cycle_;
  }

  // The time that an SM takes to store a tile when no main loop hides it. Under ClusterSplitU, each
  // consumer's rows are stored by another block.
  [[nodiscard]] double store_us(int columns) const {
    return gate_us(columns) + plan.row_blocks() * ceil_div(columns, kChunkWidth) * rates_.last_chunk_us +
           stored_bytes(columns) /
               (std::min(plan.sum_owners(), plan.consumers) * rates_.sm_store_bytes_per_us);
  }

  // The tensor cores idle between two main loops, unless another consumer has them meanwhile.
  [[nodiscard]] double between_tiles_us(int columns) const {
    if (!plan.is_persistent()) return rates_.next_block_us + store_us(columns);
    if (plan.ping_pong) return rates_.ping_pong_tile_cycles * us_per_cycle_;
    const int chunks =
        plan.store.route == StoreRoute::direct ? 4 * plan.chunks() : plan.chunks() - plan.store.deferred;
    const double masking = plan.type.grouping == Grouping::k ? rates_.group_mask_us : 0;
    return masking + gate_us(columns) +
           (rates_.tile_cycles + rates_.fit_tile_cycles * plan.fits_tiles() +
            chunks * plan.consumers * rates_.chunk_cycles) *
               us_per_cycle_;
  }

  // Where K ends early in the last k tile, TMA fills the rest with zeros.
  [[nodiscard]] double tail_us(const Region& region) const {
    const std::int64_t left = (shape.k - 1) % plan.depth + 1;
    double cycles = 0;
    for (const Side side : kSides) {
      const OperandPlan& operand = plan.operands[side];
      const double filled = operand.k_major ? round_up(left, plan.line_elements()) : left;
      const double lines =
          1.0 * loaded_boxes(plan, region, side) * box_lines(plan, shape, region, side) / operand.multicast;
      cycles += lines * ((1 - filled / plan.depth) * operand.panels * rates_.tail_line_cycles +
                         (filled > left ? rates_.cut_line_cycles : 0));
    }
    return cycles * us_per_cycle_;
  }

  [[nodiscard]] double sm_us() const {
    const auto clusters = static_cast<std::int64_t>(clusters_);
    double time = 0;
    std::int64_t assigned = 0;
    for (const Region& region : launch.regions) {
      const std::int64_t items = (region.tiles[kA] * region.tiles[kB] * shape.batch - split_.stream_k_tiles) *
                                 split_.splits / plan.cluster_splits;
      const std::int64_t own = ceil_div(assigned + items, clusters) - ceil_div(assigned, clusters);
      const double tile = ceil_div(split_.k_tiles, split_.splits) * k_tile_us(region, own) + tail_us(region) +
                          between_tiles_us(region.columns);
      // A tile is stored during the next one, which may have to wait for that.
      const double storing = stored_bytes(region.columns) / rates_.l2_store_bytes_per_sm_us;
      if (own > 0) time += tile + (own - 1) * overlap<8>(tile, storing, rates_.producer_tile_us);
      assigned += items;
    }
    const Region& last = launch.regions.back();
    if (split_.stream_k_workers == 0) return std::max(time - between_tiles_us(last.columns), 0.0);
    return time + split_.longest_stream_k_range() * k_tile_us(last, 1.0 * split_.tiles / clusters);
  }

  // ---- L2 and memory ----

  // The bytes that Stream-K's clusters load while they are at different places in K, and so share nothing.
  [[nodiscard]] double skewed_bytes() const {
    if (split_.stream_k_workers == 0 || split_.stream_k_workers % split_.stream_k_tiles == 0) return 0;
    double row_bytes = 0;
    for (const Side side : kSides) {
      if (launch.regions[0].tiles[other(side)] > 1)
        row_bytes += plan.tile[side] * plan.cluster[side] * operand_bytes(*this, side) / shape.rows(side);
    }
    return rates_.skew_share * split_.stream_k_tiles * row_bytes;
  }

  // Blocks that are in no cluster lie near those that follow them, and read the same rows of one operand at
  // the same time.
  [[nodiscard]] bool is_shared_by_neighbours(const TileOrder& order, Side side) const {
    return plan.cluster_blocks() == 1 && plan.reduction != Reduction::stream_k &&
           side == (order.band > 1 ? order.along() : order.across);
  }

  // A line that distant SMs ask for before memory has delivered it costs more than a hit.
  [[nodiscard]] double contended_bytes() const {
    const TileOrder order = make_tile_order(launch.regions[0].tiles, launch.mapping);
    double contended = 0;
    for (const Side side : kSides) {
      const double share = is_shared_by_neighbours(order, side) ? rates_.neighbour_share : 1;
      const double readers = std::max(order.tiles[other(side)] * share, 1.0);
      contended += operand_bytes(*this, side) * (readers - 1) / (readers + rates_.contending_readers);
    }
    return contended * shape.batch;
  }

  // One slice of L2 serves all requests for a line, in turn. Short rows share a line, and ask for it apart.
  // Blocks that decode ask too seldom for that to show.
  [[nodiscard]] double hot_line_us() const {
    if (plan.decoded_depth != 0) return 0;
    double requests = 0;
    for (const Side side : kSides) {
      const double readers = std::min<double>(launch.regions[0].tiles[other(side)], 2 * clusters_);
      const double row_bytes = launch.operands[side].leading * plan.element_bytes();
      const double rows_per_line = kLineBytes / std::clamp<double>(row_bytes, kTmaAlignment, kLineBytes);
      requests = std::max(requests, readers * (1 + rates_.short_row_weight * (rows_per_line - 1)));
    }
    return requests * (rates_.hot_line_us + rates_.hot_k_tile_us * split_.k_tiles * plan.depth /
                                                plan.line_elements() / split_.splits);
  }

  // Each group of SMs has one path to L2. A line that several of its SMs request together takes it once, as
  // long as they keep in step. Neighbouring blocks lie in fewer groups than others.
  [[nodiscard]] double l2_us() const {
    double sent = 0;
    for (const Region& region : launch.regions) {
      const TileOrder order = make_tile_order(region.tiles, launch.mapping);
      const PerSide<double> readers = order.readers(clusters_ * plan.cluster_splits / split_.splits);
      for (const Side side : kSides) {
        const double groups =
            (is_shared_by_neighbours(order, side) ? rates_.neighbour_groups : rates_.sm_groups) *
            (1 + rates_.drift_groups * drift_);
        const double share = groups / std::sqrt(power<2>(groups) + power<2>(readers[side]) - 1);
        sent += region_bytes(*this, region, side) * order.tiles[other(side)] *
                std::lerp(share, 1.0, rates_.unshared_share) *
                (1 + rates_.misaligned_line_weight * misaligned_[side]);
      }
    }
    const double sms = std::min<double>(blocks_ * rates_.sm_spread, device.compute_units);
    // Consumers that take turns load at an even pace, with no pause between tiles to make up for.
    if (plan.ping_pong) sent *= rates_.ping_pong_l2_weight;
    return overlap<4>((sent * shape.batch + skewed_bytes()) / (rates_.l2_bytes_per_sm_us * sms),
                      contended_ / (rates_.crossing_bytes_per_sm_us * device.compute_units));
  }

  // Memory is fastest with long contiguous reads of whole lines.
  [[nodiscard]] double read_loss() const {
    const Side larger = operand_bytes(*this, kA) >= operand_bytes(*this, kB) ? kA : kB;
    const OperandPlan& operand = plan.operands[larger];
    if (operand.k_major)
      return rates_.short_read_loss / operand.panels + rates_.misaligned_read_loss * misaligned_[larger];
    // Along M or N, neighbouring tiles continue each other's reads, unless Stream-K has them at another K.
    return (split_.stream_k_workers > 0 ? rates_.scattered_read_loss : rates_.short_read_loss) /
               operand.panels +
           rates_.overlapping_read_loss * straddling(larger);
  }

  [[nodiscard]] double memory_us() const {
    const double read = bytes_from_memory(*this, launch.mapping) +
                        skewed_bytes() * miss_rate(*this, input_bytes_) +
                        rates_.contended_weight * contended_;
    // Stores are slower if each tile has only a short run of each line of D, or fixed shares drift apart.
    const double written =
        outputs_ * output_bytes_ *
        (rates_.write_weight + rates_.short_write_bytes / (plan.tile[kA] * plan.cluster[kA] * output_bytes_) +
         rates_.ping_pong_write_loss * plan.ping_pong * miss_rate(*this, outputs_ * output_bytes_ / 2));
    // Memory is fastest when all SMs ask, and have many loads in flight.
    const double idle_sms = std::max(1 - blocks_ / device.compute_units, 0.0);
    const double in_flight_us = blocks_ * launch.stages.count * loaded_bytes(plan, shape, launch.regions[0]) /
                                device.memory_bytes_per_us;
    const double time = (read * (1 + read_loss() + rates_.look_ahead_read_loss * looks_ahead_) + written) *
                        (1 + rates_.idle_sm_loss * idle_sms + rates_.queue_us / in_flight_us) /
                        (rates_.memory_efficiency * device.memory_bytes_per_us);

    // The few SMs of a last wave cannot keep memory busy.
    const auto clusters = static_cast<std::int64_t>(clusters_);
    const std::int64_t last_wave = split_.tiles % clusters;
    if (plan.splits_k() || split_.tiles < clusters || last_wave == 0) return time;
    const double one_tile = read / split_.tiles / plan.cluster_tiles() / rates_.lone_sm_bytes_per_us;
    return time + std::max(one_tile - time * last_wave / split_.tiles, 0.0);
  }

  // ---- Before the first main loop, and after the last ----

  [[nodiscard]] double start_us() const {
    const double first_loads = std::min<double>(launch.stages.count, ceil_div(split_.k_tiles, split_.splits));
    const double set_up = rates_.start_us + rates_.cluster_start_us * (plan.cluster_tiles() > 1) +
                          rates_.persistent_start_us * plan.is_persistent() +
                          rates_.fit_start_us * plan.fits_tiles() + rates_.block_start_us * blocks_ +
                          rates_.stage_start_us * launch.stages.count + rates_.first_load_us * first_loads;
    // Nothing is multiplied until the first stage has arrived, which waits behind the other blocks' first
    // loads. A block that decodes is hardly faster than memory, and so never makes up for that.
    const double stage = loaded_bytes(plan, shape, launch.regions[0]);
    const double burst = first_loads * stage * blocks_;
    return set_up + stage / rates_.first_stage_bytes_per_us +
           (plan.decoded_depth != 0 ? rates_.burst_share * burst / device.memory_bytes_per_us : 0);
  }

  [[nodiscard]] double reduction_us() const {
    double time = 0;
    if (plan.cluster_splits > 1) {
      const double received = ceil_div(plan.consumers, plan.sum_owners()) * (plan.cluster_splits - 1.0) *
                              plan.consumer_sum_bytes();
      time += rates_.cluster_sum_us + plan.consumers * plan.consumer_sum_bytes() / rates_.sent_bytes_per_us +
              received / rates_.cluster_bytes_per_us;
    }
    if (plan.reduction == Reduction::second_kernel) {
      const double one_split =
          rates_.split_us + 4 * outputs_ / (rates_.sum_bytes_per_sm_us * device.compute_units);
      const double splits = 1.0 * split_.splits / plan.cluster_splits;
      const double sum_bytes = 4 * outputs_ * splits;
      // Sums that L2 cannot keep go to memory and back.
      time += rates_.second_kernel_us + one_split * splits +
              sum_bytes * miss_rate(*this, sum_bytes) / device.memory_bytes_per_us;
    }
    if (plan.reduction == Reduction::stream_k) time += rates_.stream_k_us;
    if (split_.stream_k_workers > split_.stream_k_tiles) {
      // One cluster writes its sums, and then the tile's owner reads those of each peer in turn.
      const auto transfers =
          std::max<std::int64_t>(2, ceil_div(split_.k_tiles, split_.longest_stream_k_range()));
      time +=
          transfers * (rates_.fix_up_us + 4.0 * plan.tile[kA] * plan.tile[kB] / rates_.fix_up_bytes_per_us);
    }
    return time;
  }

  [[nodiscard]] double finish_us() const {
    const int columns = launch.regions.back().columns;
    const double last_wave = stored_bytes(columns) * clusters_ * plan.cluster_tiles();
    // The last k tile is multiplied when nothing is left to load.
    return multiply_cycles(columns, 0) * us_per_cycle_ + reduction_us() +
           std::max(store_us(columns),
                    last_wave / (rates_.last_store_bytes_per_sm_us * device.compute_units));
  }

  const Rates& rates_;
  const WorkSplit& split_ = launch.split;
  double input_bytes_ = operand_bytes(*this, kA) + operand_bytes(*this, kB);
  double outputs_ = 1.0 * shape.m * shape.n * shape.batch;
  double output_bytes_ =
      1.0 * bytes(plan.type.output) / plan.type.row_parts(kA);  // for each of them; a gate joins two
  double clusters_ = wave_clusters(*this);
  double blocks_ = clusters_ * plan.cluster_blocks();
  // The blocks on the busiest SM.
  double sharing_ = std::ceil(clusters_ / device.resident_clusters[plan.cluster_blocks()]);
  // The share of the tiles whose blocks are out of step: all but those of the first wave, or all under
  // Stream-K.
  double drift_ = split_.stream_k_workers > 0 ? 1 : 1 - clusters_ / std::max(1.0 * split_.tiles, clusters_);
  // The least that the tensor cores and memory need.
  double products_us_ = outputs_ * shape.k * plan.element_bytes() /
                        (kProductsPerCycle * rates_.loaded_cycles_per_us * device.compute_units);
  double reading_us_ = least_memory_us(*this);
  bool looks_ahead_ = solution.look_ahead > 0;
  PerSide<double> misaligned_ = {misaligned(kA), misaligned(kB)};
  double contended_ = contended_bytes();
  double load_ = load();
  double us_per_cycle_ = 1 / std::lerp(rates_.light_cycles_per_us, rates_.loaded_cycles_per_us, load_);
};

}  // namespace

Cost estimate(const Run& run, const Rates& rates) {
  if (!run.plan.is_grouped()) return Model(run, rates).cost();
  const Problem problem = {run.plan.type, run.shape};
  const Shape shape = typical_shape(problem);
  Launch launch = run.launch;
  const Run typical{run.plan, launch, shape, run.device, run.solution};
  if (run.plan.type.cuts_output()) return Model(typical, rates).cost(expected_groups(problem));
  launch.split.k_tiles = ceil_div(shape.k + run.plan.depth / 2, run.plan.depth);
  return Model(typical, rates).cost();
}

double least_memory_us(const Run& run) {
  return (operand_bytes(run, kA) + operand_bytes(run, kB)) * run.shape.batch / run.device.memory_bytes_per_us;
}

// A band of tiles reads its own rows of one operand in every wave, and all of the other operand once. A line
// that is read again hits L2 if little enough was read in between.
double bytes_from_memory(const Run& run, int mapping) {
  const double waves_per_tile = run.launch.split.splits / (run.plan.cluster_splits * wave_clusters(run));
  const double columns = operand_bytes(run, run.plan.column_side());
  // A second region reads all columns again.
  double read = (run.launch.regions.size() - 1.0) * columns * (miss_rate(run, columns) - 1);
  for (const Region& region : run.launch.regions) {
    const PerSide<double> whole = {region_bytes(run, region, kA), region_bytes(run, region, kB)};
    const double waves = waves_per_tile * region.tiles[kA] * region.tiles[kB];
    read += whole[kA] + whole[kB];
    if (waves <= 1) continue;
    const TileOrder order = make_tile_order(region.tiles, mapping);
    const double bands = ceil_div(order.tiles[order.across], order.band);
    const double along = whole[order.along()];
    const double own = whole[order.across] / bands;
    if (waves > bands) read += own * (waves - bands) * miss_rate(run, own + along * bands / waves);
    read += along * (std::min(bands, waves) - 1) * miss_rate(run, own + along);
  }
  return read * run.shape.batch;
}

}  // namespace heddle::nvidia
