#include "amd/epilogue/batches.h"

#include "amd/ir/variable.h"

namespace heddle::amd {
namespace {

// Runs emit_case(number), found by bisection of [first, end), and goes on at `after`.
void dispatch(Builder& b, const Scalar& number, int first, int end, Label after,
              const std::function<void(int)>& emit_case) {
  if (end - first == 1) {
    emit_case(first);
    b.jump(after);
    return;
  }
  const int middle = (first + end) / 2;
  const Label upper = b.label();
  jump_if(number >= middle, upper);
  dispatch(b, number, first, middle, after, emit_case);
  b.place(upper);
  dispatch(b, number, middle, end, after, emit_case);
}

}  // namespace

void for_each_batch(Context& context, const Accumulators& accumulators,
                    const std::function<void(const Batch&)>& body) {
  Builder& b = context.b;
  const OutputPlan& output = context.plan.output;
  const int count = static_cast<int>(output.batches.size());
  const int words = bits(context.tile.instruction.accumulator) / 32;
  Batch batch{.values = b.vector(output.shape.size() * words, "results"), .done = b.label("batch_done")};
  const auto gather = [&](int number) {
    int next = 0;
    for (const auto& [tiles, element] : output.batches[number].sources) {
      b.copy(batch.values.slice(words * next++, words),
             accumulators.tile(tiles).slice(element * words, words));
    }
  };
  if (count == 1) {
    gather(0);
    body(batch);
    b.place(batch.done);
    return;
  }

  const Variable number(b, 0, "batch of results");
  batch.number = number;
  for (const Side side : kSides) {
    if (output.batches.back().origin[side] != 0) batch.origin[side] = {b, b.scalar()};
  }
  const Label next = b.label("next_batch");
  const Label gathered = b.label("batch");
  b.place(next);
  dispatch(b, number, 0, count, gathered, [&](int which) {
    gather(which);
    for (const Side side : kSides)
      b.copy(Operand(batch.origin[side]).reg, output.batches[which].origin[side]);
  });
  b.place(gathered);
  body(batch);
  b.place(batch.done);
  number.add(1);
  jump_if(number < count, next);
}

}  // namespace heddle::amd
