#include "amd/codegen/epilogue/batches.h"

#include <algorithm>
#include <vector>

#include "amd/codegen/epilogue/arithmetic.h"
#include "amd/codegen/epilogue/sync.h"

namespace heddle::amd {
namespace {

// Sums LocalSplitU's partial results. Every wave writes a round of batches to LDS, and then wave k along K
// sums the k-th batch of the round.
class Exchange {
 public:
  Exchange(Context& context, int registers)
      : context_(context),
        round_(context.plan.output.exchange_round),
        chunk_(chunk_registers(registers)),
        batch_bytes_(4 * registers * context.target.lanes),
        kept_{Variable(context.b, 0), Variable(context.b, 0), Variable(context.b, 0)} {
    const Threads who = context.tile.threads();
    const Index along_k = context.tile.wave_along_k(who);
    const Index lane = who.lane * (4 * chunk_) + context.plan.output.exchange;
    Indices indices(context);
    along_k_ = indices.scalar(along_k);
    written_ = context.b.in_vector(indices(lane + who.wave * (round_ * batch_bytes_)));
    read_ = context.b.in_vector(indices(lane + (who.wave % wave_plane() * round_ + along_k) * batch_bytes_));
  }

  // Jumps to `batch.done` unless this wave now holds a complete sum.
  void sum(Batch& batch) const {
    Builder& b = context_.b;
    const Scalar place = Scalar(b, batch.number) & (round_ - 1);
    const Reg written = b.v(isa::v_add_u32, place * batch_bytes_, written_);
    for (int i = 0; i < batch.values.count; i += chunk_) {
      b.emit(isa::ds_write(4 * chunk_), {written, batch.values.slice(i, chunk_)}).offset =
          4 * i * context_.target.lanes;
    }
    const std::array<Scalar*, 3> identity = {&batch.origin[kA], &batch.origin[kB], &batch.number};
    for (int i = 0; i < 3; ++i) kept_[i].set(select(place == along_k_, *identity[i], kept_[i]));
    const int last = static_cast<int>(context_.plan.output.batches.size()) - 1;
    if (round_ > 1) jump_if(select(batch.number == last, round_ - 1, place) != round_ - 1, batch.done);
    lds_barrier(context_);
    when(along_k_ <= place, [&] { read_and_add(batch.values); });
    lds_barrier(context_);
    jump_if(along_k_ > place, batch.done);
    for (int i = 0; i < 3; ++i) *identity[i] = kept_[i];
  }

 private:
  [[nodiscard]] int wave_plane() const { return context_.tile.waves[kA] * context_.tile.waves[kB]; }

  void read_and_add(Reg values) const {
    Builder& b = context_.b;
    for (int k = 0; k < context_.tile.local_split; ++k) {
      const Reg part = k == 0 ? values : b.vector(values.count);
      for (int i = 0; i < values.count; i += chunk_) {
        b.emit(isa::ds_read(4 * chunk_), {part.slice(i, chunk_), read_}).offset =
            k * wave_plane() * round_ * batch_bytes_ + 4 * i * context_.target.lanes;
      }
      if (k > 0) Arithmetic(b, context_.tile.sum_type()).accumulate(values, part);
    }
  }

  Context& context_;
  int round_;
  int chunk_;
  int batch_bytes_;               // of one wave
  std::array<Variable, 3> kept_;  // the origin and number of the wave's own batch
  Scalar along_k_;
  Reg written_;
  Reg read_;
};

// Like dispatch, for cases in [first, end) that never come back: only the last falls through.
void branch_to_case(const Scalar& number, int first, int end, const std::function<void(int)>& emit_case) {
  if (end - first == 1) return emit_case(first);
  const int middle = (first + end) / 2;
  const Label upper = number.builder()->label();
  jump_if(number >= middle, upper);
  branch_to_case(number, first, middle, emit_case);
  number.builder()->place(upper);
  branch_to_case(number, middle, end, emit_case);
}

// Batch::next of batch `which`, along one side.
int next_origin(const OutputPlan& output, int which, Side side) {
  int least = output.extent[side];
  for (const ResultBatch& other : output.batches) {
    if (other.origin[side] > output.batches[which].origin[side]) least = std::min(least, other.origin[side]);
  }
  return least;
}

}  // namespace

bool drains_loads_before_batches(const Plan& plan) {
  return plan.output.batches.size() > 1 && !plan.target->counters.counts_stores &&
         plan.solution.prefetch_across_persistent == 0;
}

// The first batch is fetched ahead of the body, and each other one behind it, from where it jumps back.
void for_each_batch(Context& context, const Accumulators& accumulators,
                    const std::function<void(const Batch&)>& body) {
  Builder& b = context.b;
  const OutputPlan& output = context.plan.output;
  const int count = static_cast<int>(output.batches.size());
  const Arithmetic sums(b, context.tile.sum_type());
  const Arithmetic parts(b, part_type(sums.type));
  Batch batch{.values = b.vector(output.shape.size() * sums.words, "results"), .done = b.label("batch_done")};
  std::optional<Exchange> exchange;
  if (context.tile.local_split > 1) exchange.emplace(context, batch.values.count);
  if (count > 1) batch.number = {b, b.scalar(1, "batch of results")};
  for (const Side side : kSides) {
    batch.next[side] = output.extent[side];
    if (output.batches.back().origin[side] == 0) continue;
    batch.origin[side] = {b, b.scalar()};
    batch.next[side] = {b, b.scalar()};
  }
  const auto fetch = [&](int which) {
    const ResultBatch& chosen = output.batches[which];
    std::vector<Reg> words;
    for (const auto& [tiles, element] : chosen.sources) {
      for (int part = 0; part < part_count(sums.type); ++part) {
        const Reg number =
            parts.element(accumulators.tile(tiles), part * context.tile.lane_outputs() + element);
        for (int i = 0; i < parts.words; ++i) words.push_back(number[i]);
      }
    }
    copy_registers(b, batch.values, words);
    b.copy(Operand(batch.number).reg, which);
    for (const Side side : kSides) {
      b.copy(Operand(batch.origin[side]).reg, chosen.origin[side]);
      b.copy(Operand(batch.next[side]).reg, next_origin(output, which, side));
    }
  };

  fetch(0);
  if (drains_loads_before_batches(context.plan)) await_loads(b);
  const Label start = b.label("next_batch");
  b.place(start);
  Batch own = batch;
  if (exchange) exchange->sum(own);
  body(own);
  b.place(batch.done);
  branch_to_case(batch.number, 0, count, [&](int finished) {
    if (finished + 1 == count) return;
    fetch(finished + 1);
    b.jump(start);
  });
}

}  // namespace heddle::amd
