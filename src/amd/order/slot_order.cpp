// Reads go first, one to a gap, so that they have returned by the next slot. Reads that wait for loads go as
// late as that still allows, which gives the loads the most time. A barrier that waits for reads stands an
// LDS latency behind them. Loads share out what is left evenly, since a wave that finds the memory queue full
// issues nothing.
#include "amd/order/slot_order.h"

#include <algorithm>
#include <ranges>

namespace heddle::amd {
namespace {

using schedule::OpKind;

// Whether a chain of `after` leads from that operation back to one of this kind.
bool follows(const std::vector<OpSteps>& ops, int index, OpKind kind) {
  for (index = ops[index].op->after; index >= 0; index = ops[index].op->after) {
    if (ops[index].op->kind == kind) return true;
  }
  return false;
}

bool moves_data(const Step& step) {
  const Instruction& last = step.code.back();
  return last.in(Unit::lds_read) || last.in(Unit::load) || last.in(Unit::tdm);
}

// Spreads the steps of `chain` that move data from `first` on. What prepares one goes in the gaps ahead of
// it.
double spread_chain(Steps& steps, const std::vector<int>& chain, double first, double spacing) {
  double next = first;
  std::vector<int> preparing;
  for (const int index : chain) {
    steps[index].wish = next;
    if (!moves_data(steps[index])) {
      steps[index].code.back().in(Unit::barrier) ? void(steps[index].wish = std::max(0.0, next - 1))
                                                 : preparing.push_back(index);
      continue;
    }
    double wish = next;
    for (const int earlier : std::views::reverse(preparing)) steps[earlier].wish = std::max(0.0, wish -= 1);
    preparing.clear();
    next += spacing;
  }
  return next - spacing;
}

}  // namespace

Code order_slot(const AmdPlan& plan, Steps steps, const std::vector<OpSteps>& ops) {
  // The read chain is the reads, their increments and all that these follow.
  std::vector<bool> leads_to_read(ops.size());
  for (auto i = std::ssize(ops) - 1; i >= 0; --i) {
    const schedule::Op& op = *ops[i].op;
    if (op.kind == OpKind::lr || op.kind == OpKind::lr_inc) leads_to_read[i] = true;
    if (leads_to_read[i] && op.after >= 0) leads_to_read[op.after] = true;
  }
  std::vector<int> reads;
  std::vector<int> loads;
  bool reads_wait = false;
  bool loads_follow_reads = false;
  for (int i = 0; i < std::ssize(ops); ++i) {
    const OpKind kind = ops[i].op->kind;
    if (kind == OpKind::mfma) continue;
    reads_wait = reads_wait || (leads_to_read[i] && kind == OpKind::wait_gr);
    loads_follow_reads = loads_follow_reads || (kind == OpKind::gr && follows(ops, i, OpKind::lr));
    for (int step = ops[i].first; step < ops[i].end; ++step)
      (leads_to_read[i] ? reads : loads).push_back(step);
  }
  const auto count = [&](const std::vector<int>& chain) {
    return std::max(1.0, static_cast<double>(std::ranges::count_if(
                             chain, [&](int index) { return moves_data(steps[index]); })));
  };

  const double gaps = steps.matrix_count() - 1;
  const double latency = static_cast<double>(plan.target->lds_latency_cycles) / plan.tile.instruction.cycles;
  const double read_spacing = std::min(1.0, std::max(gaps - latency, gaps / 2) / count(reads));
  const double latest_start = std::max(1.0, gaps - latency - read_spacing * count(reads));
  const double last_read = spread_chain(steps, reads,
                                        !reads_wait          ? 0
                                        : loads_follow_reads ? 1
                                                             : latest_start,
                                        read_spacing);

  const double first_load = loads_follow_reads ? last_read + latency + 1 : 1;
  const double load_spacing = plan.target->has_tdm ? 1 : std::max(0.0, gaps - first_load) / count(loads);
  spread_chain(steps, loads, first_load, load_spacing);
  return std::move(steps).interleave(hidden_slots(*plan.target, plan.tile.instruction));
}

}  // namespace heddle::amd
