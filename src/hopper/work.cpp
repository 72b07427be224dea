#include "hopper/work.h"

namespace heddle::hopper {
namespace {

constexpr const SplitArguments& kSplit = kArguments.split;
constexpr const OrderArguments& kOrder = kArguments.order;

WorkPiece part_of_tile(Kernel& kernel, const Reg& tile, const Reg& part) {
  const Reg first = kernel.begin_of(kSplit.part, part);
  return {tile, part, first, kernel.begin_of(kSplit.part, part + 1) - first};
}

WorkPiece dealt_piece(Kernel& kernel, const Reg& item) {
  if (kernel.plan.reduction == Reduction::second_kernel) {
    const auto [part, tile] = kernel.divide(item, kSplit.tiles);
    return part_of_tile(kernel, tile, part);
  }
  const Reg zero = kernel.variable(Type::i32, 0);
  return {item, zero, zero, kernel.load(kSplit.steps.value)};
}

// The last piece of the shared steps from `begin` to `end`.
WorkPiece shared_piece(Kernel& kernel, const Reg& begin, const Reg& end) {
  const auto [tile, last_step] = kernel.divide(end - 1, kSplit.steps);
  const Reg steps = min(last_step + 1, end - begin);
  return {tile + kernel.load(kSplit.dealt_tiles), kernel.variable(Type::i32, 0), last_step + 1 - steps,
          steps};
}

void for_each_stream_k_piece(Kernel& kernel, const Thread& thread,
                             const std::function<void(const WorkPiece&)>& body) {
  const auto share_begin = [&](const Reg& worker) {
    return kernel.begin_of(kSplit.share, min(worker, kernel.load(kSplit.sharers)));
  };
  const Reg item = kernel.variable(Type::i32, thread.worker);
  const Reg end = share_begin(thread.worker + 1);
  kernel.repeat("next_piece", [&] {
    const Reg dealt = item < kernel.load(kSplit.dealt_items);
    const WorkPiece whole = dealt_piece(kernel, item);
    const WorkPiece shared = shared_piece(kernel, share_begin(thread.worker), end);
    const WorkPiece piece = {select(dealt, whole.tile, shared.tile), whole.part,
                             select(dealt, whole.first_step, shared.first_step),
                             select(dealt, whole.steps, shared.steps)};
    item.set(select(dealt, item + kernel.load(kSplit.workers), item));
    end.set(select(dealt, end, end - shared.steps));
    body(piece);
    return (item < kernel.load(kSplit.dealt_items)) | (end > share_begin(thread.worker));
  });
}

}  // namespace

void for_each_piece(Kernel& kernel, const Thread& thread, const std::function<void(const WorkPiece&)>& body) {
  if (kernel.plan.reduction == Reduction::cluster)
    return body(part_of_tile(kernel, thread.worker, thread.part));
  if (kernel.plan.reduction == Reduction::stream_k) return for_each_stream_k_piece(kernel, thread, body);
  const Reg item = kernel.variable(Type::i32, thread.worker);
  kernel.repeat("next_piece", [&] {
    body(dealt_piece(kernel, item));
    item.set(item + kernel.load(kSplit.workers));
    return item < kernel.load(kSplit.dealt_items);
  });
}

TileOrigin locate_tile(Kernel& kernel, const Thread& thread, const Reg& index) {
  const auto [batch, in_batch] = kernel.divide(index, kOrder.per_batch);
  const auto [band, in_band] = kernel.divide(in_batch, kOrder.per_band);
  const Reg whole = band < kernel.load(kOrder.whole_bands);
  const Quotient in_whole = kernel.divide(in_band, kOrder.band);
  const Quotient in_last = kernel.divide(in_band, kOrder.last_band);
  const Reg across =
      band * kernel.load(kOrder.band.value) + select(whole, in_whole.remainder, in_last.remainder);
  const Reg forward = select(whole, in_whole.quotient, in_last.quotient);

  const Reg across_m = kernel.load(kOrder.across_m) > 0;
  const Reg length = select(across_m, kernel.load(kOrder.tiles[kB]), kernel.load(kOrder.tiles[kA]));
  const Reg along = select(equal(band & 1, 0), forward, length - 1 - forward);
  TileOrigin origin{.tile = {select(across_m, across, along), select(across_m, along, across)},
                    .batch = batch};
  for (const Side side : kSides) {
    origin.first[side] =
        (origin.tile[side] * kernel.plan.cluster[side] + thread.place[side]) * kernel.plan.tile[side];
  }
  return origin;
}

}  // namespace heddle::hopper
