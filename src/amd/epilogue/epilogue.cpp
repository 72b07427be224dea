#include "amd/epilogue/epilogue.h"

#include <bit>

#include "amd/epilogue/batches.h"
#include "amd/epilogue/convert.h"

namespace heddle::amd {

Scalar magnitude_bits(const Context& /*context*/, const Arguments& arguments, Field field) {
  return arguments.word(field) << 1;
}

void store_tile(Context& context, const Accumulators& accumulators, const Destination& destination) {
  Builder& b = context.b;
  const AmdPlan& plan = context.plan;
  const Arguments arguments(context);
  const PerSide<int> extent = {plan.tile.macro_rows(kA), plan.tile.macro_rows(kB)};
  const TileBounds bounds(context, plan.output.shape, extent,
                          {destination.tile[kA] * extent[kA], destination.tile[kB] * extent[kB]},
                          {arguments.rows(kA), arguments.rows(kB)},
                          plan.solution.operands[kA].assert_free_multiple);
  const auto batch_start = [&](Buffer buffer) {
    return Wide(arguments.word(Field::batch_stride, buffer)) * destination.batch;
  };
  const auto access = [&](Buffer buffer, const Wide& start, int cache_policy) {
    return TileAccess(context, bounds, arguments.pointer(Field::pointer, buffer), start,
                      arguments.word(Field::leading_stride, buffer), cache_policy);
  };
  const bool may_split = !destination.splits.is(1);
  const Scalar batches = plan.type.batched ? arguments.word(Field::batch) : 1;
  const Wide part_start = Wide(arguments.rows(kA)) * arguments.rows(kB) * batches * destination.part;
  const TileAccess d = access(Buffer::d, batch_start(Buffer::d) + part_start, plan.solution.non_temporal_d);
  const TileAccess c = access(Buffer::c, batch_start(Buffer::c), plan.solution.non_temporal_c);
  const Scalar alpha = arguments.word(Field::alpha);
  const Scalar beta = arguments.word(Field::beta);
  const int bytes = bits(plan.type.output) / 8;

  for_each_batch(context, accumulators, [&](const Batch& batch) {
    const Reg values = batch.values;
    bounds.jump_if_outside(batch.origin, batch.done);
    if (may_split) {
      when(destination.splits != 1, [&] {
        d.store(batch.origin, {values, 4, d.width(4)});
        b.jump(batch.done);
      });
    }
    when(alpha != std::bit_cast<int>(1.0F), [&] {
      for (int i = 0; i < values.count; ++i) b.emit(isa::v_mul_f32, {values[i], alpha, values[i]});
    });
    if (plan.type.use_beta) {
      when(magnitude_bits(context, arguments, Field::beta) != 0, [&] {
        c.load(batch.origin, bytes, [&](int first, int count, const Packed& data) {
          for (int i = 0; i < count; ++i) {
            b.emit(isa::v_fma_f32,
                   {values[first + i], beta, widen(b, plan.type.output, data, i), values[first + i]});
          }
        });
      });
    }
    d.store(batch.origin, narrow(b, plan.type.output, values, d.width(bytes)));
  });
}

}  // namespace heddle::amd
