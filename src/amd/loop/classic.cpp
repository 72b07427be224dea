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
#include "amd/order/trip_order.h"

namespace heddle::amd {
namespace {

enum Stream : std::uint8_t { kLoadStream, kWriteStream, kBarrierStream, kFirstReadStream };

// When a tensor's fragments are read, and into which registers. A chunk is all its fragments of one depth.
struct Chunks {
  int depth = 1;                       // in k steps
  int count = 1;                       // in a block
  int ahead = 0;                       // k steps by which the reads lead
  std::vector<std::vector<Reg>> sets;  // that chunks take in turn; then by fragment
  std::vector<Reg> packed;             // by tile

  // A chunk that is read during the trip before its own.
  [[nodiscard]] bool wraps(int chunk) const { return chunk * depth < ahead; }
  // The k step in which its reads are due, and the one they must follow as its registers are in use till
  // then. Those of a chunk that wraps are negative.
  [[nodiscard]] int due(int chunk) const { return chunk * depth - ahead; }
  [[nodiscard]] int behind(int chunk) const {
    return std::max(due(chunk), (chunk + 1 - static_cast<int>(sets.size())) * depth) - 1;
  }
};

class ClassicLoop {
 public:
  explicit ClassicLoop(Feeds& feeds)
      : feeds_(feeds),
        plan_(feeds.context.plan),
        solution_(plan_.solution),
        k_steps_(plan_.tile.k_steps()),
        ahead_(solution_.prefetch_global_read) {
    for (const Feed& feed : feeds.all) {
      if (feed.uses_lds()) loaded_.push_back(&feed);
      // A block that goes straight into LDS takes the buffer of the block that is being multiplied.
      const int reach = feed.tensor.writes_lds_itself() ? ahead_ : std::min(ahead_, 1);
      releases_ = releases_ || (feed.uses_lds() && feed.tensor.ring.buffers <= std::max(reach, 1));
    }
    const auto rank = [&](const Feed* feed) {
      const int place = feed->tensor.content == Content::metadata ? 4
                        : feed->tensor.is_scale()                 ? 1 + feed->tensor.side
                                                                  : 3 * feed->tensor.side;
      return solution_.swap_global_read_order != 0 ? -place : place;
    };
    std::ranges::sort(loaded_, {}, rank);
    for (const Feed& feed : feeds.all) chunks_.push_back(plan_chunks(feed));
    find_turn();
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
  [[nodiscard]] Chunks plan_chunks(const Feed& feed) const {
    const TensorPlan& tensor = feed.tensor;
    Chunks chunks{.depth = tensor.fragment.steps, .count = k_steps_ / tensor.fragment.steps};
    const int asked =
        solution_.schedule_iter_alg == 2 ? 0 : solution_.prefetch_local_read * solution_.inner_unroll;
    chunks.ahead = std::min(feed.uses_lds() ? asked : k_steps_, k_steps_);
    // The fewest sets that let the reads lead so far. More let them all go early, and hand the buffer back
    // sooner.
    const bool all = solution_.schedule_iter_alg == 2 ||
                     (solution_.cluster_local_read != 0 && releases_ && ahead_ > 0 && asked > 0);
    int sets = 1;
    const int needed = all ? k_steps_ : std::max(chunks.ahead, solution_.inner_unroll - chunks.depth);
    while (sets < chunks.count && (chunks.count % sets != 0 || (sets - 1) * chunks.depth < needed)) ++sets;
    const int tiles = plan_.tile.wave_tiles[tensor.side];
    chunks.sets.resize(sets);
    for (std::vector<Reg>& set : chunks.sets) {
      for (int tile = 0; tile < tiles; tile += tensor.fragment.tiles) set.push_back(feed.reader->allocate());
    }
    chunks.packed.resize(tiles);
    return chunks;
  }

  [[nodiscard]] bool wraps(const Chunks& chunks, int chunk) const {
    return ahead_ > 0 && chunks.wraps(chunk);
  }

  // The k step that a chunk's reads are listed behind; -1 is ahead of them all.
  [[nodiscard]] int listed_behind(const Chunks& chunks, int chunk) const {
    if (wraps(chunks, chunk)) return chunks.behind(chunk) + k_steps_;
    const int group = solution_.inner_unroll;
    const int reusable = (chunk + 1 - static_cast<int>(chunks.sets.size())) * chunks.depth;
    return std::max({std::max(chunks.due(chunk), 0) / group * group, reusable, 0}) - 1;
  }

  // As late as the first read of the next block allows, and no earlier than the last of this one.
  void find_turn() {
    int last_read = -1;
    int first_wrap = k_steps_ - 1;
    for (std::size_t i = 0; i < chunks_.size(); ++i) {
      for (int chunk = 0; feeds_.all[i].uses_lds() && chunk < chunks_[i].count; ++chunk) {
        const int behind = listed_behind(chunks_[i], chunk);
        wraps(chunks_[i], chunk) ? first_wrap = std::min(first_wrap, behind)
                                 : last_read = std::max(last_read, behind);
      }
    }
    turn_ = std::max(last_read, first_wrap);
  }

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
    if (releases_) trip.release = trip.steps.add(feeds_.barrier(), kBarrierStream, lds_reads_);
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
      for (std::size_t i = 0; i < chunks_.size(); ++i) {
        const Chunks& chunks = chunks_[i];
        const Feed& feed = feeds_.all[i];
        for (int chunk = 0; chunk < chunks.count; ++chunk) {
          if (wraps(chunks, chunk) != wrapping) continue;
          if (behind != kEveryStep &&
              behind != std::max(listed_behind(chunks, chunk), wrapping && feed.uses_lds() ? turn_ : -1))
            continue;
          if (first && wrapping && chunk == 0 && behind != kEveryStep) add_next_buffer(trip, i);
          add_chunk(trip, i, chunk, first, wrapping);
        }
      }
    }
  }

  void add_chunk(Trip& trip, std::size_t i, int chunk, bool first, bool wrapping) {
    const Chunks& chunks = chunks_[i];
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
    std::vector<std::map<int, Reader::Input>> inputs(chunks_.size());
    std::vector<const Reader::Input*> chosen(chunks_.size());
    std::vector<int>& packs = trip.packs.emplace_back();
    for (const PerSide<int>& tiles : tile_order()) {
      for (std::size_t i = 0; i < chunks_.size(); ++i) {
        const Feed& feed = feeds_.all[i];
        Chunks& chunks = chunks_[i];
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
      if (goes_on && step == turn_) add_turn(trip, remaining);
      if (goes_on) add_reads(trip, step, true);
    }
    for (std::size_t i = 0; i < chunks_.size(); ++i) {
      if (remaining > 1 && !wraps(chunks_[i], 0)) add_next_buffer(trip, i);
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
  bool releases_ = false;
  int turn_ = 0;                     // the k step that it follows
  std::vector<const Feed*> loaded_;  // those that pass through LDS, in the order of their loads
  std::vector<Chunks> chunks_;       // by tensor
  std::vector<int> lds_reads_;       // the steps of the trip being listed that read its block from LDS
};

}  // namespace

void classic_loop(Feeds& feeds, const Scalar& blocks) { ClassicLoop(feeds).emit(blocks); }

}  // namespace heddle::amd
