#include "nvidia/pipeline/work_queue.h"

#include <fmt/core.h>

#include <array>

namespace heddle::nvidia {
namespace {

constexpr const TicketArguments& kTickets = kArguments.tickets;

// The place in the queue of the item with that position in the cluster's sequence.
struct QueueSlot {
  QueueSlot(GemmBuilder& code, const Reg& position)
      : index(position % kQueueSlots),
        phase(position / kQueueSlots & 1),
        item(code.thread.shared + index * queue_item_bytes(code.plan) + SyncLayout(code.plan).queue_items),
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
  // `tickets` is how many all clusters draw together.
  TicketCounter(GemmBuilder& code, const Reg& tickets) : KernelPart(code), tickets_(widen(tickets)) {}

  // Comes before the first draw. If the swap fails, another cluster has just started the count.
  void start() {
    const Reg seen = code_.make(Type::i64, "ld.relaxed.gpu.global.b64", {at(address_)});
    const Reg is_stale = code_.make(Type::pred, "setp.ge.u64", {seen - token_, tickets_});
    code_.emit_if(is_stale, "atom.relaxed.gpu.global.cas.b64", {seen, at(address_), seen, token_});
  }

  Reg draw() {
    const Reg ticket = code_.make(Type::i64, "atom.relaxed.gpu.global.add.u64", {at(address_), 1}) - token_;
    code_.emit_if(equal(ticket + 1, tickets_), "st.relaxed.gpu.global.b64", {at(address_), 0});
    // Launches that wrongly share a workspace draw any number, which must not look like a winning one.
    return unary(Type::i32, "cvt.u32.u64", code_.make(Type::i64, "min.u64", {ticket, tickets_}));
  }

 private:
  Reg address_ = code_.load(kTickets.counter);
  Reg token_ = code_.load(kArguments.token);
  Reg tickets_;
};

// Whether a dispatcher serves only its own block.
bool is_alone(const Plan& plan) { return plan.cluster_blocks() == 1 || !plan.is_persistent(); }

std::string_view item_type(const Plan& plan) { return plan.is_grouped() ? "v4.b32" : "b32"; }

// Waits until the readers have left the slot of the next item.
QueueSlot next_slot(GemmBuilder& code, const Reg& pushed) {
  const QueueSlot slot(code, pushed);
  wait_for_phase(slot.empty, slot.phase ^ 1);
  pushed.set(pushed + 1);
  return slot;
}

// Other blocks arrive at this block's barriers, so it must not exit before they have read every item.
void drain_and_exit(GemmBuilder& code, const Reg& pushed) {
  if (!is_alone(code.plan)) code.repeat_times("drain", kQueueSlots, [&] { next_slot(code, pushed); });
  code.emit("ret");
}

void push_item(GemmBuilder& code, const QueueSlot& slot, const Operand& item) {
  if (is_alone(code.plan)) {
    code.emit(fmt::format("st.shared.{}", item_type(code.plan)), {at(slot.item), item});
    return code.emit("mbarrier.arrive.shared::cta.b64", {Operand::named("_"), at(slot.full)});
  }
  for (int block = 0; block < code.plan.cluster_blocks(); ++block) {
    const Reg rank = code.integer(block);
    const Reg full = map_to_block(slot.full, rank);
    code.emit("mbarrier.arrive.expect_tx.shared::cluster.b64",
              {Operand::named("_"), at(full), queue_item_bytes(code.plan)});
    code.emit(
        fmt::format("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.{}", item_type(code.plan)),
        {at(map_to_block(slot.item, rank)), item, at(full)});
  }
}

Reg request_barrier(GemmBuilder& code) { return code.thread.shared + SyncLayout(code.plan).queue_request; }

}  // namespace

GroupItem WorkQueue::pop_group_item() {
  const std::vector<Reg> words = pop_words();
  return {words[0], words[1] >> 1, words[2], words[3], words[1] & 1};
}

std::vector<Reg> WorkQueue::pop_words() {
  const std::string_view scope = is_alone(plan_) ? "cta" : "cluster";
  const QueueSlot slot(code_, popped_);
  wait_for_phase(slot.full, slot.phase, scope);
  std::vector<Reg> words(queue_item_bytes(plan_) / 4);
  for (Reg& word : words) word = code_.reg(Type::i32);
  code_.emit(fmt::format("ld.shared.{}", item_type(plan_)), {ptx::vector(words), at(slot.item)});
  for (Reg& word : words) {
    if (role_ == Role::consumer) word = code_.uniform(word);
  }
  // No item is negative. The test makes the arrival wait for the load, which one at another block's barrier
  // does not do by itself. The slot could then be filled again before it is read.
  const Reg has_read = words.front() >= 0;
  const Reg signals = role_ == Role::consumer ? has_read & equal(thread_.lane, 0) : has_read;
  code_.emit_if(
      signals, fmt::format("mbarrier.arrive.shared::{}.b64", scope),
      {Operand::named("_"), at(is_alone(plan_) ? slot.empty : map_to_block(slot.empty, code_.integer(0)))});
  popped_.set(popped_ + 1);
  return words;
}

Reg is_queued(GemmBuilder& code, const Reg& item) { return item >= code.load(kTickets.first_item); }

void request_work(GemmBuilder& code, const Reg& condition) {
  code.emit_if(condition, "mbarrier.arrive.shared::cta.b64",
               {Operand::named("_"), at(request_barrier(code))});
}

void emit_dispatcher(GemmBuilder& code) {
  const Thread& thread = code.thread;
  const Reg is_dispatcher = equal(thread.warp, 1) & equal(thread.block[kA] | thread.block[kB], 0);
  code.when((code.load(kTickets.winning) > 0) & is_dispatcher, [&] {
    code.wait_for_previous_kernel();
    const Reg clusters = code.load(kTickets.clusters.value);
    TicketCounter counter(code, code.load(kTickets.winning) + clusters);
    counter.start();
    const Reg pushed = code.integer(0);
    const Reg items = code.load(kArguments.split.data_parallel_items);
    const Reg item = code.integer(0);
    const Reg left_in_run = code.integer(0);
    code.repeat("dispatch", [&] {
      wait_for_phase(request_barrier(code), pushed & 1);
      const QueueSlot slot = next_slot(code, pushed);
      item.set(item + clusters);
      const Reg is_past_end = item >= items;
      code.when(equal(left_in_run, 0) | is_past_end, [&] {
        const Reg ticket = counter.draw();
        const auto [round, place] = code.divide(ticket, kTickets.clusters);
        left_in_run.set(code.load(kTickets.run));
        const Reg first = round * left_in_run * clusters + place + code.load(kTickets.first_item);
        item.set(select(ticket < code.load(kTickets.winning), first, items));
      });
      left_in_run.set(left_in_run - 1);
      push_item(code, slot, item);
      return item < items;
    });
    drain_and_exit(code, pushed);
  });
}

// Ticket t wins the item after the first ones, number clusters + t. So as many are drawn as there are items.
void emit_group_dispatcher(GemmBuilder& code) {
  const Thread& thread = code.thread;
  code.when(equal(thread.warp, 1), [&] {
    wait_for_barriers(code);
    if (!is_alone(code.plan)) code.emit_if((thread.block[kA] | thread.block[kB]) > 0, "ret");
    const std::unique_ptr<GroupFinder> finder =
        code.plan.routing.lists_groups() ? make_listed_groups(code) : std::make_unique<GroupScan>(code);
    const Reg pushed = code.integer(0);
    const Reg item = code.integer(thread.cluster);
    const auto in_one_lane = [&](const GemmBuilder::Body& body) {
      code.when(equal(thread.lane, 0), body, Flow::divergent);
    };
    const Operand done = code.label("dispatched");
    const Operand next = code.label("dispatch");
    code.place(next);
    const GroupItem found = finder->find(item);
    const std::array words = {found.group, found.place * 2 + found.has_peers, found.begin, found.end};
    const QueueSlot slot = next_slot(code, pushed);
    in_one_lane([&] { push_item(code, slot, ptx::braced(words)); });
    if (code.plan.is_persistent()) {
      code.jump_if(item >= finder->items(), done);
      const Reg clusters = code.load(kTickets.clusters.value);
      item.set(clusters);
      code.jump_if(item >= finder->items(), next);
      in_one_lane([&] {
        TicketCounter counter(code, finder->items());
        code.when(equal(pushed, 1), [&] { code.wait_for_previous_kernel(), counter.start(); });
        wait_for_phase(request_barrier(code), (pushed & 1) ^ 1);
        item.set(clusters + counter.draw());
      });
      item.set(code.uniform(item));
      code.jump(next);
    }
    code.place(done);
    drain_and_exit(code, pushed);
  });
}

}  // namespace heddle::nvidia
