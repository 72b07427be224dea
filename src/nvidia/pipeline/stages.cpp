#include "nvidia/pipeline/stages.h"

#include <fmt/core.h>

#include "support/error.h"

namespace heddle::nvidia {
namespace {

// With multicast, every block in the same row or column of the cluster loads into this block's stages.
int producers_per_stage(const Plan& plan) { return plan.cluster[kA] + plan.cluster[kB] - 1; }

}  // namespace

SyncLayout::SyncLayout(const Plan& plan)
    : full(plan.barrier_offset),
      empty(full + plan.stage_barriers() * kMbarrierBytes),
      consumers(empty + plan.stage_barriers() * kMbarrierBytes),
      previous_kernel(consumers + plan.consumers * kMbarrierBytes),
      queue_full(previous_kernel + kMbarrierBytes),
      queue_empty(queue_full + kQueueSlots * kMbarrierBytes),
      queue_request(queue_empty + kQueueSlots * kMbarrierBytes),
      queue_items(round_up(queue_request + kMbarrierBytes, queue_item_bytes(plan))) {}

Reg barrier_at(GemmBuilder& code, int offset, const Reg& index) {
  return code.thread.shared + index * kMbarrierBytes + offset;
}

void initialise_barriers(GemmBuilder& code) {
  const Plan& plan = code.plan;
  const Thread& thread = code.thread;
  const SyncLayout layout(plan);
  int warp = 0;  // the kinds of barrier are spread over the first warps
  const auto initialise = [&](int offset, int count, int arrivals) {
    code.elect_one(equal(thread.warpgroup, 0) & equal(thread.warp, warp++ % kGroupWarps), [&] {
      for (int i = 0; i < count; ++i)
        code.emit("mbarrier.init.shared::cta.b64",
                  {at(thread.shared, offset + i * kMbarrierBytes), arrivals});
    });
  };
  initialise(layout.full, plan.stage_barriers(), 1 + plan.copying_warps() * kWarpThreads);
  initialise(layout.empty, plan.stage_barriers(),
             producers_per_stage(plan) * plan.consumers_per_tile() * kGroupWarps);
  initialise(layout.previous_kernel, 1, 1);
  if (plan.ping_pong) initialise(layout.consumers, plan.consumers, kGroupWarps);
  if (plan.cluster_splits > 1) initialise(layout.consumers, plan.consumers, 1);
  if (plan.has_work_queue()) {
    initialise(layout.queue_full, kQueueSlots, 1);
    initialise(layout.queue_empty, kQueueSlots,
               plan.cluster_blocks() * (plan.consumers * kGroupWarps + 1 + plan.copying_warps()));
    initialise(layout.queue_request, 1, 1);
  }
  code.emit("fence.mbarrier_init.release.cluster");
}

void wait_for_barriers(GemmBuilder& code) {
  const Plan& plan = code.plan;
  code.emit("barrier.sync", {0});
  if (plan.cluster_blocks() > 1) code.emit("barrier.cluster.arrive.relaxed");
  if (plan.cluster_tiles() > 1) code.emit("barrier.cluster.wait");
}

void wait_for_cluster(GemmBuilder& code) {
  if (code.plan.cluster_tiles() == 1) code.emit("barrier.cluster.wait");
}

void watch_previous_kernel(GemmBuilder& code) {
  code.wait_for_previous_kernel();
  if (code.plan.routing.releases_early) code.release_next_kernel();
  code.emit_if(equal(code.thread.index, 0), "mbarrier.arrive.shared::cta.b64",
               {Operand::named("_"), at(code.thread.shared, SyncLayout(code.plan).previous_kernel)});
}

Reg previous_kernel_has_finished(GemmBuilder& code) {
  return code.make(Type::pred, "mbarrier.test_wait.parity.shared::cta.b64",
                   {at(code.thread.shared, SyncLayout(code.plan).previous_kernel), 0});
}

Reg consumer_barrier(GemmBuilder& code, const Reg& consumer) {
  return barrier_at(code, SyncLayout(code.plan).consumers, consumer);
}

void wait_for_phase(const Reg& barrier, const Reg& phase, std::string_view scope) {
  ptx::Function& code = barrier.function();
  const Operand again = code.label("wait");
  code.place(again);
  const std::string opcode = fmt::format("mbarrier.try_wait.parity.acquire.{}.shared::cta.b64", scope);
  code.jump_if(!code.make(Type::pred, opcode, {at(barrier), phase}), again, Flow::divergent);
}

Reg PipelineState::full_barrier() const { return barrier_at(code_, SyncLayout(plan_).full, stage_); }

void PipelineState::advance() {
  const Reg inside = stage_ + 1 < code_.stages();
  stage_.set(select(inside, stage_ + 1, 0));
  phase_.set(select(inside, phase_, phase_ ^ 1));
}

void PipelineState::advance(const Reg& k_tiles) {
  if (plan_.fits_stages()) throw InternalError("skipping k tiles needs a fixed number of stages");
  const Reg position = stage_ + k_tiles;
  stage_.set(position % plan_.stages);
  phase_.set((phase_ + position / plan_.stages) & 1);
}

void PipelineState::wait_until_full() { wait_for_phase(full_barrier(), phase_); }

void PipelineState::wait_until_empty() {
  wait_for_phase(barrier_at(code_, SyncLayout(plan_).empty, stage_), phase_ ^ 1);
}

StageRelease::StageRelease(GemmBuilder& code)
    : KernelPart(code),
      signals_(thread_.lane < producers_per_stage(plan_)),
      barriers_(thread_.shared + SyncLayout(plan_).empty) {
  if (plan_.cluster_tiles() == 1) return;
  // The first lanes signal the blocks along M, this one among them, and the next ones the others along N.
  const Reg along_m = thread_.lane < plan_.cluster[kA];
  const Reg along_n = (thread_.block[kB] + thread_.lane + (1 - plan_.cluster[kA])) % plan_.cluster[kB];
  const PerSide<Reg> block = {select(along_m, thread_.lane, thread_.block[kA]),
                              select(along_m, thread_.block[kB], along_n)};
  barriers_ = map_to_block(barriers_, cluster_rank(plan_, block, thread_.split));
}

void StageRelease::release(const Reg& stage, const Reg& condition) {
  code_.emit_if(condition.exists() ? signals_ & condition : signals_,
                fmt::format("mbarrier.arrive.shared::{}.b64", plan_.cluster_tiles() == 1 ? "cta" : "cluster"),
                {Operand::named("_"), at(barriers_ + stage * kMbarrierBytes)});
}

OrderBarrier::OrderBarrier(GemmBuilder& code)
    : KernelPart(code), phase_(select(equal(thread_.warpgroup, 0), code.integer(1), 0)) {}

void OrderBarrier::wait() {
  wait_for_phase(consumer_barrier(code_, thread_.warpgroup), phase_);
  phase_.set(phase_ ^ 1);
}

void OrderBarrier::arrive() {
  const Reg next = (thread_.warpgroup + 1) % plan_.consumers;
  code_.emit_if(equal(thread_.lane, 0), "mbarrier.arrive.shared::cta.b64",
                {Operand::named("_"), at(consumer_barrier(code_, next))});
}

}  // namespace heddle::nvidia
