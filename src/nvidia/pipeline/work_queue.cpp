#include "nvidia/pipeline/work_queue.h"

#include <fmt/core.h>

namespace heddle::nvidia {
namespace {

constexpr const TicketArguments& kTickets = kArguments.tickets;

// The place in the queue of the item with that position in the cluster's sequence.
struct QueueSlot {
  QueueSlot(GemmBuilder& code, const Reg& position)
      : index(position % kQueueSlots),
        phase(position / kQueueSlots & 1),
        item(code.thread.shared + index * kQueueItemBytes + SyncLayout(code.plan).queue_items),
        full(barrier_at(code, SyncLayout(code.plan).queue_full, index)),
        empty(barrier_at(code, SyncLayout(code.plan).queue_empty, index)) {}

  Reg index;
  Reg phase;
  Reg item;
  Reg full;
  Reg empty;  // only that of the cluster's first block is used
};

// The counter counts up from the launch's token, so whatever the workspace held before is not taken for a
// count. Whoever draws the last ticket of all clears the counter,
// so that a replay of the launch, which has the same token, starts afresh.
class TicketCounter : KernelPart {
 public:
  // If the swap fails, another cluster has just started the count.
  explicit TicketCounter(GemmBuilder& code) : KernelPart(code) {
    const Reg seen = code.make(Type::i64, "ld.relaxed.gpu.global.b64", {at(address_)});
    const Reg is_stale = code.make(Type::pred, "setp.ge.u64", {seen - token_, tickets_});
    code.emit_if(is_stale, "atom.relaxed.gpu.global.cas.b64", {seen, at(address_), seen, token_});
  }

  Reg draw() {
    const Reg ticket = code_.make(Type::i64, "atom.relaxed.gpu.global.add.u64", {at(address_), 1}) - token_;
    code_.emit_if(equal(ticket + 1, tickets_), "st.relaxed.gpu.global.b64", {at(address_), 0});
    // Launches that wrongly share a workspace draw any number, which must not look like a winning one.
    return unary(Type::i32, "cvt.u32.u64", code_.make(Type::i64, "min.u64", {ticket, tickets_}));
  }

 private:
  Reg clusters_ = code_.load(kTickets.clusters.value);
  Reg address_ = code_.load(kTickets.counter);
  Reg token_ = code_.load(kArguments.token);
  Reg tickets_ = widen(code_.load(kTickets.winning) + clusters_);
};

void push_item(GemmBuilder& code, const QueueSlot& slot, const Reg& item) {
  if (code.plan.cluster_blocks() == 1) {
    code.emit("st.shared.b32", {at(slot.item), item});
    return code.emit("mbarrier.arrive.shared::cta.b64", {Operand::named("_"), at(slot.full)});
  }
  for (int block = 0; block < code.plan.cluster_blocks(); ++block) {
    const Reg rank = code.integer(block);
    const Reg full = map_to_block(slot.full, rank);
    code.emit("mbarrier.arrive.expect_tx.shared::cluster.b64",
              {Operand::named("_"), at(full), kQueueItemBytes});
    code.emit("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32",
              {at(map_to_block(slot.item, rank)), item, at(full)});
  }
}

Reg request_barrier(GemmBuilder& code) { return code.thread.shared + SyncLayout(code.plan).queue_request; }

}  // namespace

Reg WorkQueue::pop() {
  const bool is_alone = plan_.cluster_blocks() == 1;
  const QueueSlot slot(code_, popped_);
  wait_for_phase(slot.full, slot.phase, is_alone ? "cta" : "cluster");
  Reg item = code_.make(Type::i32, "ld.shared.b32", {at(slot.item)});
  if (role_ == Role::consumer) item = code_.uniform(item);
  // No item is negative. The test makes the arrival wait for the load, which one at another block's barrier
  // does not do by itself. The slot could then be filled again before it is read.
  const Reg has_read = item >= 0;
  const Reg signals = role_ == Role::consumer ? has_read & equal(thread_.lane, 0) : has_read;
  code_.emit_if(
      signals, fmt::format("mbarrier.arrive.shared::{}.b64", is_alone ? "cta" : "cluster"),
      {Operand::named("_"), at(is_alone ? slot.empty : map_to_block(slot.empty, code_.integer(0)))});
  popped_.set(popped_ + 1);
  return item;
}

Reg has_queued_work(GemmBuilder& code) { return code.load(kTickets.winning) > 0; }

void request_work(GemmBuilder& code, const Reg& condition) {
  code.emit_if(condition, "mbarrier.arrive.shared::cta.b64",
               {Operand::named("_"), at(request_barrier(code))});
}

void emit_dispatcher(GemmBuilder& code) {
  const Thread& thread = code.thread;
  const Reg is_dispatcher = equal(thread.warp, 1) & equal(thread.block[kA] | thread.block[kB], 0);
  code.when(has_queued_work(code) & is_dispatcher, [&] {
    wait_for_barriers(code);
    code.wait_for_previous_kernel();
    TicketCounter counter(code);
    const Reg pushed = code.integer(0);
    const Reg clusters = code.load(kTickets.clusters.value);
    const Reg items = code.load(kArguments.split.data_parallel_items);
    const Reg item = code.integer(0);
    const Reg left_in_run = code.integer(0);
    const auto next_slot = [&] {
      const QueueSlot slot(code, pushed);
      wait_for_phase(slot.empty, slot.phase ^ 1);
      pushed.set(pushed + 1);
      return slot;
    };
    code.repeat("dispatch", [&] {
      wait_for_phase(request_barrier(code), pushed & 1);
      const QueueSlot slot = next_slot();
      item.set(item + clusters);
      const Reg is_past_end = item >= items;
      code.when(equal(left_in_run, 0) | is_past_end, [&] {
        const Reg ticket = counter.draw();
        const auto [round, place] = code.divide(ticket, kTickets.clusters);
        left_in_run.set(code.load(kTickets.run));
        const Reg first = (round * left_in_run + 1) * clusters + place;
        item.set(select(ticket < code.load(kTickets.winning), first, items));
      });
      left_in_run.set(left_in_run - 1);
      push_item(code, slot, item);
      return item < items;
    });
    // Other blocks arrive at this block's barriers, so it must not exit before they have read every item.
    if (code.plan.cluster_blocks() > 1) code.repeat_times("drain", kQueueSlots, next_slot);
    code.emit("ret");
  });
}

}  // namespace heddle::nvidia
