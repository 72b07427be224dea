// Split-K inside a cluster. Each block lays its sums out in its own shared memory, where the ring was; then
// each takes a share of the tile and reads that share from all of them, in the order of their parts.
#include "hopper/cluster_sum.h"

#include "hopper/ring.h"
#include "plan/hopper/launch.h"
#include "support/math.h"

namespace heddle::hopper {
namespace {

constexpr int kConsumerBarrier = 1;
constexpr int kLoadsInFlight = 8;

Reg sum_address(const Plan& plan, const Thread& thread, const PerSide<Reg>& place) {
  return thread.shared + (place[kB] * plan.cluster_sum_pitch() + place[kA]) * 4;
}

void lay_out(Kernel& kernel, const Thread& thread, const Fragment& partial) {
  const Plan& plan = kernel.plan;
  kernel.emit("bar.sync",
              {kConsumerBarrier, plan.consumers * kGroupThreads});  // nobody reads the ring any more
  const Reg first = sum_address(plan, thread, partial.first);
  const bool pairs = plan.column_side() == kA;
  for (std::size_t i = 0; i < partial.elements.size(); i += pairs ? 2 : 1) {
    const Element& element = partial.elements[i];
    const Operand address =
        at(first, (element.offset[kB] * plan.cluster_sum_pitch() + element.offset[kA]) * 4);
    if (pairs) {
      kernel.emit("st.shared.v2.f32",
                  {address, ptx::braced(std::array{element.value, partial.elements[i + 1].value})});
    } else {
      kernel.emit("st.shared.f32", {address, element.value});
    }
  }
}

// One vector of the tile, summed. One beyond the tile is placed outside the problem, and so not stored.
Fragment gather(Kernel& kernel, const Thread& thread, const TileOrigin& origin, const Reg& vector) {
  const Plan& plan = kernel.plan;
  const int per_line = plan.tile[kA] / kSumVector;
  const Reg line = vector / per_line;
  const PerSide<Reg> place = {vector % per_line * kSumVector, min(line, plan.tile[kB] - 1)};
  const Reg address = sum_address(plan, thread, place);
  std::vector<Reg> total;
  for (int part = 0; part < plan.cluster_parts; ++part) {
    const std::vector<Reg> sums = kernel.variables(kSumVector, Type::f32, 0.0F);
    const Reg rank = cluster_rank(plan, thread.place, kernel.variable(Type::i32, part));
    kernel.emit("ld.shared::cluster.v4.f32", {ptx::braced(sums), at(in_block(address, rank))});
    if (part == 0) total = sums;
    for (int i = 0; part > 0 && i < kSumVector; ++i) total[i] = total[i] + sums[i];
  }
  const Reg n = select(line < plan.tile[kB], origin.first[kB] + line, kernel.load(kArguments.rows[kB]));
  return row_fragment(total, {origin.first[kA] + place[kA], n}, origin.batch);
}

}  // namespace

void sum_in_cluster(Kernel& kernel, const Thread& thread, const Fragment& partial, const TileOrigin& origin,
                    EpilogueEmitter& epilogue) {
  const Plan& plan = kernel.plan;
  lay_out(kernel, thread, partial);
  synchronise_cluster(kernel);

  const int threads = plan.consumers * kGroupThreads;
  const int stride = threads * plan.cluster_parts;
  const int per_line = plan.tile[kA] / kSumVector;
  const int per_trip =
      std::min(ceil_div(per_line * plan.tile[kB], stride), kLoadsInFlight / plan.cluster_parts);
  const Reg vectors = min(kernel.load(kArguments.rows[kB]) - origin.first[kB], plan.tile[kB]) * per_line;
  const Reg first = thread.part * threads;
  const auto trip = [&] {
    std::vector<Fragment> sums(per_trip);
    for (int i = 0; i < per_trip; ++i)
      sums[i] = gather(kernel, thread, origin, first + thread.index + i * stride);
    for (const Fragment& sum : sums) {
      epilogue.apply(sum);
      store_fragment(kernel, sum, kArguments.d, plan.type.output, plan.store.alignment);
    }
    first.set(first + per_trip * stride);
    return first < vectors;
  };
  kernel.when(first < vectors, [&] { kernel.repeat("sum", trip); });
  // A block's shared memory must last until the others have read it; the stores need not be waited for.
  kernel.emit("barrier.cluster.arrive.relaxed");
  kernel.emit("barrier.cluster.wait");
}

}  // namespace heddle::hopper
