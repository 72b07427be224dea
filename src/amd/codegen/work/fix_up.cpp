// Sums and flags are stored and loaded at device scope, so no cache needs a write-back or an
// invalidation.
#include "amd/codegen/work/fix_up.h"

#include <algorithm>

#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/work/placement.h"

namespace heddle::amd {
namespace {

constexpr int kLongestOffset = 4095;

// Whether a second batch of sums fits beside all that the epilogue can need.
bool has_room_for_early_sums(const Plan& plan, int batch_registers) {
  constexpr int kEpilogueBatches = 7;
  const int sums = batch_registers * static_cast<int>(plan.output.batches.size());
  const int room = std::min(plan.target->vgprs, plan.vector_register_budget() - sums);
  return plan.type.epilogue.is_plain() && plan.tile.local_split == 1 && plan.output.batches.size() > 1 &&
         kEpilogueBatches * std::max(batch_registers, 16) <= room;
}

}  // namespace

FixUp::FixUp(Context& context, const Arguments& arguments, const Scalar& slot, const Scalar& rank,
             const Scalar& count)
    : context_(context),
      numbers_(context.b, accumulator_type(context.plan.type)),
      flags_(arguments.registers(Field::flags)),
      workspace_(arguments.pointer(Field::pointer, Buffer::workspace)),
      slot_(slot),
      early_batch_(context.b, -1) {
  Builder& b = context.b;
  const bool tree = context.plan.solution.stream_k_tree != 0;
  reach_ = select(rank == 0, count, tree ? min(count - rank, rank & (0 - rank)) : 0);
  const Tile& tile = context.tile;
  const Threads who = tile.threads();
  const int registers = context.plan.output.shape.size() * numbers_.words;
  lane_offset_ = Indices(context)(who.lane * (4 * chunk_registers(registers)) +
                                  who.wave % (tile.waves[kA] * tile.waves[kB]) * (4 * registers * tile.lanes))
                     .reg;
  if (has_room_for_early_sums(context.plan, registers)) {
    early_ = b.vector(registers, "sums of another piece");
    b.copy(early_[0], 0);  // a register that carries a value round a loop must be written ahead of it
  }
  when(reach_ > 1, [&] {
    for_each_source([&](const Scalar& source) {
      const Reg offset = b.in_vector(own(source) * 4);
      const auto is_down = [&] {
        const Reg flag = b.vector();
        b.emit(isa::global_load_dword, {flag, offset, flags_}).modifiers.cache_policy =
            device_scope(context_.target);
        return Scalar(b, b.in_scalar(flag)) == 0;
      };
      repeat_while(b, is_down, [&] { b.emit(isa::s_sleep, {1}); });
    });
    b.barrier();  // every wave must see the flags before they are lowered
    on_first_thread(context, [&] { for_each_source([&](const Scalar& source) { set_flag(source, 0); }); });
  });
}

void FixUp::for_each_source(const std::function<void(const Scalar&)>& emitter, const Scalar& first) const {
  const Variable distance(context_.b, first);
  repeat_while(
      context_.b, [&] { return distance < reach_; },
      [&] {
        emitter(slot_ - distance);
        distance.add(context_.plan.solution.stream_k_tree != 0 ? Scalar(distance) : 1);
      });
}

Scalar FixUp::own(const Scalar& slot) const {
  const auto [x, y] = context_.plan.solution.cluster_dim;
  return (slot * y + place_in_cluster(context_, kB)) * x + place_in_cluster(context_, kA);
}

void FixUp::set_flag(const Scalar& slot, int value) const {
  Builder& b = context_.b;
  const Reg offset = b.in_vector(own(slot) * 4);
  b.emit(isa::global_store_dword, {offset, b.in_vector(value), flags_}).modifiers.cache_policy =
      device_scope(context_.target);
}

void FixUp::move(const Scalar& slot, const Scalar& number, Reg values, bool stores) const {
  Builder& b = context_.b;
  const Tile& tile = context_.tile;
  const int batch_bytes = 4 * values.count * tile.lanes * tile.waves[kA] * tile.waves[kB];
  const int batches = static_cast<int>(context_.plan.output.batches.size());
  const int chunk = chunk_registers(values.count);
  Reg base = (workspace_ + Wide(own(slot) * batches + number) * batch_bytes).pair(b);
  for (int i = 0, offset = 0; i < values.count; i += chunk, offset += 4 * chunk * tile.lanes) {
    if (offset > kLongestOffset) base = (Wide(b, base) + Wide(std::exchange(offset, 0))).pair(b);
    Instruction& added =
        stores ? b.emit(isa::global_store(4 * chunk), {lane_offset_, values.slice(i, chunk), base})
               : b.emit(isa::global_load(4 * chunk), {values.slice(i, chunk), lane_offset_, base});
    added.offset = offset;
    added.modifiers.cache_policy =
        device_scope(context_.target) | context_.plan.solution.non_temporal_workspace;
  }
}

void FixUp::add_others(const Batch& batch) const {
  Builder& b = context_.b;
  const Reg loaded = early_.count > 0 ? early_ : b.vector(batch.values.count);
  const auto add = [&](const Scalar& source) {
    move(source, batch.number, loaded, false);
    numbers_.accumulate(batch.values, loaded);
  };
  if (early_.count == 0) return for_each_source(add);
  when(reach_ > 1, [&] {
    const Condition has_arrived = early_batch_ == batch.number;
    when(has_arrived, [&] { numbers_.accumulate(batch.values, early_); });
    for_each_source(add, select(has_arrived, 2, 1));
    early_batch_.set(batch.number + 1);
    const auto batches = static_cast<int>(context_.plan.output.batches.size());
    when(early_batch_ < batches, [&] { move(slot_ - 1, early_batch_, early_, false); });
  });
}

void FixUp::store(const Batch& batch) const { move(slot_, batch.number, batch.values, true); }

void FixUp::raise_flag() const {
  await_stores(context_.b);
  context_.b.barrier();
  on_first_thread(context_, [&] { set_flag(slot_, 1); });
}

}  // namespace heddle::amd
