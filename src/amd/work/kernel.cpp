#include "amd/work/kernel.h"

#include "amd/epilogue/epilogue.h"
#include "amd/ir/variable.h"
#include "amd/work/placement.h"

namespace heddle::amd {
namespace {

// The whole blocks are dealt out evenly. The partial one goes to the part whose blocks it continues.
void take_part_of_k(Context& context, const Arguments& arguments, const Placement& placement, Work& work) {
  Builder& b = context.b;
  const int depth = context.plan.trip_depth;
  const Variable k(b, work.k);
  const Variable first(b, 0);
  const Variable stride(b, 1);
  when(placement.splits != 1, [&] {
    const Scalar& part = placement.part;
    const Condition coalesced = field_of(arguments.word(Field::split_word), kSplitCoalesced) != 0;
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

}  // namespace

void lower_kernel(Context& context, const Accumulators& accumulators) {
  Builder& b = context.b;
  const Arguments arguments(context, true);
  const Placement placement = place_workgroup(context, arguments);
  Work work{.tile = tile_of(context, placement),
            .batch = placement.batch,
            .stagger = stagger_of(context, arguments, placement)};
  work.k = select(magnitude_bits(context, arguments, Field::alpha) == 0, 0, arguments.word(Field::k));
  if (!placement.splits.is(1)) take_part_of_k(context, arguments, placement, work);
  multiply(context, arguments, work, accumulators);
  b.place(b.label("epilogue"));
  store_tile(context, accumulators, {work.tile, work.batch, placement.splits, placement.part});
  b.emit(isa::s_endpgm);
}

}  // namespace heddle::amd
