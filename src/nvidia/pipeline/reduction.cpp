#include "nvidia/pipeline/reduction.h"

#include "nvidia/pipeline/stages.h"

namespace heddle::nvidia {
namespace {

// Partial sums move in vectors of four. The vectors of cooperating threads are interleaved, to coalesce.
constexpr int kVector = 4;
constexpr int kVectorBytes = kVector * 4;

void add_partial_sums(std::string_view load, const Reg& first, int threads,
                      std::span<const Reg> accumulators) {
  for (std::size_t i = 0; i < accumulators.size(); i += kVector) {
    const std::vector<Reg> sums = first.function().zeros(kVector, accumulators[i].type());
    first.function().emit(load, {ptx::braced(sums), at(first, i * threads * 4)});
    for (int j = 0; j < kVector; ++j) accumulators[i + j].set(accumulators[i + j] + sums[j]);
  }
}

// A warp's place in the Stream-K workspace.
struct Slot {
  Reg sums;  // this lane's first vector
  Reg flag;
};

Slot slot_of(GemmBuilder& code, const Reg& cluster) {
  constexpr int kFlagBytes = 8;
  const Plan& plan = code.plan;
  const Thread& thread = code.thread;
  const Reg block = cluster * plan.cluster_blocks() + cluster_rank(plan, thread.block, thread.split);
  const Reg warpgroup = plan.ping_pong ? block : block * plan.consumers + thread.warpgroup;
  const Reg warp = widen(warpgroup * kGroupWarps + thread.warp);
  return {code.load(kArguments.partial_sums.address) + warp * (plan.accumulators() * kWarpThreads * 4) +
              widen(thread.lane * kVectorBytes),
          code.load(kArguments.flags) + warp * kFlagBytes};
}

void write_slot(GemmBuilder& code, const Slot& slot, std::span<const Reg> accumulators) {
  for (std::size_t i = 0; i < accumulators.size(); i += kVector) {
    code.emit("st.global.cg.v4.f32",
              {at(slot.sums, i * kWarpThreads * 4), ptx::braced(accumulators.subspan(i, kVector))});
  }
  code.emit("bar.warp.sync", {-1});
  code.emit_if(equal(code.thread.lane, 0), "st.release.gpu.global.b64",
               {at(slot.flag), code.load(kArguments.token)});
}

void add_slot(GemmBuilder& code, const Slot& slot, std::span<const Reg> accumulators) {
  const auto is_not_set = [&] {
    return !equal(code.make(Type::i64, "ld.acquire.gpu.global.b64", {at(slot.flag)}),
                  code.load(kArguments.token));
  };
  code.repeat("wait_for_sums", is_not_set, Flow::divergent);
  code.emit("bar.warp.sync", {-1});
  add_partial_sums("ld.global.cg.v4.f32", slot.sums, kWarpThreads, accumulators);
  code.emit_if(equal(code.thread.lane, 0), "st.relaxed.gpu.global.b64", {at(slot.flag), 0});
}

}  // namespace

void reduce_in_cluster(GemmBuilder& code, std::span<const Reg> accumulators,
                       const GemmBuilder::Body& epilogue) {
  const Plan& plan = code.plan;
  const Thread& thread = code.thread;
  const int splits = plan.cluster_splits;
  const int slot_bytes = plan.consumer_sum_bytes();
  const Reg owner = thread.warpgroup % plan.sum_owners();
  const Reg barrier = consumer_barrier(code, thread.warpgroup);
  const Reg slots = thread.shared + thread.warpgroup / plan.sum_owners() * ((splits - 1) * slot_bytes) +
                    thread.index % kGroupThreads * kVectorBytes + plan.cluster_sum_offset;
  const auto send = [&](const Reg& remote_slot, const Reg& remote_barrier) {
    for (std::size_t i = 0; i < accumulators.size(); i += kVector) {
      code.emit("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32",
                {at(remote_slot, i * kGroupThreads * 4), ptx::braced(accumulators.subspan(i, kVector)),
                 at(remote_barrier)});
    }
  };
  const auto send_to_owner = [&] {
    const Reg rank = cluster_rank(plan, thread.block, owner);
    const Reg slot = slots + (thread.split - owner + (splits - 1)) % splits * slot_bytes;
    send(map_to_block(slot, rank), map_to_block(barrier, rank));
  };
  wait_for_cluster(code);
  code.either(!equal(owner, thread.split), send_to_owner, [&] {
    code.emit_if(equal(thread.index % kGroupThreads, 0), "mbarrier.arrive.expect_tx.shared::cta.b64",
                 {Operand::named("_"), at(barrier), (splits - 1) * slot_bytes});
    wait_for_phase(barrier, code.integer(0), "cluster");
    for (int peer = 0; peer < splits - 1; ++peer)
      add_partial_sums("ld.shared.v4.f32", slots + peer * slot_bytes, kGroupThreads, accumulators);
    epilogue();
  });
}

void add_parts_in_turn(GemmBuilder& code, std::span<const Reg> accumulators,
                       const std::function<void(const Reg& k_tiles)>& multiply) {
  std::vector<Reg> totals(accumulators.size());
  for (Reg& total : totals)  // adding -0 changes no bit
    total = code.plan.sums_integers() ? code.integer(0) : code.variable(Type::f32, -0.0F);
  const Reg part = code.integer(0);
  code.repeat("next_part", [&] {
    const Reg first = split_k_begin(code, part);
    part.set(part + 1);
    multiply(split_k_begin(code, part) - first);
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i].set(totals[i] + accumulators[i]);
    return part < code.load(kArguments.split.sum_parts);
  });
  for (std::size_t i = 0; i < totals.size(); ++i) accumulators[i].set(totals[i]);
}

void fix_up_stream_k(GemmBuilder& code, const WorkTile& work, std::span<const Reg> accumulators,
                     const GemmBuilder::Body& epilogue) {
  const SplitArguments& split = kArguments.split;
  const auto write = [&] { write_slot(code, slot_of(code, code.thread.cluster), accumulators); };
  // The peers that have the tile's earlier k tiles are added in a fixed order, the nearest first.
  const auto add_peers = [&] {
    const Reg tile_begin =
        (work.index - code.load(split.data_parallel_tiles)) * code.load(split.k_tiles.value);
    const Reg peer = code.integer(code.thread.cluster);
    code.repeat("collect", [&] {
      peer.set(peer - 1);
      add_slot(code, slot_of(code, peer), accumulators);
      return code.begin_of(split.stream_k_ranges, peer) > tile_begin;
    });
  };
  code.either(work.first_k_tile + work.k_tiles < code.load(split.k_tiles.value), write, [&] {
    code.when(work.first_k_tile > 0, add_peers);
    epilogue();
  });
}

}  // namespace heddle::nvidia
