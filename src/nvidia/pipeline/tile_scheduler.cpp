#include "nvidia/pipeline/tile_scheduler.h"

#include <array>
#include <optional>
#include <utility>

#include "nvidia/pipeline/reduction.h"

namespace heddle::nvidia {
namespace {

constexpr const SplitArguments& kSplit = kArguments.split;
constexpr const auto& kRegions = kArguments.regions;

// The grid has one cluster for each work item.
class SingleTileScheduler final : public TileScheduler {
 public:
  using TileScheduler::TileScheduler;

  void for_each_tile(Role /*role*/, const Body& body) override { body(data_parallel_tile(thread_.cluster)); }
};

// The clusters stay resident and take the next work item whenever they are free, or without a work queue
// round-robin.
class PersistentScheduler final : public TileScheduler {
 public:
  using TileScheduler::TileScheduler;

  void for_each_tile(Role role, const Body& body) override {
    queue_.emplace(code_, role);
    item_ = code_.integer(thread_.cluster);
    next_.reset();
    if (role == Role::consumer && plan_.finds_next_tile_early()) next_ = copy_of(place_of_item());
    code_.repeat("next_piece", [&] {
      WorkTile work = data_parallel_tile(code_.integer(item_));
      if (plan_.has_work_queue()) work.requests_next = is_queued(code_, item_ + code_.load(kSplit.clusters));
      has_advanced_ = false;
      body(work);
      find_next_tile();
      return has_item();
    });
  }

  TileCoord locate(const WorkTile& work) override {
    return next_ ? copy_of(*next_) : TileScheduler::locate(work);
  }

  void find_next_tile() override {
    if (std::exchange(has_advanced_, true)) return;
    item_.set(item_ + code_.load(kSplit.clusters));
    if (plan_.has_work_queue()) code_.when(is_queued(code_, item_), [&] { item_.set(queue_->pop()); });
    if (!next_) return;
    code_.when(has_item(), [&] {
      TileCoord found = place_of_item();
      const auto from = registers_of(found);
      const auto to = registers_of(*next_);
      for (std::size_t i = 0; i < to.size(); ++i) to[i]->set(*from[i]);
    });
  }

 private:
  static std::array<Reg*, 8> registers_of(TileCoord& tile) {
    return {&tile.cluster_tile[kA], &tile.cluster_tile[kB], &tile.first[kA], &tile.first[kB], &tile.batch,
            &tile.region,           &tile.column_tile,      &tile.columns};
  }

  TileCoord copy_of(TileCoord tile) {
    for (Reg* each : registers_of(tile)) *each = code_.integer(*each);
    return tile;
  }

  TileCoord place_of_item() { return TileScheduler::locate(data_parallel_tile(item_)); }
  Reg has_item() { return item_ < code_.load(kSplit.data_parallel_items); }

  std::optional<WorkQueue> queue_;
  Reg item_;
  std::optional<TileCoord> next_;  // the place of that item, where it is found early
  bool has_advanced_ = false;
};

// A cluster takes whole tiles round-robin, and then its range of the k tiles of the Stream-K tiles. It walks
// that range from the end, so the one tile that it does not finish comes first, and it only ever waits for
// clusters with lower numbers, which start no later. Neighbours also stay at the same K, and share operands.
class StreamKScheduler final : public TileScheduler {
 public:
  using TileScheduler::TileScheduler;

  void for_each_tile(Role /*role*/, const Body& body) override {
    const Reg item = code_.integer(thread_.cluster);
    const Reg end = range_begin(thread_.cluster + 1);
    code_.repeat("next_piece", [&] {
      const Reg is_whole = item < code_.load(kSplit.data_parallel_items);
      const WorkTile whole = data_parallel_tile(item);
      const WorkTile partial = last_tile_of_range(range_begin(thread_.cluster), end);
      const WorkTile work = {select(is_whole, whole.index, partial.index), whole.split,
                             select(is_whole, whole.first_k_tile, partial.first_k_tile),
                             select(is_whole, whole.k_tiles, partial.k_tiles)};
      item.set(select(is_whole, item + code_.load(kSplit.clusters), item));
      end.set(select(is_whole, end, end - partial.k_tiles));
      body(work);
      return (item < code_.load(kSplit.data_parallel_items)) | (end > range_begin(thread_.cluster));
    });
  }

  void fix_up(const WorkTile& work, std::span<const Reg> sums, const GemmBuilder::Body& epilogue) override {
    fix_up_stream_k(code_, work, sums, epilogue);
  }

 private:
  Reg range_begin(const Reg& cluster) {
    return code_.begin_of(kSplit.stream_k_ranges, min(cluster, code_.load(kSplit.stream_k_clusters)));
  }

  WorkTile last_tile_of_range(const Reg& begin, const Reg& end) {
    const auto [tile, last] = code_.divide(end - 1, kSplit.k_tiles);
    const Reg k_tiles = min(last + 1, end - begin);
    return {tile + code_.load(kSplit.data_parallel_tiles), code_.integer(0), last + 1 - k_tiles, k_tiles};
  }
};

// All items come from the work queue, since only the dispatcher reads the groups' ends.
class GroupScheduler final : public TileScheduler {
 public:
  using TileScheduler::TileScheduler;

  void for_each_tile(Role role, const Body& body) override {
    WorkQueue queue(code_, role);
    const Operand done = code_.label("no_more_pieces");
    const Operand next = code_.label("next_piece");
    code_.place(next);
    const GroupItem item = queue.pop_group_item();
    code_.jump_if(item.group >= code_.load(kArguments.groups.count), done);
    body(work_of(item));
    if (plan_.is_persistent()) code_.jump(next);
    code_.place(done);
  }

  void for_likely_tile(const Body& body) override {
    if (!plan_.type.cuts_output()) return;
    const Quotient item = code_.divide(thread_.cluster, kArguments.groups.per_piece);
    const Reg groups = code_.load(kArguments.groups.count);
    const Reg half_pieces = code_.load(kArguments.groups.size) / (plan_.piece_rows() / 2);
    code_.when((item.quotient < groups) & (groups >= half_pieces), [&] {
      body(work_of({item.quotient, item.remainder, code_.integer(0), code_.integer(1), code_.integer(0)}));
    });
  }

  TileCoord locate(const WorkTile& work) override {
    TileCoord tile = plan_.type.cuts_output() ? locate_in_piece(work) : TileScheduler::locate(work);
    tile.batch = work.piece.group;
    if (plan_.type.cuts_output()) return tile;
    tile.begin = work.piece.begin;
    tile.end = work.piece.end;
    tile.first_k = aligned_k(tile.begin);
    return tile;
  }

 private:
  WorkTile work_of(const GroupItem& item) {
    const auto [split, index] = plan_.reduction == Reduction::second_kernel
                                    ? code_.divide(item.place, kRegions[0].order.per_batch)
                                    : Quotient{code_.integer(0), item.place};
    WorkTile work = split_of(index, split);
    work.piece = item;
    if (!plan_.type.cuts_output()) cut_k(work);
    return work;
  }

  // A box starts at an aligned address, and a promotion at a block of the scales.
  Reg aligned_k(const Reg& k) {
    if (plan_.has_block_scales()) return k & -kScaleBlock;
    const bool runs_along_lines = plan_.operands[kA].k_major || plan_.operands[kB].k_major;
    return runs_along_lines ? k & -(kTmaAlignment / plan_.element_bytes()) : k;
  }

  // An empty range has one k tile, which the consumers mask.
  void cut_k(WorkTile& work) {
    Reg& begin = work.piece.begin;
    Reg& end = work.piece.end;
    const auto k_tiles = [&] { return (end - aligned_k(begin) + (plan_.depth - 1)) / plan_.depth; };
    if (plan_.splits_k()) {
      const Reg splits = code_.load(kSplit.global_splits) * plan_.cluster_splits;
      const Reg share = divide(k_tiles() + splits - 1, splits).quotient * plan_.depth;
      const Reg first = aligned_k(begin) + (work.split * plan_.cluster_splits + thread_.split) * share;
      begin = max(begin, first);
      end = min(end, first + share);
    }
    const Reg has_k = begin < end;
    begin = select(has_k, begin, 0);
    end = select(has_k, end, 0);
    work.first_k_tile = code_.integer(0);
    work.k_tiles = max(k_tiles(), 1);
  }

  TileCoord locate_in_piece(const WorkTile& work) {
    const Side cut = plan_.cut_side();
    const Side whole = other(cut);
    TileCoord tile{.region = code_.integer(0), .columns = code_.integer(plan_.columns())};
    Reg rows = code_.integer(plan_.tile[cut]);
    if (plan_.fits_tiles()) {
      const int step = plan_.width_step();
      const int cluster_step = step * plan_.cluster[cut];
      const Reg steps = (work.piece.end - work.piece.begin + (cluster_step - 1)) / cluster_step;
      tile.columns = rows = max(steps * step, plan_.least_columns);
    }
    if (!plan_.routing.lists_groups()) tile.is_read_again[whole] = work.piece.has_peers > 0;
    tile.cluster_tile[cut] = code_.integer(0);
    tile.begin = tile.first[cut] = work.piece.begin + thread_.block[cut] * rows;
    tile.end = max(min(work.piece.end, tile.begin + rows), tile.begin);
    tile.cluster_tile[whole] = work.index;
    tile.column_tile = work.index * plan_.cluster[whole] + thread_.block[whole];
    const Reg last = code_.load(kArguments.tile_limit[whole]) - plan_.tile[whole];
    tile.first[whole] = min(tile.column_tile * plan_.tile[whole], max(last, 0));
    return tile;
  }
};

// Sets the cluster's tile and the batch to those at `index` of a TileOrder.
void rasterise(GemmBuilder& code, const OrderArguments& order, const Reg& index, const TileCoord& tile) {
  const auto [batch, in_batch] = code.divide(index, order.per_batch);
  const auto [band, in_band] = code.divide(in_batch, order.per_band);
  const Reg whole = band < code.load(order.whole_bands);
  const Quotient in_whole = code.divide(in_band, order.band);
  const Quotient in_last = code.divide(in_band, order.last_band);
  const Reg across =
      band * code.load(order.band.value) + select(whole, in_whole.remainder, in_last.remainder);
  const Reg forward = select(whole, in_whole.quotient, in_last.quotient);

  const Reg across_m = code.load(order.across_m) > 0;
  const Reg length = select(across_m, code.load(order.tiles[kB]), code.load(order.tiles[kA]));
  const Reg along = select(equal(band & 1, 0), forward, length - 1 - forward);
  tile.cluster_tile[kA].set(select(across_m, across, along));
  tile.cluster_tile[kB].set(select(across_m, along, across));
  tile.batch.set(batch);
}

}  // namespace

WorkTile TileScheduler::data_parallel_tile(const Reg& item) {
  const Reg zero = code_.integer(0);
  const bool among_clusters = plan_.reduction == Reduction::second_kernel;
  const auto [split, index] = among_clusters ? code_.divide(item, kSplit.tiles) : Quotient{zero, item};
  return split_of(index, split);
}

WorkTile TileScheduler::split_of(const Reg& index, const Reg& split) {
  if (plan_.reduction != Reduction::second_kernel && plan_.cluster_splits == 1)
    return {index, split, split, code_.load(kSplit.k_tiles.value)};  // the split is 0
  const Reg range = split * plan_.cluster_splits + thread_.split;
  const Reg first = split_k_begin(code_, range);
  return {index, split, first, split_k_begin(code_, range + 1) - first};
}

TileCoord TileScheduler::locate(const WorkTile& work) {
  TileCoord tile{.cluster_tile = {code_.reg(Type::i32), code_.reg(Type::i32)},
                 .batch = code_.reg(Type::i32),
                 .region = code_.integer(0),
                 .columns = code_.integer(plan_.columns())};
  Reg first_strip = tile.region;
  if (plan_.fits_tiles()) {
    const Reg in_second = work.index - code_.load(kRegions[1].first_tile);
    tile.region = select(in_second < 0, tile.region, 1);
    code_.either(
        in_second < 0, [&] { rasterise(code_, kRegions[0].order, work.index, tile); },
        [&] { rasterise(code_, kRegions[1].order, in_second, tile); });
    tile.columns = load_of_region(code_, tile, &RegionArguments::columns);
    first_strip = load_of_region(code_, tile, &RegionArguments::first_strip);
  } else {
    rasterise(code_, kRegions[0].order, work.index, tile);
  }
  const Side rows = plan_.row_side;
  const Side columns = plan_.column_side();
  tile.first[rows] = ((first_strip + tile.cluster_tile[rows]) * plan_.cluster[rows] + thread_.block[rows]) *
                     plan_.tile[rows];
  tile.column_tile = tile.cluster_tile[columns] * plan_.cluster[columns] + thread_.block[columns];
  tile.first[columns] = tile.column_tile * tile.columns;
  for (const Side side : kSides) {
    const Reg limit = code_.load(kArguments.tile_limit[side]);
    const Reg last = side == rows ? limit - plan_.tile[rows] : limit - tile.columns;
    tile.first[side] = min(tile.first[side], max(last, 0));
  }
  return tile;
}

std::unique_ptr<TileScheduler> make_tile_scheduler(GemmBuilder& code) {
  if (code.plan.is_grouped()) return std::make_unique<GroupScheduler>(code);
  if (!code.plan.is_persistent()) return std::make_unique<SingleTileScheduler>(code);
  if (code.plan.reduction == Reduction::stream_k) return std::make_unique<StreamKScheduler>(code);
  return std::make_unique<PersistentScheduler>(code);
}

Reg split_k_begin(GemmBuilder& code, const Reg& range) {
  const Reg begin = code.begin_of(kSplit.split_k_ranges, range);
  if (!code.plan.has_fixed_parts) return begin;
  const Reg k_tile = begin * code.plan.part_unit_k_tiles();
  return min(k_tile, code.load(kSplit.k_tiles.value));
}

PerSide<Reg> consumer_origin(GemmBuilder& code, const TileCoord& tile) {
  PerSide<Reg> first = tile.first;
  Reg& row = first[code.plan.row_side];
  if (!code.plan.ping_pong) row = row + code.thread.warpgroup * code.plan.consumer_rows();
  return first;
}

PerSide<Reg> tile_end(GemmBuilder& code, const TileCoord& tile) {
  PerSide<Reg> end = {code.load(kArguments.rows[kA]), code.load(kArguments.rows[kB])};
  const Side columns = code.plan.column_side();
  if (code.plan.clips_chunks()) end[columns] = min(end[columns], tile.first[columns] + tile.columns);
  if (code.plan.type.cuts_output()) end[code.plan.cut_side()] = tile.end;
  return end;
}

Reg boxes_in_group(const Plan& plan, const TileCoord& tile) {
  const int lines = plan.operands[plan.cut_side()].box_lines;
  return (tile.end - tile.begin + (lines - 1)) / lines;
}

Reg load_of_region(GemmBuilder& code, const TileCoord& tile, std::uint32_t RegionArguments::* member) {
  return select(equal(tile.region, 0), code.load(kRegions[0].*member), code.load(kRegions[1].*member));
}

}  // namespace heddle::nvidia
