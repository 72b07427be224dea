// The part of a kernel that sums products into the accumulators: the pipelined loop over the blocks of K,
// then any tail. The work split says which tile and which part of K.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "amd/codegen/lower/accumulators.h"
#include "amd/codegen/lower/context.h"

namespace heddle::amd {

// StaggerU, as the arguments give it: `seed` picks one of `count` starting points, 2^shift blocks apart.
struct Stagger {
  Scalar seed;
  Scalar count;  // a power of two, or 0
  Scalar shift;
};

struct Work;

// Lets the main loop run on from one Work into the next. The last iterations of one then load the first
// blocks of the other, and Work::meanwhile is entered again behind them.
struct Succession {
  // Emits the search for the next Work, which must have at least `least_k`. The loop's loads check no bounds
  // along K, so neither Work may have a head or a tail. Where it finds one, it has `run_on` emit the rest of
  // that path; otherwise it falls through, with nothing changed.
  std::function<void(int least_k, const std::function<void(const Arguments&, const Work&)>& run_on)> find;
  Label store;  // in Work::meanwhile
};

// Where the paths that are not running on go from Work::meanwhile.
enum class FreshStart : std::uint8_t { falls_through, jumps_to_done };

// A block is plan.iteration_depth of K. The work is `k` elements, taken from the blocks first_block,
// first_block + block_stride and so on. Only the last can be partial, and then it is the last of the matrix.
struct Work {
  PerSide<Scalar> tile;  // may lie beyond the matrix, where nothing is read
  Scalar batch;
  Scalar first_block;
  Scalar block_stride = 1;
  Scalar k;  // a register. With 0 the accumulators are zeroed and no operand is touched
  std::optional<Stagger> stagger;
  // Emitted once, on every path, between the first loads and the zeroing of the accumulators. It must leave
  // the rings in LDS alone.
  std::function<FreshStart(Label done)> meanwhile;
  // Emitted where the waves wait for the first block anyway. It is skipped if there is no block.
  std::function<void()> while_waiting;
  std::optional<Succession> succession;  // an offer, which not every loop can take up
};

// Every wave of the workgroup runs this code, with all lanes on. It writes LDS from the start and may end
// with reads outstanding, so a Builder::fence must stand between it and any other use of LDS.
void multiply(Context& context, const Arguments& arguments, const Work& work,
              const Accumulators& accumulators);

}  // namespace heddle::amd
