// Emits the code that gives a Stream-K worker its next piece: a tile, and a range of its steps along K. A
// worker is a cluster, or without ClusterDim a workgroup. amd/launch/stream_k.h has the host's version.
#pragma once

#include <functional>
#include <utility>

#include "amd/codegen/ir/scalar.h"
#include "amd/codegen/lower/context.h"

namespace heddle::amd {

struct Piece {
  Variable tile;  // M fastest, then N, then the batch, before the workgroup mapping
  Variable first_step;
  Variable end_step;
  // The pieces of a tile have consecutive slots, which fall as their ranks rise. That of rank 0 owns the
  // tile. So a worker waits only for those with lower numbers, which the hardware starts first.
  Variable slot;
  Variable rank;
  Variable count;
};

// Whether this launch of a kernel that may_leave_parts has null flags. A piece's slot is then its split of K,
// and its rank is 1.
inline Condition leaves_parts(const Arguments& arguments) { return is_null(arguments.pointer(Field::flags)); }

class StreamKScheduler {
 public:
  explicit StreamKScheduler(Context& context);

  // Every wave of the workgroup must run this code. It jumps to `none` when the worker has finished.
  // `is_of_grid` says that the launch is known to have no queue.
  [[nodiscard]] Piece next(const Arguments& arguments, Label none, bool is_of_grid = false) const;

  // A bound on the steps of the next piece, which takes no division. It is 0 only if there is no such piece,
  // and 1 where a queue decides.
  [[nodiscard]] Scalar most_steps_ahead(const Arguments& arguments) const;
  // Returns an emitter of the code that gives back all pieces of the grid taken after this point.
  [[nodiscard]] std::function<void()> mark() const;

 private:
  struct Totals {
    Scalar tiles;
    Scalar steps;  // of each tile
    Scalar workers;
  };
  // The steps of all shared tiles, laid end to end and cut evenly among the workers.
  struct Shares {
    Scalar tiles;
    Scalar first_tile;
    Scalar least;
    Scalar longer;  // the workers that get one step more

    [[nodiscard]] Scalar begin(const Scalar& worker) const { return worker * least + min(worker, longer); }
    [[nodiscard]] Scalar worker_at(const Scalar& step) const;
  };

  [[nodiscard]] Totals totals(const Arguments& arguments) const;
  [[nodiscard]] Shares shares(const Arguments& arguments, const Totals& all) const;
  // The first and the end of the worker's steps that it has not taken yet.
  [[nodiscard]] std::pair<Scalar, Scalar> rest_of_share(const Totals& all, const Shares& line) const;
  [[nodiscard]] Condition has_queue(const Arguments& arguments) const;
  void next_of_grid(const Arguments& arguments, const Totals& all, const Piece& piece, Label none) const;
  void next_part(const Arguments& arguments, const Totals& all, const Piece& piece, Label none) const;
  void next_of_queue(const Arguments& arguments, const Totals& all, const Piece& piece, Label none) const;

  Context& context_;
  const Solution& solution_;
  Scalar worker_;
  Variable taken_;  // whole tiles or items of the queue
  Variable done_;   // steps of the worker's share
};

}  // namespace heddle::amd
