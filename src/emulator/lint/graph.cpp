#include "emulator/lint/graph.h"

#include <set>
#include <tuple>
#include <utility>

#include "emulator/decode/syntax.h"
#include "emulator/lint/wave_numbers.h"
#include "emulator/rules/control_flow.h"
#include "emulator/rules/hazards.h"
#include "emulator/rules/registers.h"
#include "support/guest.h"

namespace heddle::emulator::lint {
namespace {

constexpr std::size_t kMaxNodes = 100'000;
constexpr std::size_t kMaxSteps = 1 << 20;
constexpr std::size_t kMaxCallDepth = 16;
constexpr int kMaxUnrolledTurns = 128;
constexpr u64 kMaxTargets = 256;
constexpr u64 kMaxWork = 100'000'000;  // in instructions visited
constexpr u64 kWorkPerBlock = 32;
constexpr u64 kAbortTrap = 2;
constexpr const char* kUnknownTarget = "where it leads is not known";

// The operand that holds the address of an s_setpc or s_swappc.
const Operand& address_of(const Step& jump) { return jump.operands[jump.operand_count - 1]; }

}  // namespace

// Follows the scalars to a fixed point, and makes each node when a path first reaches it.
class Graph::Builder {
 public:
  Builder(Graph& graph, u32 start, std::span<const u64> others)
      : graph_(graph), kernel_(graph.kernel), start_(start), others_(others), initial_(graph.terms_) {
    const auto symbols = std::ranges::equal_range(kernel_.object->symbols, start, {}, &Symbol::offset);
    for (const Symbol& symbol : symbols) end_ = std::max(end_, symbol.section_end);
  }

  void build() {
    static const Block kEmpty;
    graph_.nodes.push_back(
        {&kEmpty, start_, false, false, kRoot, std::make_unique<MergedScalars>(initial_, kRoot, kRoot)});
    contexts_.emplace_back();
    // Firmware that preloads arguments skips the code that stands in for it on older firmware.
    entry_ = start_ + (kernel_.initial.preloaded_dwords > 0 ? kernel_.gpu->preload_prologue_bytes : 0);
    go(kRoot, entry_, {}, initial_);
    if (entry_ != start_) go(kRoot, start_, {}, initial_);
    // Sweeps in the order of the code reach most nodes after those that lead to them.
    for (auto next = waiting_.begin(); !waiting_.empty();) {
      if (next == waiting_.end()) next = waiting_.begin();
      const auto turn = *next;
      waiting_.erase(next);
      visit(std::get<2>(turn));
      next = waiting_.upper_bound(turn);
    }
    sort_nodes();
  }

 private:
  struct Call {
    u32 return_offset;
    u16 link;  // the register that got the return address
    auto operator<=>(const Call&) const = default;
  };
  // All that sets one visit of some code apart from another.
  struct Context {
    u32 register_mode = 0;
    bool runs_ahead = false;
    int turn = 0;  // of loops that count in constants; they are unrolled, so that register indices stay known
    std::vector<Call> calls;
    auto operator<=>(const Context&) const = default;
  };

  [[nodiscard]] bool holds_code(u64 offset) const {
    return offset < end_ && offset + 4 <= end_ && offset % 4 == 0 &&
           (offset == start_ || !std::ranges::binary_search(others_, offset));
  }

  const Block& block_at(u32 offset, u32 register_mode) {
    const auto [entry, is_new] = graph_.blocks_.try_emplace({offset, register_mode});
    if (!is_new) return entry->second;
    const auto leader = leaders_.upper_bound(offset);
    const auto other = std::ranges::upper_bound(others_, offset);
    const u64 end = std::min<u64>(
        {end_, leader == leaders_.end() ? end_ : *leader, other == others_.end() ? end_ : *other});
    const std::string_view image = std::string_view(kernel_.object->image).substr(0, end_);
    decoded_.clear();
    for (u32 at = offset; at < end && at + 4 <= end_;) {
      if (++steps_ > kMaxSteps) throw TooComplex{};
      const Step& step = *decoded_.emplace_back(graph_.decoder_.decode(image.substr(at), register_mode)).step;
      at += step.bytes;
      if (step.unit == Unit::branch || step.unit == Unit::end || step.unit == Unit::invalid ||
          step.sets_modes)
        break;
      register_mode = register_mode_after(step);
    }
    Block& block = entry->second;
    block.reserve(decoded_.size());
    for (const Decoded& decoded : decoded_) {
      decoded.append_to(block);
      Step& placed = block.back();
      placed.index = block.size() - 1;
      placed.offset = offset;
      offset += placed.bytes;
    }
    if (graph_.heeds_scalars && entry->first.first == entry_)
      bounds_wave_numbers_ |= bound_wave_numbers(kernel_, block);
    return block;
  }

  static u32 register_mode_after(const Step& step) {
    const bool sets_msbs = step.unit == Unit::hint && step.mnemonic == "s_set_vgpr_msb";
    return sets_msbs ? step.word & kMsbModeMask : step.register_mode;
  }

  void give_up(u32 node, std::string why) {
    const std::size_t steps = graph_.nodes[node].block->size();
    if (!graph_.gap)
      graph_.gap = {{node, static_cast<u32>(std::max<std::size_t>(steps, 1) - 1)}, std::move(why)};
  }

  void go(u32 from, u64 offset, const Context& context, const Scalars& before,
          Edge::When when = Edge::When::always) {
    Node& source = graph_.nodes[from];
    std::optional<Scalars> scalars;
    if (graph_.heeds_scalars && !take(source, when, offset, scalars.emplace(before))) return;
    if (!holds_code(offset)) return give_up(from, "a path leaves the kernel's code; is s_endpgm missing?");
    if (offset == entry_ && source.offset >= entry_ && from != kRoot && bounds_wave_numbers_)
      give_up(from, "it leads back to the code that reads the wave's number");
    const auto [entry, is_new] = numbers_.try_emplace({offset, context}, graph_.nodes.size());
    const Edge edge{entry->second, when};
    if (std::ranges::count(source.edges, edge) == 0) source.edges.push_back(edge);
    const u64 way = u64{from} << 8 | static_cast<u8>(when);
    if (is_new) {
      if (edge.to == kMaxNodes) throw TooComplex{};
      leaders_.insert(offset);
      graph_.nodes.push_back(
          {nullptr, static_cast<u32>(offset), context.runs_ahead, !context.calls.empty(), from});
      if (scalars)
        graph_.nodes.back().scalars = std::make_unique<MergedScalars>(std::move(*scalars), edge.to, way);
      contexts_.push_back(context);
    } else if (!scalars || !graph_.nodes[edge.to].scalars->absorb(*scalars, way)) {
      return;
    }
    waiting_.emplace(context.calls.empty() ? offset : context.calls[0].return_offset - 1, offset, edge.to);
  }

  void visit(u32 number) {
    Node& node = graph_.nodes[number];
    Context context = contexts_[number];
    if (node.block == nullptr) node.block = &block_at(node.offset, context.register_mode);
    const Step& last = node.block->back();
    context.register_mode = register_mode_after(last);
    std::optional<Scalars> at_exit;
    if (node.scalars) {
      node.scalars->count_round();
      at_exit = graph_.before_exit(node, *node.scalars);
    }
    const Scalars& scalars = at_exit ? *at_exit : initial_;  // of which nothing is known
    if (last.unit == Unit::branch) return branch(number, std::move(context), scalars);
    if (last.unit == Unit::end || (last.mnemonic == "s_trap" && field(last.word, 0, 8) == kAbortTrap)) return;
    if (last.unit == Unit::invalid) return give_up(number, "Heddle does not know this instruction");
    if (last.sets_modes && !set_modes(last, scalars, context))
      return give_up(number, "the registers or hazards that follow depend on a value that is not known");
    go(number, last.offset + last.bytes, context, scalars);
  }

  [[nodiscard]] bool set_modes(const Step& step, const Scalars& scalars, Context& context) const {
    const auto value_of = [&](int operand) {
      return scalars.facts.range(scalars.word(step.operands[operand])).only();
    };
    if (step.mnemonic.starts_with("s_set_gpr_idx")) {
      const bool is_on = step.mnemonic.ends_with("_on");
      context.register_mode = is_on ? rules::index_mode(step, value_of(0).value_or(0)) : 0;
      return !is_on || value_of(0);
    }
    const HardwareField target = hardware_field(step);
    const auto context_with = [&](u32 value) {
      const auto written = [&](u32 old) { return with_field(old, target.first_bit, target.bits, value); };
      Context after = context;
      if (target.name == "SCHED_MODE") {
        after.runs_ahead =
            bit(written(u32{context.runs_ahead} << rules::kRunsAheadBit), rules::kRunsAheadBit);
      } else if (kernel_.gpu->vgpr_msb) {
        after.register_mode = rules::msbs_in_mode(written(rules::mode_with_msbs(0, context.register_mode)));
      }
      return after;
    };
    if (!value_of(1) && context_with(0) != context_with(UINT32_MAX)) return false;
    context = context_with(value_of(1).value_or(0));
    return true;
  }

  // Whether constants decide if the loop that `back` closes goes on. Its test is at its end or at its start.
  bool is_counted(const Step& back, const Scalars& scalars) {
    const auto is_decided = [](const Step& test, const Scalars& before) {
      return test.mnemonic.starts_with("s_cbranch") && is_constant(before.any_of(*test.reads.begin()));
    };
    if (back.mnemonic != "s_branch") return is_decided(back, scalars);
    if (!holds_code(rules::relative_offset(back))) return false;
    const Block& head = block_at(rules::relative_offset(back), back.register_mode);
    return is_decided(head.back(), MergedScalars(scalars, UINT64_MAX, 0).after(head));
  }

  // `scalars` are those just before the branch.
  void branch(u32 number, Context context, const Scalars& scalars) {
    const Step& step = graph_.nodes[number].block->back();
    const std::string_view name = step.mnemonic;
    const u32 next = step.offset + step.bytes;
    if (graph_.heeds_scalars && rules::is_direct_branch(step) && rules::relative_offset(step) <= step.offset)
      context.turn = is_counted(step, scalars) ? std::min(context.turn + 1, kMaxUnrolledTurns) : 0;
    if (name.starts_with("s_cbranch")) {
      const bool if_zero = name.ends_with("scc0") || name.ends_with("ccz") || name.ends_with("execz");
      go(number, rules::relative_offset(step), context, scalars,
         if_zero ? Edge::When::zero : Edge::When::nonzero);
      return go(number, next, context, scalars, if_zero ? Edge::When::nonzero : Edge::When::zero);
    }
    if (step.writes_scalars) {
      if (context.calls.size() == kMaxCallDepth)
        return give_up(number, "the calls nest too deeply, or recurse");
      context.calls.push_back({next, step.operands[0].reg});
    }
    if (name == "s_branch" || name.starts_with("s_call"))
      return go(number, rules::relative_offset(step), context, scalars);
    const Operand& address = address_of(step);
    if (!graph_.heeds_scalars && address.is_scalar()) return give_up(number, kUnknownTarget);
    const Numbers low = scalars.facts.range(scalars.word(address));
    const std::optional<u32> high = scalars.facts.range(scalars.word(address, 1)).only();
    if (name.starts_with("s_add_pc")) {
      if (!low.only() || !high) return give_up(number, kUnknownTarget);
      return go(number, rules::offset_at_distance(step, u64{*high} << 32 | *low.only()), context, scalars);
    }
    jump(number, low, context, scalars);
  }

  void jump(u32 number, const Numbers& addresses, const Context& context, const Scalars& scalars) {
    const Step& step = graph_.nodes[number].block->back();
    const auto go_to = [&](u32 offset) {
      Context there = context;
      if (!step.writes_scalars)  // a jump to a return address ends that call, and those inside it
        there.calls.erase(std::ranges::find(there.calls, offset, &Call::return_offset), there.calls.end());
      go(number, offset, there, scalars, Edge::When::address);
    };
    if (addresses.size() <= kMaxTargets) {
      const Numbers offsets = addresses + -static_cast<u32>(kCodeAddress);
      for (const auto [first, last] : offsets.intervals()) {
        for (u64 offset = first; offset <= last; ++offset) go_to(offset);
      }
    } else if (!step.writes_scalars && !context.calls.empty() &&
               context.calls.back().link == address_of(step).reg) {
      go_to(context.calls.back().return_offset);  // a function that calls another keeps its link in memory
    } else {
      give_up(number, kUnknownTarget);
    }
  }

  void sort_nodes() {
    std::vector<bool> seen(graph_.nodes.size());
    std::vector<std::pair<u32, std::size_t>> stack = {{kRoot, 0}};
    while (!stack.empty()) {
      auto& [node, done] = stack.back();
      const std::vector<Edge>& edges = graph_.nodes[node].edges;
      if (done == edges.size()) {
        graph_.order.push_back(node);
        stack.pop_back();
      } else if (const u32 next = edges[done++].to; !seen[next]) {
        seen[next] = true;
        stack.emplace_back(next, 0);
      }
    }
    std::ranges::reverse(graph_.order);
    for (u32 rank = 0; rank < graph_.order.size(); ++rank) graph_.nodes[graph_.order[rank]].rank = rank;
  }

  Graph& graph_;
  const Kernel& kernel_;
  u32 start_;
  u32 entry_ = 0;
  u32 end_ = 0;  // of the section
  std::span<const u64> others_;
  const Scalars initial_;
  std::map<std::pair<u32, Context>, u32> numbers_;
  std::vector<Context> contexts_;                // by node
  std::set<u32> leaders_;                        // the offsets at which nodes start
  std::set<std::tuple<u32, u32, u32>> waiting_;  // where its outermost call is, where it is, and the node
  std::vector<Decoded> decoded_;
  std::size_t steps_ = 0;
  bool bounds_wave_numbers_ = false;
};

Graph::Graph(const Kernel& kernel, u32 start, std::span<const u64> others, bool heeds_scalars)
    : kernel(kernel), heeds_scalars(heeds_scalars), decoder_(*kernel.gpu) {
  Builder(*this, start, others).build();
}

std::string Graph::text_of(const Step& step) const {
  return decoder_.text_of(std::string_view(kernel.object->image).substr(step.offset, step.bytes));
}

Scalars Graph::before_exit(const Node& node, const MergedScalars& start) const {
  spend(node.block->size());
  const bool branches = !node.block->empty() && node.block->back().unit == Unit::branch;
  return start.after(std::span(*node.block).first(node.block->size() - (branches ? 1 : 0)));
}

bool Graph::take(const Node& from, Edge::When when, u64 offset, Scalars& scalars) {
  if (from.block->empty() || from.block->back().unit != Unit::branch) return true;
  const Step& branch = from.block->back();
  bool is_possible = true;
  if (when == Edge::When::address) {
    is_possible = scalars.facts.assume(scalars.word(address_of(branch)),
                                       Numbers(static_cast<u32>(kCodeAddress + offset)));
  } else if (when != Edge::When::always) {
    const Term condition = scalars.any_of(*branch.reads.begin());
    is_possible = scalars.facts.assume(condition, when == Edge::When::zero ? Numbers(0) : ~Numbers(0));
  }
  if (branch.writes_scalars) scalars.execute(branch, 0);
  return is_possible;
}

void Graph::spend(std::size_t steps) const {
  constexpr u64 kWorkPerCheckpoint = 1 << 16;
  const u64 before = std::exchange(spent_, spent_ + steps + kWorkPerBlock);
  if (spent_ > kMaxWork) throw TooComplex{};
  if (before / kWorkPerCheckpoint != spent_ / kWorkPerCheckpoint) checkpoint();
}

}  // namespace heddle::emulator::lint
