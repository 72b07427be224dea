// The kernel without Stream-K: each workgroup computes one tile, or one split of its K.
#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/epilogue/writer.h"
#include "amd/codegen/work/kernel.h"
#include "amd/codegen/work/partial_sums.h"
#include "amd/codegen/work/placement.h"
#include "amd/plan/split.h"

namespace heddle::amd {
namespace {

// Deals the whole blocks of K evenly to the splits. A last, partial block goes to the next split in turn.
void take_part_of_k(Context& context, const Arguments& arguments, const Placement& placement, Work& work) {
  Builder& b = context.b;
  const int depth = context.plan.iteration_depth;
  const Variable k(b, work.k);
  const Variable first(b, 0);
  const Variable stride(b, 1);
  when(placement.splits != 1, [&] {
    const Scalar& part = placement.part;
    const Condition coalesced = split_field(context, arguments, &ArgumentBits::coalesced) != 0;
    const auto [blocks, tail] = divide(k, depth);
    const auto [share, extra] = divide(blocks, placement.splits);
    first.set(select(coalesced, part * share + min(part, extra), part));
    stride.set(select(coalesced, 1, placement.splits));
    const Scalar whole = (share + select(part < extra, 1, 0)) * depth;
    k.set(whole + select(part == select(coalesced, placement.splits - 1, extra), tail, 0));
  });
  work.k = k;
  work.first_block = first;
  work.block_stride = stride;
}

class TileStore {
 public:
  TileStore(Context& context, const Accumulators& accumulators, const Arguments& at_entry,
            const TilePlace& place, const Placement& placement, const std::optional<GroupMember>& member)
      : context_(context),
        b_(context.b),
        solution_(context.plan.solution),
        accumulators_(accumulators),
        arguments_(has_few_arguments(context.plan) ? at_entry : Arguments(context)),
        place_(place),
        bounds_(context, arguments_, place, context.plan.output.shape),
        splits_(placement.splits),
        part_(placement.part),
        member_(member) {}

  void emit() {
    take_over_lds(context_);
    if (splits_.is(1) || adds_into_d(context_.plan.type, solution_)) {
      store_to_d();
    } else if (sums_own_parts(solution_)) {
      store_or_sum();
    } else {
      store_to_d_or_workspace();
    }
  }

 private:
  void for_each_batch_inside(const std::function<void(const Batch&)>& body) const {
    for_each_batch(context_, accumulators_, [&](const Batch& batch) {
      bounds_.jump_if_outside(batch.origin, batch.done);
      body(batch);
    });
  }

  [[nodiscard]] Wide pointer(Field field, Wide GroupMember::* of_record) const {
    const Wide given = arguments_.pointer(field);
    if (!member_) return given;
    const Wide& shared = *member_.*of_record;
    // hipBLASLt of 2024 gives all packed problems the same flags.
    const Condition is_shared = (field == Field::flags ? member_->place : context_.from_record) != 0;
    return {select(is_shared, shared.low, given.low), select(is_shared, shared.high, given.high)};
  }

  [[nodiscard]] PartialSums parts(const Scalar& first, int scope) const {
    return {context_, arguments_,
            bounds_,  pointer(Field::pointer, &GroupMember::workspace),
            first,    solution_.non_temporal_workspace | scope};
  }

  void store_to_d() const {
    const EpilogueWriter writer(context_, arguments_, bounds_);
    for_each_batch_inside([&](const Batch& batch) {
      if (splits_.is(1)) return writer.store(batch);
      when(splits_ == 1, [&] { writer.store(batch); }, [&] { writer.add_into_d(batch); });
    });
    writer.close(count_tiles(context_, arguments_));
  }

  void store_to_d_or_workspace() const {
    const bool atomic = solution_.global_split_u_algorithm == SplitAlgorithm::single_buffer;
    std::optional<EpilogueWriter> writer;
    std::optional<PartialSums> workspace;
    when(
        splits_ != 1, [&] { workspace.emplace(parts(atomic ? 0 : part_, 0)); },
        [&] { writer.emplace(context_, arguments_, bounds_); });
    for_each_batch_inside([&](const Batch& batch) {
      when(
          splits_ != 1, [&] { atomic ? workspace->add_atomically(batch) : workspace->store(batch); },
          [&] { writer->store(batch); });
    });
    if (context_.plan.type.epilogue.amax)
      when(splits_ == 1, [&] { writer->close(count_tiles(context_, arguments_)); });
  }

  // Every workgroup stores its partial sums and counts its arrival. The last to arrive goes through the
  // batches again and adds all partial sums in a fixed order, so the result does not depend on which is last.
  void store_or_sum() const {
    const Variable finishing(b_, select(splits_ == 1, 1, 0));
    const Label again = b_.label("sum_of_parts");
    b_.place(again);
    std::optional<EpilogueWriter> writer;
    const PartialSums workspace = parts(select(finishing != 0, 0, part_), device_scope(context_.target));
    when(finishing != 0, [&] { writer.emplace(context_, arguments_, bounds_); });
    for_each_batch_inside([&](const Batch& batch) {
      when(
          finishing == 0, [&] { workspace.store(batch); },
          [&] {
            when(splits_ != 1, [&] { workspace.sum(batch, splits_); });
            writer->store(batch);
          });
    });
    const auto arrive = [&] {
      await_stores(b_);
      b_.barrier();
      finishing.set(1);
      const Scalar before = broadcast(context_, [&] {
        const PerSide<Scalar> clusters = count_clusters(context_, arguments_);
        const auto tiles = [&](Side side) { return clusters[side] * solution_.cluster_dim[side]; };
        const Scalar serial = (place_.batch * tiles(kB) + place_.tile[kB]) * tiles(kA) + place_.tile[kA];
        return count_arrival(b_, pointer(Field::flags, &GroupMember::flags).pair(b_), serial * 4, splits_);
      });
      jump_if(before + 1 == splits_, again);
    };
    when(finishing == 0, arrive, [&] { writer->close(count_tiles(context_, arguments_)); });
  }

  Context& context_;
  Builder& b_;
  const Solution& solution_;
  const Accumulators& accumulators_;
  Arguments arguments_;
  TilePlace place_;
  TileBounds bounds_;
  Scalar splits_;
  Scalar part_;
  std::optional<GroupMember> member_;
};

}  // namespace

void compute_one_tile(Context& context, const Accumulators& accumulators) {
  std::optional<GroupMember> member;
  if (context.plan.type.grouped) member = find_problem(context);
  const Arguments arguments(context, true);
  const Placement placement =
      member ? place_serial(context, arguments, member->serial) : place_workgroup(context, arguments);
  Work work = work_at(context, arguments, placement);
  if (!placement.splits.is(1)) take_part_of_k(context, arguments, placement, work);
  multiply(context, arguments, work, accumulators);
  context.b.place(context.b.label(Region::epilogue));
  TileStore(context, accumulators, arguments, {work.tile, work.batch}, placement, member).emit();
}

}  // namespace heddle::amd
