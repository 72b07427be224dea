#include "nvidia/pipeline/consumer.h"

#include <optional>

#include "nvidia/pipeline/epilogue.h"
#include "nvidia/pipeline/reduction.h"

namespace heddle::nvidia {
namespace {

class Consumer : KernelPart {
 public:
  Consumer(GemmBuilder& code, TileScheduler& scheduler, MainLoop& main_loop, OutputStore& output)
      : KernelPart(code), scheduler_(scheduler), main_loop_(main_loop), output_(output) {
    if (plan_.ping_pong) order_.emplace(code);
    if (plan_.reduction != Reduction::second_kernel) epilogue_.emplace(code);
  }

  void run() {
    const Reg owner = code_.integer(0);  // the ping-pong consumer that computes the next tile
    scheduler_.for_each_tile(Role::consumer, [&](const WorkTile& work) {
      if (!plan_.ping_pong) return compute(work);
      code_.either(
          equal(owner, thread_.warpgroup), [&] { compute(work); }, [&] { main_loop_.skip(work.k_tiles); });
      owner.set(select(owner < plan_.consumers - 1, owner + 1, 0));
    });
    output_.flush();
    output_.drain();
  }

 private:
  void compute(const WorkTile& work) {
    const TileCoord tile = scheduler_.locate(work);
    // A group may end before the consumer's rows. The others then have the tensor cores to themselves.
    if (!plan_.type.cuts_rows(plan_.row_side) || plan_.consumers_per_tile() == 1 || !plan_.is_persistent())
      return compute(work, tile);
    code_.either(
        consumer_origin(code_, tile)[plan_.row_side] < tile.end, [&] { compute(work, tile); },
        [&] { main_loop_.idle(work.k_tiles); });
  }

  void compute(const WorkTile& work, const TileCoord& tile) {
    if (epilogue_) epilogue_->prefetch(thread_.lane, tile.first, tile.batch);
    if (order_) order_->wait();
    const auto overlap_stores = [&](const Reg& k_tiles_left) { output_.overlap(k_tiles_left); };
    const auto prepare_next_tile = [&] {
      if (order_) order_->arrive();
      if (plan_.finds_next_tile_early()) scheduler_.find_next_tile();
    };
    const auto multiply = [&](const Reg& k_tiles) {
      main_loop_.run(k_tiles, tile, {overlap_stores, prepare_next_tile});
    };
    if (plan_.adds_parts_in_turn()) {
      add_parts_in_turn(code_, main_loop_.accumulators(), multiply);
    } else {
      multiply(work.k_tiles);
    }
    output_.flush();

    code_.comment("The epilogue");
    // The stages may be overwritten only after every consumer has left its main loop.
    if (plan_.store.reuses_stages || (plan_.fits_stages() && plan_.store.buffers > 0)) {
      code_.when(equal(code_.store_offset(), 0),
                 [&] { code_.emit("bar.sync", {kAllConsumersBarrier, plan_.consumers * kGroupThreads}); });
    }
    const auto finish = [&] {
      scheduler_.fix_up(work, main_loop_.accumulators(), [&] { store(work, tile); });
    };
    if (plan_.cluster_splits == 1) return finish();
    reduce_in_cluster(code_, main_loop_.accumulators(), finish);
  }

  void store(const WorkTile& work, const TileCoord& tile) {
    if (!epilogue_) {  // the second kernel adds up the partial sums and applies the epilogue
      const Reg matrix = plan_.type.cuts_output()
                             ? work.split
                             : tile.batch * code_.load(kArguments.split.global_splits) + work.split;
      Fragment sums = fragment(tile, matrix);
      if (plan_.type.epilogue.has_glu())
        sums.end[kA] = (sums.end[kA] + (2 * kGateRows - 1)) & -(2 * kGateRows);
      return store_fragment(code_, sums, kArguments.partial_sums, DataType::f32,
                            plan_.type.cuts_rows(kA) ? 1 : plan_.adjacent_accumulators());
    }
    const auto finish = [&](const Fragment& sums) { return epilogue_->apply(sums, tile.first); };
    output_.store(fragment(tile, tile.batch), finish, tile);
  }

  Fragment fragment(const TileCoord& tile, const Reg& batch) {
    return main_loop_.fragment(consumer_origin(code_, tile), tile_end(code_, tile), batch);
  }

  TileScheduler& scheduler_;
  MainLoop& main_loop_;
  OutputStore& output_;
  std::optional<OrderBarrier> order_;
  std::optional<EpilogueEmitter> epilogue_;
};

}  // namespace

void MainLoop::idle(const Reg& k_tiles) {
  const Reg left = code_.integer(k_tiles);
  code_.repeat("idle", [&] {
    state_.wait_until_full();
    code_.emit("bar.warp.sync", {-1});  // no lane may still wait for a stage that is filled again
    release_.release(state_.stage());
    state_.advance();
    left.set(left - 1);
    return left > 0;
  });
}

void emit_consumer(GemmBuilder& code, TileScheduler& scheduler, MainLoop& main_loop, OutputStore& output) {
  Consumer(code, scheduler, main_loop, output).run();
}

}  // namespace heddle::nvidia
