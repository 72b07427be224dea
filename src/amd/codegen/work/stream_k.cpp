// The Stream-K kernel: each persistent workgroup loops over pieces of tiles.
#include <array>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/epilogue/writer.h"
#include "amd/codegen/loop/head.h"
#include "amd/codegen/work/fix_up.h"
#include "amd/codegen/work/kernel.h"
#include "amd/codegen/work/partial_sums.h"
#include "amd/codegen/work/placement.h"
#include "amd/codegen/work/stream_k_scheduler.h"
#include "amd/plan/split.h"

namespace heddle::amd {
namespace {

// What is needed of a piece once its products are summed.
struct SummedPiece {
  TilePlace place;
  Scalar slot;
  Scalar rank;
  Scalar count;
};

// Few arguments stay in their registers, since nothing would hide the latency of loading them for each piece.
class KeptArguments {
 public:
  explicit KeptArguments(Context& context) : context_(context) {
    if (has_few_arguments(context.plan)) kept_.emplace(context);
  }

  [[nodiscard]] Arguments get() const { return kept_ ? *kept_ : Arguments(context_); }

 private:
  Context& context_;
  std::optional<Arguments> kept_;
};

// A block of the loop may be several steps deep. It goes to the piece that has its first step.
Work work_of(Context& context, const Arguments& arguments, const Piece& piece, Label next) {
  const Plan& plan = context.plan;
  Work work = work_at(context, arguments, place_serial(context, arguments, piece.tile));
  if (plan.solution.stream_k_whole_tiles != 0) return work;
  when(work.k == 0, [&] {
    Scalar rank = piece.rank;
    if (may_leave_parts(plan.solution))
      rank = select(leaves_parts(arguments), 0, rank);  // split-K must store its zeros
    jump_if(rank != 0, next);
    piece.count.set(1);
  });
  const int steps = plan.iteration_depth / plan.tile.depth;
  work.first_block = divide_up(piece.first_step, steps);
  work.k = saturating_sub(min(work.k, divide_up(piece.end_step, steps) * plan.iteration_depth),
                          work.first_block * plan.iteration_depth);
  if (work.stagger) work.stagger->count = select(piece.count == 1, work.stagger->count, 0);
  return work;
}

// Returns FixUp::awaited.
Reg store_piece(Context& context, const Accumulators& accumulators, const SummedPiece& sums,
                const KeptArguments& kept) {
  const Plan& plan = context.plan;
  context.b.place(context.b.label(Region::epilogue));
  const Arguments arguments = kept.get();
  const TileBounds bounds(context, arguments, sums.place, plan.output.shape);
  take_over_lds(context);
  if (!shares_tiles_in_slots(plan.solution)) {
    const EpilogueWriter writer(context, arguments, bounds);
    for_each_batch(context, accumulators, [&](const Batch& batch) {
      bounds.jump_if_outside(batch.origin, batch.done);
      plan.solution.stream_k_atomic != 0 ? writer.add_into_d(batch) : writer.store(batch);
    });
    writer.close(count_tiles(context, arguments));
    return {};
  }
  std::optional<EpilogueWriter> writer;
  when(sums.rank == 0, [&] { writer.emplace(context, arguments, bounds); });
  const FixUp fix_up(context, arguments, sums.slot, sums.rank, sums.count);
  const auto by_destination = [&](const std::function<void()>& in_slot,
                                  const std::function<void()>& as_part = {}) {
    may_leave_parts(plan.solution) ? when(!leaves_parts(arguments), in_slot, as_part) : in_slot();
  };
  for_each_batch(context, accumulators, [&](const Batch& batch) {
    const auto store_part = [&] {
      PartialSums(context, arguments, bounds, arguments.pointer(Field::pointer, Buffer::workspace), sums.slot,
                  plan.solution.non_temporal_workspace)
          .store(batch);
    };
    bounds.jump_if_outside(batch.origin, batch.done);
    fix_up.add_others(batch);
    when(
        sums.rank != 0, [&] { by_destination([&] { fix_up.store(batch); }, store_part); },
        [&] { writer->store(batch); });
  });
  when(
      sums.rank != 0, [&] { by_destination([&] { fix_up.raise_flag(); }); },
      [&] { writer->close(count_tiles(context, arguments)); });
  return fix_up.awaited();
}

// The registers that hold a SummedPiece.
class HeldPiece {
 public:
  explicit HeldPiece(Builder& b) : b_(b) {
    for (int i = 0; i < kWords; ++i) words_.push_back(b.scalar());
  }

  void set(const SummedPiece& sums) const {
    const std::array<Scalar, kWords> words = {sums.place.tile[kA], sums.place.tile[kB], sums.place.batch,
                                              sums.slot,           sums.rank,           sums.count};
    for (int i = 0; i < kWords; ++i) b_.copy(words_[i], words[i]);
  }
  // Naming the registers ahead of a loop keeps them allocated all the way round it.
  void keep() const {
    for (const Reg& word : words_)
      b_.emit(isa::note, {word}).comment = "a word of the next piece lives from here";
  }
  [[nodiscard]] SummedPiece get() const {
    const auto word = [&](int i) { return Scalar(b_, words_[i]); };
    return {{{word(0), word(1)}, word(2)}, word(3), word(4), word(5)};
  }

 private:
  static constexpr int kWords = 6;

  Builder& b_;
  std::vector<Reg> words_;
};

SummedPiece summed(const Work& work, const Piece& piece) {
  return {{work.tile, work.batch}, piece.slot, piece.rank, piece.count};
}

// PrefetchAcrossPersistent rotates the persistent loop: a piece's store stands behind the next one's first
// loads. So no state of either has to be saved or restored, whatever route the loads take.
//
// Where one counter serves loads and stores, waiting for those loads is waiting for the stores too, and
// nothing is gained. There a piece that the main loop cannot run on from is stored at once.
class RotatedLoop {
 public:
  RotatedLoop(Context& context, const Accumulators& accumulators, const StreamKScheduler& scheduler)
      : context_(context),
        b_(context.b),
        accumulators_(accumulators),
        scheduler_(scheduler),
        loads_first_(context.target.counters.counts_stores),
        arguments_(context),
        state_(b_, kNothingYet),
        steps_ahead_(b_, 0),
        held_(b_),
        next_(b_.label("next_piece")),
        store_(b_.label("store_held")),
        finished_(b_.label("finished")) {
    held_.set({});
    // Naming the accumulators here keeps their registers allocated all the way round the loop.
    for (int id = -1, n = 0; n < context.tile.wave_tiles[kB]; ++n) {
      for (int m = 0; m < context.tile.wave_tiles[kA]; ++m) {
        if (const Reg tile = accumulators.tile({m, n}); std::exchange(id, tile.id) != tile.id)
          b_.emit(isa::note, {tile}).comment = "the accumulators live from here";
      }
    }
  }

  // Returns whether anything is prefetched.
  [[nodiscard]] bool emit() {
    const Label at_once = b_.label("store_at_once");
    // This stands ahead of the loop, so that the jumps to it keep none of a piece's registers alive.
    b_.jump(next_);
    b_.place(at_once);
    store_at_once();
    b_.place(next_);
    const Arguments given = arguments_.get();
    if (loads_first_) b_.fence();
    const Piece piece = scheduler_.next(given, loads_first_ ? at_once : finished_);
    Work work = work_of(context_, given, piece, next_);
    const HeldPiece coming(b_);
    work.meanwhile = [&](Label done) {
      loads_first_ ? store_behind_loads(summed(work, piece), coming)
                   : pass_store(summed(work, piece), coming, done);
      return loads_first_ ? FreshStart::falls_through : FreshStart::jumps_to_done;
    };
    work.while_waiting = [&] { look_ahead(given); };
    bool runs_on = false;
    work.succession = {[&](int least_k, const auto& run_on) {
                         runs_on = true;
                         find_next(coming, least_k, run_on);
                       },
                       store_};
    multiply(context_, given, work, accumulators_);
    // If the loop took these registers, it would wait for the load, and with it for the stores.
    if (awaited_.count > 0 && !loads_first_)
      b_.emit(isa::note, {awaited_}).comment = "the fix-up's sums live to here";
    if (loads_first_) jump_if(steps_ahead_ != 0, next_);
    b_.jump(at_once);
    b_.place(finished_);
    return loads_first_ || runs_on;
  }

 private:
  enum State : std::uint8_t { kNothingYet, kHolding, kStoringAtOnce };

  // With `loads_first_`, only the last piece is stored at once, if there is any. That jump is marked as
  // settling, so that no analysis takes it for a way into the main loop.
  void store_at_once() const {
    if (!loads_first_) {
      b_.fence();  // behind the store, it would wait for that too
      state_.set(kStoringAtOnce);
      b_.jump(store_);
      return;
    }
    state_.set(select(state_ == kHolding, kStoringAtOnce, kNothingYet));
    jump_if(state_ == kStoringAtOnce, store_).settles = true;
    b_.jump(finished_);
  }

  // Stores the piece before `sums`, if there is one.
  void store_behind_loads(const SummedPiece& sums, const HeldPiece& coming) {
    coming.set(sums);
    steps_ahead_.set(1);
    when(state_ != kNothingYet, [&] {
      store_held();
      jump_if(state_ == kStoringAtOnce, finished_);
    });
    held_.set(coming.get());
    state_.set(kHolding);
  }

  // Only jumps reach the store: that of store_at_once, and that of the main loop when it runs on.
  void pass_store(const SummedPiece& sums, const HeldPiece& coming, Label done) {
    held_.set(sums);
    state_.set(kHolding);
    b_.jump(done);
    coming.keep();
    store_held();
    jump_if(state_ == kStoringAtOnce, next_).flag = false;
    held_.set(coming.get());
  }

  void store_held() {
    b_.place(store_);
    awaited_ = store_piece(context_, accumulators_, held_.get(), arguments_);
  }

  // The search for the next piece holds the matrix unit up, so it is made only where it is likely to succeed.
  void look_ahead(const Arguments& given) const {
    const Scalar steps = scheduler_.most_steps_ahead(given);
    const Scalar uneven = unevenness(context_.plan, given, given.word(Field::k));
    steps_ahead_.set(uneven.is(0) ? steps : select(uneven != 0, min(steps, 1), steps));
  }

  void find_next(const HeldPiece& coming, int least_k,
                 const std::function<void(const Arguments&, const Work&)>& run_on) const {
    const Label none = b_.label();
    const Label unfit = b_.label();
    const Label end = b_.label();
    const int least_steps = least_k / context_.tile.depth;
    jump_if(steps_ahead_ < least_steps, end);
    const Arguments given = arguments_.get();
    const std::function<void()> give_back = scheduler_.mark();
    const Piece piece = scheduler_.next(given, none, true);
    jump_if(piece.end_step - piece.first_step < least_steps, unfit);
    const Work work = work_of(context_, given, piece, unfit);
    jump_if(work.k < least_k, unfit);
    coming.set(summed(work, piece));
    run_on(given, work);
    b_.place(none);
    steps_ahead_.set(0);
    b_.place(unfit);
    give_back();
    b_.place(end);
  }

  Context& context_;
  Builder& b_;
  const Accumulators& accumulators_;
  const StreamKScheduler& scheduler_;
  bool loads_first_;
  KeptArguments arguments_;
  Variable state_;
  Variable steps_ahead_;  // 0 if no piece is left, and 1 if the main loop cannot run on into the next
  HeldPiece held_;
  Reg awaited_;
  Label next_;
  Label store_;
  Label finished_;
};

}  // namespace

bool stream_tiles(Context& context, const Accumulators& accumulators) {
  Builder& b = context.b;
  const Solution& solution = context.plan.solution;
  const StreamKScheduler scheduler(context);
  if (solution.prefetch_across_persistent != 0) {
    // A worker learns from a queue that it has finished, and that trip to memory would delay its last store.
    const bool draws = solution.stream_k == 4 || (solution.stream_k == 5 && solution.stream_k_queue);
    return !draws && RotatedLoop(context, accumulators, scheduler).emit();
  }
  const KeptArguments kept(context);
  const Label next = b.label("next_piece");
  const Label none = b.label("no_piece");
  b.place(next);
  const Arguments arguments = kept.get();
  b.fence();
  const Piece piece = scheduler.next(arguments, none);
  const Work work = work_of(context, arguments, piece, next);
  multiply(context, arguments, work, accumulators);
  store_piece(context, accumulators, summed(work, piece), kept);
  b.jump(next);
  b.place(none);
  return true;
}

}  // namespace heddle::amd
