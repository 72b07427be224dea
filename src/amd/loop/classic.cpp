// A trip is listed here in its unscheduled order, which is that of ScheduleIterAlg 0:
//
//   loads of the next block                      with PrefetchGlobalRead 1
//   k steps, each followed by the reads that are due
//   at the turn, behind this block's last read:
//     release barrier                            if its buffer is about to be overwritten
//     LDS writes of the next block, each followed by its load of the block after; or loads straight into LDS
//     publish barrier
//   the remaining k steps, followed by reads of the next block
#include "amd/loop/classic.h"

#include <algorithm>

#include "amd/loop/pipeline.h"
#include "amd/loop/read_plan.h"
#include "amd/order/trip_order.h"

namespace heddle::amd {
namespace {

enum Stream : std::uint8_t { kLoadStream, kWriteStream, kBarrierStream, kFirstReadStream };

class ClassicLoop {
 public:
  explicit ClassicLoop(Feeds& feeds)
      : feeds_(feeds),
        plan_(feeds.context.plan),
        solution_(plan_.solution),
        k_steps_(plan_.tile.k_steps()),
        ahead_(solution_.prefetch_global_read),
        reads_(plan_reads(feeds)) {
    for (const Feed& feed : feeds.all) {
      if (feed.uses_lds()) loaded_.push_back(&feed);
    }
    const auto rank = [&](const Feed* feed) {
      const int place = feed->tensor.content == Content::metadata ? 4
                        : feed->tensor.is_scale()                 ? 1 + feed->tensor.side
                                                                  : 3 * feed->tensor.side;
      return solution_.swap_global_read_order != 0 ? -place : place;
    };
    std::ranges::sort(loaded_, {}, rank);
  }

  void emit(const Scalar& blocks) {
    Pipeline pipeline{.ahead = ahead_, .trip = [this](int /*copy*/, int remaining) {
                        return order_trip(plan_, list_trip(remaining));
                      }};
    if (ahead_ > 0) {
      pipeline.first_loads = first_loads();
      pipeline.first_reads = first_reads();
    }
    for (int block = 1; block < ahead_; ++block) {
      Trip trip;
      add_advances(trip);
      add_transfers(trip, {.loads = true});
      pipeline.later_loads.push_back(std::move(trip.steps).serial());
    }
    emit_pipeline(feeds_, pipeline, blocks);
  }

 private:
  static void add(Trip& trip, std::vector<int>& part, std::vector<Code> pieces, int stream,
                  const std::vector<int>& after = {}) {
    const int first = trip.steps.size();
    trip.steps.add(std::move(pieces), stream, after);
    for (int index = first; index < trip.steps.size(); ++index) part.push_back(index);
  }

  // With more than one block ahead an advance comes before its loads, and otherwise behind them.
  void add_advances(Trip& trip) const {
    for (const Feed* feed : loaded_) {
      add(trip, trip.advances, feeds_.advance(*feed, 0), -1);
      if (feed->loader && feed->tensor.writes_lds_itself())
        add(trip, trip.advances, feed->loader->next_buffer(), kLoadStream);
    }
  }

  struct Parts {
    bool writes = false;
    bool loads = false;  // of both kinds, unless
    bool staged_only = false;
    bool direct_only = false;
  };

  void add_transfers(Trip& trip, const Parts& parts) const {
    std::size_t staged = 0;
    for (const Feed* feed : loaded_) {
      const bool direct = feed->tensor.writes_lds_itself();
      if (direct ? parts.staged_only || !parts.loads : parts.direct_only) continue;
      for (int i = 0; i < feed->tensor.loads; ++i) {
        if (!direct && staged == trip.staged.size()) trip.staged.emplace_back();
        Trip::Transfer& transfer = direct ? trip.direct.emplace_back() : trip.staged[staged++];
        if (parts.writes) add(trip, transfer.writes, feed->loader->write(i), kWriteStream, {trip.release});
        if (parts.loads)
          add(trip, transfer.load, feed->loader->load(i), direct ? kLoadStream : -1,
              {direct ? trip.release : -1});
      }
      if (parts.writes && !direct) add(trip, trip.write_advances, feed->loader->next_buffer(), kWriteStream);
    }
  }

  // The barrier that publishes a block also hands back the buffer before it, unless there is one for that
  // alone.
  void add_publish(Trip& trip) const {
    std::vector<int> after = lds_reads_;
    for (const Trip::Transfer& transfer : trip.staged)
      after.insert(after.end(), transfer.writes.begin(), transfer.writes.end());
    for (const Trip::Transfer& transfer : trip.direct) {
      if (ahead_ < 2 || solution_.schedule_gr_over_barrier == 0) after.push_back(transfer.load.back());
    }
    if (!loaded_.empty()) trip.publish = trip.steps.add(feeds_.barrier(), kBarrierStream, after);
  }

  void add_release(Trip& trip) const {
    if (reads_.releases) trip.release = trip.steps.add(feeds_.barrier(), kBarrierStream, lds_reads_);
  }

  void add_turn(Trip& trip, int remaining) const {
    const bool staged =
        std::ranges::any_of(loaded_, [](const Feed* feed) { return feed->tensor.route == Route::staged; });
    const bool loads = remaining > ahead_;
    const bool one_buffer = plan_.tensors.front().ring.buffers == 1;
    if (loads || (staged && one_buffer)) add_release(trip);
    if (ahead_ == 1 && one_buffer) add_transfers(trip, {.loads = true, .direct_only = true});
    add_transfers(trip, {.writes = true, .loads = loads && ahead_ > 1});
    if (ahead_ == 1) add_advances(trip);
    add_publish(trip);
  }

  void add_next_buffer(Trip& trip, std::size_t i) const {
    const Feed& feed = feeds_.all[i];
    add(trip, trip.read_advances, feed.uses_lds() ? feed.reader->next_buffer() : feeds_.advance(feed, 0),
        kFirstReadStream + static_cast<int>(i));
  }

  // The first fragment of each tensor goes first, so that the first matrix instruction can start early.
  void add_reads(Trip& trip, int behind, bool wrapping) {
    for (const bool first : {true, false}) {
      for (std::size_t i = 0; i < reads_.chunks.size(); ++i) {
        const Chunks& chunks = reads_.chunks[i];
        const Feed& feed = feeds_.all[i];
        for (int chunk = 0; chunk < chunks.count; ++chunk) {
          if (chunks.wraps(chunk) != wrapping) continue;
          if (behind != kEveryStep &&
              behind != std::max(chunks.listed_behind(chunk), wrapping && feed.uses_lds() ? reads_.turn : -1))
            continue;
          if (first && wrapping && chunk == 0 && behind != kEveryStep) add_next_buffer(trip, i);
          add_chunk(trip, i, chunk, first, wrapping);
        }
      }
    }
  }

  void add_chunk(Trip& trip, std::size_t i, int chunk, bool first, bool wrapping) {
    const Chunks& chunks = reads_.chunks[i];
    const Feed& feed = feeds_.all[i];
    const std::vector<Reg>& set = chunks.sets[chunk % chunks.sets.size()];
    const int due = chunks.due(chunk);
    std::vector<int> unordered;
    std::vector<int>& part = !feed.uses_lds() ? unordered
                             : wrapping       ? trip.wraps[due + k_steps_]
                                              : trip.reads[chunk == 0 ? -1 : due];
    for (int n = first ? 0 : 1; n < (first ? 1 : std::ssize(set)); ++n) {
      const std::vector<int> after = {feed.uses_lds() ? trip.publish : -1};
      add(trip, part, feed.reader->read({n * feed.tensor.fragment.tiles, chunk * chunks.depth}, set[n]),
          kFirstReadStream + static_cast<int>(i), after);
      if (feed.uses_lds() && !wrapping) lds_reads_.push_back(trip.steps.size() - 1);
    }
  }

  // B tile by B tile; under ForceUnrollSubIter that is done for each quarter in turn.
  [[nodiscard]] std::vector<PerSide<int>> tile_order() const {
    const PerSide<int> tiles = plan_.tile.wave_tiles;
    std::vector<PerSide<int>> order;
    for (int n = 0; n < tiles[kB]; ++n) {
      for (int m = 0; m < tiles[kA]; ++m) order.push_back({m, n});
    }
    const auto quarter = [&](const PerSide<int>& at) {
      return std::pair(2 * at[kB] / tiles[kB], 2 * at[kA] / tiles[kA]);
    };
    if (solution_.force_unroll_sub_iter) std::ranges::stable_sort(order, {}, quarter);
    return order;
  }

  void add_k_step(Trip& trip, int step) {
    std::vector<std::map<int, Reader::Input>> inputs(reads_.chunks.size());
    std::vector<const Reader::Input*> chosen(reads_.chunks.size());
    std::vector<int>& packs = trip.packs.emplace_back();
    for (const PerSide<int>& tiles : tile_order()) {
      for (std::size_t i = 0; i < reads_.chunks.size(); ++i) {
        const Feed& feed = feeds_.all[i];
        Chunks& chunks = reads_.chunks[i];
        const int tile = tiles[feed.tensor.side];
        const auto [input, is_new] = inputs[i].try_emplace(tile);
        if (is_new) {
          const Reg fragment =
              chunks.sets[step / chunks.depth % chunks.sets.size()][tile / feed.tensor.fragment.tiles];
          input->second = feed.reader->input(fragment, tile, step, chunks.packed[tile]);
          add(trip, packs, std::move(input->second.packs), -1);
        }
        chosen[i] = &input->second;
      }
      trip.steps.add_matrix(feeds_.product(tiles, chosen));
    }
  }

  // Algorithm 2 lets one resident workgroup fetch while another multiplies.
  void add_priority(Trip& trip, int level) const {
    if (solution_.schedule_iter_alg == 2) trip.steps.add(Code{instruction(isa::s_setprio, {level})}, -1);
  }

  Trip list_trip(int remaining) {
    Trip trip{.per_k_step = plan_.tile.wave_tiles[kA] * plan_.tile.wave_tiles[kB]};
    lds_reads_.clear();
    const bool goes_on = remaining > 1 && ahead_ > 0;
    if (ahead_ == 0) {
      add_transfers(trip, {.loads = true, .staged_only = true});
      add_release(trip);
      add_transfers(trip, {.loads = true, .direct_only = true});
      add_transfers(trip, {.writes = true});
      add_advances(trip);
      add_publish(trip);
    } else if (ahead_ == 1 && goes_on) {
      add_transfers(trip, {.loads = true, .staged_only = plan_.tensors.front().ring.buffers == 1});
    } else if (remaining > ahead_) {
      add_advances(trip);
    }
    for (int step = -1; step < k_steps_; ++step) {
      if (step == 0) add_priority(trip, 3);
      if (step >= 0) add_k_step(trip, step);
      if (step == k_steps_ - 1) add_priority(trip, 1);
      add_reads(trip, step, false);
      if (goes_on && step == reads_.turn) add_turn(trip, remaining);
      if (goes_on) add_reads(trip, step, true);
    }
    for (std::size_t i = 0; i < reads_.chunks.size(); ++i) {
      if (remaining > 1 && !reads_.chunks[i].wraps(0)) add_next_buffer(trip, i);
    }
    add_priority(trip, 2);
    return trip;
  }

  Code first_loads() {
    Trip trip;
    add_transfers(trip, {.loads = true});
    if (ahead_ == 1) add_advances(trip);
    return std::move(trip.steps).serial();
  }

  Code first_reads() {
    Trip trip;
    add_transfers(trip, {.writes = true});
    add_publish(trip);
    add_reads(trip, kEveryStep, true);
    return std::move(trip.steps).serial();
  }

  static constexpr int kEveryStep = -2;

  Feeds& feeds_;
  const AmdPlan& plan_;
  const Solution& solution_;
  int k_steps_;
  int ahead_;  // PrefetchGlobalRead
  ReadPlan reads_;
  std::vector<const Feed*> loaded_;  // those that pass through LDS, in the order of their loads
  std::vector<int> lds_reads_;       // the steps of the trip being listed that read its block from LDS
};

}  // namespace

void classic_loop(Feeds& feeds, const Scalar& blocks) { ClassicLoop(feeds).emit(blocks); }

}  // namespace heddle::amd
