// The producer: one thread that keeps the ring full by TMA, across the ends of tiles.
#include "hopper/producer.h"

#include "hopper/ring.h"
#include "hopper/work.h"

namespace heddle::hopper {
namespace {

// This block's slice of one operand.
class OperandLoader {
 public:
  OperandLoader(Kernel& kernel, const Thread& thread, Side side)
      : kernel_(kernel),
        side_(side),
        operand_(kernel.plan.operands[side]),
        map_(kernel.address_of(kArguments.operand_maps[side])),
        policy_(kernel.cache_policy(kArguments.evict_operand_first[side])),
        first_line_(thread.place[other(side)] * (operand_.lines / operand_.sharers)),
        destination_(thread.shared + first_line_ * kLineBytes + operand_.offset),
        receivers_(receivers(thread)) {
    kernel.emit("prefetch.tensormap", {at(map_)});
  }

  void load(const TileOrigin& origin, const Reg& step, const Ring& ring) const {
    const Reg stage = destination_ + ring.stage() * kernel_.plan.stage_bytes;
    const Operand barrier = at(ring.full_barrier());
    const std::string opcode = "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes";
    for_each_box(origin, step, [&](const Operand& box, int offset) {
      if (operand_.sharers == 1) {
        kernel_.emit(opcode + ".L2::cache_hint", {at(stage, offset), box, barrier, policy_});
      } else {
        kernel_.emit(opcode + ".multicast::cluster.L2::cache_hint",
                     {at(stage, offset), box, barrier, receivers_, policy_});
      }
    });
  }

  // The tiles that share these rows take the steps in turn, so that nothing is asked for twice.
  void prefetch(const TileOrigin& origin, const WorkPiece& piece) const {
    const Reg end = piece.first_step + min(piece.steps, kernel_.load(kArguments.prefetch_steps));
    const Reg step = piece.first_step + origin.tile[other(side_)];
    const auto prefetch_step = [&] {
      for_each_box(origin, step, [&](const Operand& box, int) {
        kernel_.emit("cp.async.bulk.prefetch.tensor.3d.L2.global.L2::cache_hint", {box, policy_});
      });
      step.set(step + kernel_.load(kArguments.order.tiles[other(side_)]));
      return step < end;
    };
    kernel_.when(step < end, [&] { kernel_.repeat("prefetch", prefetch_step); });
  }

 private:
  // The ranks, as bits, of the blocks that have the same rows of this operand.
  [[nodiscard]] Reg receivers(const Thread& thread) const {
    const Plan& plan = kernel_.plan;
    int pattern = 0;
    for (int sharer = 0; sharer < operand_.sharers; ++sharer)
      pattern |= 1 << (side_ == kA ? sharer * plan.cluster[kA] : sharer);
    PerSide<Reg> first = thread.place;
    first[other(side_)] = kernel_.variable(Type::i32, 0);
    return kernel_.make(Type::b16, "cvt.u16.u32",
                        {kernel_.variable(Type::i32, pattern) << cluster_rank(plan, first, thread.part)});
  }

  void for_each_box(const TileOrigin& origin, const Reg& step,
                    const std::function<void(const Operand&, int)>& use) const {
    const Reg k = step * kernel_.plan.depth;
    const Reg element = operand_.k_major ? k : origin.first[side_];
    const Reg line = (operand_.k_major ? origin.first[side_] : k) + first_line_;
    const Reg batch = origin.batch * kernel_.load(kArguments.batch_step[side_]);
    for (int panel = 0; panel < operand_.panels; ++panel) {
      for (int box = 0; box < operand_.lines / operand_.sharers; box += operand_.box_lines) {
        use(tensor_at(map_, std::array{element + panel * operand_.line_elements, line + box, batch}),
            panel * operand_.panel_bytes() + box * kLineBytes);
      }
    }
  }

  Kernel& kernel_;
  Side side_;
  const OperandPlan& operand_;
  Reg map_;
  Reg policy_;
  Reg first_line_;
  Reg destination_;
  Reg receivers_;
};

// The kernel ahead may still be writing the operands, so they cannot be loaded yet. They can be fetched
// into L2, though, since its writes pass through L2 too. That keeps memory busy between two kernels.
void prefetch_first_piece(Kernel& kernel, const Thread& thread, const PerSide<OperandLoader>& loaders) {
  const Operand done = kernel.label("prefetched");
  for_each_piece(kernel, thread, [&](const WorkPiece& piece) {
    const TileOrigin origin = locate_tile(kernel, thread, piece.tile);
    for (const OperandLoader& loader : loaders) loader.prefetch(origin, piece);
    kernel.jump(done);
  });
  kernel.place(done);
}

void load_piece(Kernel& kernel, const Thread& thread, const PerSide<OperandLoader>& loaders, Ring& ring,
                const WorkPiece& piece) {
  const TileOrigin origin = locate_tile(kernel, thread, piece.tile);
  const Reg step = kernel.variable(Type::i32, piece.first_step);
  const Reg end = piece.first_step + piece.steps;
  kernel.repeat("load_step", [&] {
    ring.wait_until_empty();
    kernel.emit("mbarrier.arrive.expect_tx.shared::cta.b64",
                {Operand::named("_"), at(ring.full_barrier()), kernel.plan.stage_bytes});
    for (const OperandLoader& loader : loaders) loader.load(origin, step, ring);
    ring.advance();
    step.set(step + 1);
    return step < end;
  });
}

// Other blocks signal this one's barriers, so it must live until they have done so for the last time.
void wait_for_last_releases(Kernel& kernel, Ring& ring) {
  const Reg left = kernel.variable(Type::i32, kernel.plan.stages);
  kernel.repeat("drain", [&] {
    ring.wait_until_empty();
    ring.advance();
    left.set(left - 1);
    return left > 0;
  });
}

void produce(Kernel& kernel, const Thread& thread) {
  const PerSide<OperandLoader> loaders = {OperandLoader(kernel, thread, kA),
                                          OperandLoader(kernel, thread, kB)};
  prefetch_first_piece(kernel, thread, loaders);
  kernel.wait_for_previous_kernel();
  kernel.when(kernel.load(kArguments.release_at_start) > 0, [&] { kernel.release_next_kernel(); });
  Ring ring(kernel, thread);
  for_each_piece(kernel, thread,
                 [&](const WorkPiece& piece) { load_piece(kernel, thread, loaders, ring, piece); });
  kernel.release_next_kernel();
  if (kernel.plan.cluster_tiles() > 1) wait_for_last_releases(kernel, ring);
}

}  // namespace

void emit_producer(Kernel& kernel, const Thread& thread) {
  kernel.comment("The producer");
  if (kernel.plan.producer_registers != 0)
    kernel.emit("setmaxnreg.dec.sync.aligned.u32", {kernel.plan.producer_registers});
  kernel.when(equal(thread.warp, 0),
              [&] { kernel.when(kernel.elect(), [&] { produce(kernel, thread); }, Flow::divergent); });
}

}  // namespace heddle::hopper
