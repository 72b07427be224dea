#include "nvidia/pipeline/producer.h"

namespace heddle::nvidia {
namespace {

class Producer : KernelPart {
 public:
  Producer(GemmBuilder& code, Loaders loaders)
      : KernelPart(code), loaders_(loaders), state_(code), is_first_tile_(code.variable(Type::pred, 1)) {}

  void run(TileScheduler& scheduler) {
    if (plan_.is_grouped()) wait_for_barriers(code_);  // even the first item comes from the queue
    if (!plan_.routing.is_ready && !plan_.routing.lists_groups())
      scheduler.for_likely_tile([&](const WorkTile& work) { prefetch_weight(work, scheduler.locate(work)); });
    scheduler.for_each_tile(Role::producer,
                            [&](const WorkTile& work) { load_tile(work, scheduler.locate(work)); });
    if (plan_.is_grouped()) code_.wait_for_previous_kernel();  // there may have been none
    code_.release_next_kernel();
    if (plan_.cluster_tiles() == 1) return;
    // Other blocks arrive at this block's empty barriers, so it must not exit before their last release.
    code_.repeat_times("drain", code_.stages(), [&] {
      state_.wait_until_empty();
      state_.advance();
    });
  }

 private:
  void load_tile(const WorkTile& work, const TileCoord& tile) {
    for (const auto& loader : loaders_) loader->begin_tile(tile);
    Reg bytes = load_of_region(code_, tile, &RegionArguments::loaded_bytes);
    if (plan_.type.cuts_output() && !plan_.routing.gathers())
      bytes = bytes + boxes_in_group(plan_, tile) * code_.load(kArguments.groups.box_bytes);
    const Reg k_tile = code_.integer(work.first_k_tile);
    const Reg end = work.first_k_tile + work.k_tiles;
    const Reg early_end = code_.integer(0);  // the k tiles before this one have their A already
    code_.when(is_first_tile_, [&] {
      if (plan_.routing.is_ready) {
        early_end.set(load_while_waiting(work, bytes));
      } else if (!plan_.is_grouped()) {  // without the groups, there is nothing to prefetch
        for (const auto& loader : loaders_) prefetch_prologue(*loader, work, tile);
        wait_for_barriers(code_);
        prefetch_while_waiting(work, tile, bytes);
      }
      code_.wait_for_previous_kernel();
    });
    const Reg throttled = select(is_first_tile_, k_tile + code_.load(kArguments.first_loads), -1);
    const Reg distance = code_.load(kArguments.look_ahead);
    const Reg look_ahead_end = select(distance > 0, end - distance, 0);
    // The next item is asked for as late as hides the time to fetch it, so that it goes to a cluster that is
    // free.
    Reg request_at = max(end - code_.stages(), k_tile);
    if (work.requests_next.exists()) request_at = select(work.requests_next, request_at, -1);
    is_first_tile_.set(0);
    code_.repeat("load_step", [&] {
      if (plan_.has_work_queue() && plan_.is_persistent()) request_work(code_, equal(k_tile, request_at));
      const auto begin_next_stage = [&] {
        state_.wait_until_empty();
        // After FirstLoads k tiles, wait until the first has arrived. If every block requested all of its
        // stages at once, a block that starts a moment later would queue behind all those requests.
        code_.when(equal(k_tile, throttled), [&] { PipelineState(code_).wait_until_full(); });
        begin_stage(k_tile, state_, bytes);
      };
      if (plan_.routing.is_ready) {
        code_.when(k_tile >= early_end, begin_next_stage);
      } else {
        begin_next_stage();
      }
      for (const auto& loader : loaders_.subspan(1)) loader->load(k_tile, state_);
      code_.when(k_tile < look_ahead_end, [&] {
        for (const auto& loader : loaders_) look_ahead(*loader, k_tile + distance, tile);
      });
      state_.advance();
      k_tile.set(k_tile + 1);
      return k_tile < end;
    });
  }

  // The previous kernel may still be writing the operands, so they cannot be loaded yet. They can be
  // prefetched into L2, since its writes pass through L2 too, and that keeps memory busy between two kernels.
  // The tiles that read the same rows take the k tiles round-robin, so that nothing is requested twice.
  void prefetch_prologue(OperandLoader& loader, const WorkTile& work, const TileCoord& tile) {
    const Reg end = work.first_k_tile + min(work.k_tiles, code_.load(kArguments.prefetch_steps));
    const Reg k_tile = work.first_k_tile + tile.cluster_tile[other(loader.side)];
    code_.when(k_tile < end, [&] {
      code_.repeat("prefetch", [&] {
        loader.prefetch(k_tile);
        k_tile.set(k_tile + code_.load(kArguments.regions[0].order.tiles[other(loader.side)]));
        return k_tile < end;
      });
    });
  }

  // Announces the stage's bytes, and loads A.
  void begin_stage(const Reg& k_tile, const PipelineState& state, const Reg& bytes) {
    code_.emit("mbarrier.arrive.expect_tx.shared::cta.b64",
               {Operand::named("_"), at(state.full_barrier()), bytes});
    loaders_[kA]->load(k_tile, state);
  }

  // For as long as the previous kernel runs, more k tiles follow, up to as many as the stages hold.
  void prefetch_while_waiting(const WorkTile& work, const TileCoord& tile, const Reg& k_tile_bytes) {
    const Reg steps = code_.load(kArguments.prefetch_steps);
    const Reg k_tile = work.first_k_tile + steps;
    const Reg end = work.first_k_tile + min(work.k_tiles, steps + code_.stages());
    const Operand done = code_.label("prefetched");
    code_.jump_if(equal(steps, 0), done);
    code_.jump_if(k_tile >= end, done);
    while_waiting(k_tile, end, k_tile_bytes, 1, done, [&] {
      for (const auto& loader : loaders_) look_ahead(*loader, k_tile, tile);
    });
  }

  // The groups are not known until the previous kernel has finished, but most of their weights will be read.
  void prefetch_weight(const WorkTile& work, const TileCoord& tile) {
    OperandLoader& loader = *loaders_[other(plan_.cut_side())];
    const OperandPlan& weight = plan_.operands[loader.side];
    const Reg steps = code_.load(kArguments.prefetch_steps);
    const Reg k_tile = code_.integer(work.first_k_tile);
    const Reg end = k_tile + min(work.k_tiles, steps + code_.stages());
    const Reg bytes = code_.integer(weight.panels * weight.panel_bytes());
    const Operand done = code_.label("prefetched");
    code_.jump_if(equal(steps, 0), done);
    loader.begin_tile(tile);
    while_waiting(k_tile, end, bytes, 0, done, [&] { loader.prefetch(k_tile); });
  }

  // An A that is ready goes straight into the stages, and PrefetchSteps more k tiles into L2. Returns the
  // first k tile that has no stage yet.
  Reg load_while_waiting(const WorkTile& work, const Reg& k_tile_bytes) {
    const Reg k_tile = code_.integer(work.first_k_tile);
    const Reg stages_end = k_tile + code_.stages();
    const Reg end = k_tile + min(work.k_tiles, code_.load(kArguments.prefetch_steps) + code_.stages());
    PipelineState state(code_);
    while_waiting(k_tile, end, k_tile_bytes, 0, code_.label("loaded"), [&] {
      code_.either(
          k_tile < stages_end, [&] { begin_stage(k_tile, state, k_tile_bytes), state.advance(); },
          [&] { loaders_[kA]->prefetch(k_tile); });
    });
    return min(k_tile, stages_end);
  }

  // Runs `request` and advances `k_tile` up to `end`, or until the previous kernel has finished. That goes at
  // memory's pace, since the loads would queue behind requests that it has yet to serve. The first is due
  // after `delay` k tiles' time.
  void while_waiting(const Reg& k_tile, const Reg& end, const Reg& k_tile_bytes, int delay,
                     const Operand& done, const GemmBuilder::Body& request) {
    constexpr int kBytesPerCycle = 32;  // an SM's share of memory, and some more for what others read too
    const Reg interval = k_tile_bytes / kBytesPerCycle;
    const Reg due = delay == 0 ? code_.special("%clock") : code_.special("%clock") + interval;
    code_.repeat("prefetch_more", [&] {
      code_.jump_if(previous_kernel_has_finished(code_), done);
      code_.when(code_.special("%clock") - due >= 0, [&] {
        request();
        due.set(due + interval);
        k_tile.set(k_tile + 1);
      });
      return k_tile < end;
    });
    code_.place(done);
  }

  // Of the tiles that read the same rows at the same time, only one prefetches each k tile.
  void look_ahead(OperandLoader& loader, const Reg& k_tile, const TileCoord& tile) {
    const Reg turn = (k_tile + tile.cluster_tile[other(loader.side)]) &
                     code_.load(kArguments.look_ahead_mask[loader.side]);
    code_.when(equal(turn, 0), [&] { loader.prefetch(k_tile); });
  }

  Loaders loaders_;
  PipelineState state_;
  Reg is_first_tile_;
};

}  // namespace

void emit_producer(GemmBuilder& code, TileScheduler& scheduler, Loaders loaders) {
  Producer(code, loaders).run(scheduler);
}

}  // namespace heddle::nvidia
