#include "amd/codegen/work/stream_k_scheduler.h"

#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/work/placement.h"
#include "amd/plan/release.h"
#include "amd/plan/split.h"

namespace heddle::amd {
namespace {

// No item of the queue has slot 0, so the queue's counter can take that word.
constexpr int kQueueOffset = 0;

int cluster_size(const Solution& solution) { return solution.cluster_dim[kA] * solution.cluster_dim[kB]; }

}  // namespace

StreamKScheduler::StreamKScheduler(Context& context)
    : context_(context),
      solution_(context.plan.solution),
      taken_(context.b, 0, "tiles taken"),
      done_(context.b, 0, "steps done") {
  const Arguments arguments(context, true);
  worker_ = launch_serial(context, arguments);
  if (const int chiplets = solution_.stream_k_xcc_mapping; chiplets > 1) {
    const auto [turn, chiplet] = divide(worker_, chiplets);
    const auto [share, extra] = divide(totals(arguments).workers, chiplets);
    worker_ = chiplet * share + min(chiplet, extra) + turn;
  }
}

StreamKScheduler::Totals StreamKScheduler::totals(const Arguments& arguments) const {
  const auto [m, n] = count_clusters(context_, arguments);
  return {m * n * count_batches(arguments), max(arguments.word(Field::tile_steps), 1),
          arguments.word(Field::workgroups) / cluster_size(solution_)};
}

StreamKScheduler::Shares StreamKScheduler::shares(const Arguments& arguments, const Totals& all) const {
  Scalar least = arguments.word(Field::share_steps);
  if (solution_.stream_k == 1) return {all.tiles, 0, max(least, 1), 0};
  const Scalar tiles = min(arguments.word(Field::shared_tiles), all.tiles);
  // The host may round the share to suit its own kernels, so it is recomputed.
  if (release_of(solution_.launcher).rounds_shares) least = divide(tiles * all.steps, all.workers).quotient;
  return {tiles, solution_.stream_k == 2 ? 0 : all.tiles - tiles, least,
          saturating_sub(tiles * all.steps, least * all.workers)};
}

Scalar StreamKScheduler::Shares::worker_at(const Scalar& step) const {
  if (longer.is(0)) return divide(step, least).quotient;
  const Condition is_long = step < longer * (least + 1);
  return divide(select(is_long, step, step - longer), select(is_long, least + 1, least)).quotient;
}

std::pair<Scalar, Scalar> StreamKScheduler::rest_of_share(const Totals& all, const Shares& line) const {
  const Scalar begin = line.begin(worker_);
  const Scalar end = line.begin(worker_ + 1);
  return {begin, min(end, line.tiles * all.steps) - done_};
}

void StreamKScheduler::next_of_grid(const Arguments& arguments, const Totals& all, const Piece& piece,
                                    Label none) const {
  Builder& b = context_.b;
  const bool shares_tiles = solution_.stream_k_whole_tiles == 0;
  const Shares line = shares_tiles ? shares(arguments, all) : Shares{};
  const Label found = b.label();
  const auto take_whole_tile = [&] {
    const Scalar dealt = taken_ * all.workers + worker_;
    when(dealt < all.tiles - line.tiles, [&] {
      piece.tile.set(dealt + (solution_.stream_k == 2 ? line.tiles : 0));
      taken_.add(1);
      b.jump(found);
    });
  };
  // A share is taken from its end, so that the piece which another worker waits for comes first.
  const auto take_of_share = [&] {
    const auto [begin, end] = rest_of_share(all, line);
    when(begin < end, [&] {
      const auto [tile, last] = divide(end - 1, all.steps);
      piece.end_step.set(last + 1);
      const Scalar length = min(end - begin, piece.end_step);
      piece.tile.set(line.first_tile + tile);
      piece.first_step.set(piece.end_step - length);
      done_.add(length);
      jump_if(length == all.steps, found);
      const Scalar start = end - piece.end_step;
      const Scalar owner = line.worker_at(start + all.steps - 1);
      piece.slot.set(worker_);
      piece.rank.set(owner - worker_);
      piece.count.set(owner - line.worker_at(start) + 1);
      b.jump(found);
    });
  };
  if (solution_.stream_k > 2) take_whole_tile();
  if (shares_tiles) take_of_share();
  if (solution_.stream_k == 2) take_whole_tile();
  b.jump(none);
  b.place(found);
}

// Without flags, the argument that otherwise counts the shared tiles counts the splits of each tile.
void StreamKScheduler::next_part(const Arguments& arguments, const Totals& all, const Piece& piece,
                                 Label none) const {
  const Scalar parts = arguments.word(Field::shared_tiles);
  const auto [tile, part] = divide(worker_, parts);
  jump_if(select(taken_ == 0, tile, all.tiles) >= all.tiles, none);
  taken_.set(1);
  const auto [least, longer] = divide(all.steps, parts);
  const Shares cut{.least = least, .longer = longer};
  piece.tile.set(tile);
  piece.first_step.set(cut.begin(part));
  piece.end_step.set(cut.begin(part + 1));
  piece.slot.set(part);
  piece.rank.set(1);
}

// A worker's first item is its own number, and it draws from the queue once after each item, so there are as
// many draws as items. A tile's first piece is the last of its items, so every piece that an owner waits for
// has been drawn already.
void StreamKScheduler::next_of_queue(const Arguments& arguments, const Totals& all, const Piece& piece,
                                     Label none) const {
  Builder& b = context_.b;
  const Scalar items = arguments.word(Field::queue_items);
  const Variable item(b, worker_);
  when(taken_ != 0, [&] {
    item.set(all.workers + broadcast(context_, [&] {
               return count_arrival(b, arguments.registers(Field::flags), kQueueOffset, items);
             }));
  });
  taken_.set(1);
  jump_if(item >= items, none);
  piece.tile.set(item);
  const Scalar whole = all.tiles - (arguments.word(Field::queue_tiles) & (kQueueBit - 1));
  when(item >= whole, [&] {
    const Scalar count = arguments.word(Field::queue_pieces);
    const Scalar length = arguments.word(Field::piece_steps);
    const auto [tile, turn] = divide(item - whole, count);
    piece.tile.set(whole + tile);
    piece.count.set(count);
    piece.rank.set(count - 1 - turn);
    piece.slot.set(tile * count + turn + 1);
    piece.first_step.set(min(piece.rank * length, all.steps));
    piece.end_step.set(min(piece.first_step + length, all.steps));
  });
}

std::function<void()> StreamKScheduler::mark() const {
  const Variable taken(context_.b, taken_);
  const Variable done(context_.b, done_);
  return [=, this] {
    taken_.set(taken);
    done_.set(done);
  };
}

Condition StreamKScheduler::has_queue(const Arguments& arguments) const {
  return (arguments.word(Field::queue_tiles) & kQueueBit) != 0;
}

Scalar StreamKScheduler::most_steps_ahead(const Arguments& arguments) const {
  const Totals all = totals(arguments);
  const bool shares_tiles = solution_.stream_k_whole_tiles == 0;
  const Shares line = shares_tiles ? shares(arguments, all) : Shares{};
  Scalar steps = 0;
  if (shares_tiles) {
    const auto [begin, end] = rest_of_share(all, line);
    steps = min(saturating_sub(end, begin), all.steps);
  }
  if (solution_.stream_k > 1) {
    const Scalar dealt = taken_ * all.workers + worker_;
    steps = select(dealt < all.tiles - line.tiles, all.steps, steps);
  }
  return solution_.stream_k == 5 ? select(has_queue(arguments), 1, steps) : steps;
}

Piece StreamKScheduler::next(const Arguments& arguments, Label none, bool is_of_grid) const {
  Builder& b = context_.b;
  const Totals all = totals(arguments);
  Piece piece{{b, 0}, {b, 0}, {b, all.steps}, {b, 0, "slot"}, {b, 0, "rank"}, {b, 1, "pieces"}};
  const auto of_grid = [&] {
    const auto share = [&] { next_of_grid(arguments, all, piece, none); };
    if (!may_leave_parts(solution_)) return share();
    when(leaves_parts(arguments), [&] { next_part(arguments, all, piece, none); }, share);
  };
  const auto of_queue = [&] { next_of_queue(arguments, all, piece, none); };
  if (solution_.stream_k == 5 && !is_of_grid) {
    when(has_queue(arguments), of_queue, of_grid);
  } else {
    solution_.stream_k == 4 ? of_queue() : of_grid();
  }
  return piece;
}

}  // namespace heddle::amd
