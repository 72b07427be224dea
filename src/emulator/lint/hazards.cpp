// Finds hazards. A window of the latest instructions starts afresh in each node, and goes on along every path
// from there for as long as one of that node's instructions can matter.
#include "emulator/rules/hazards.h"

#include "emulator/lint/checks.h"
#include "emulator/rules/sgpr_rewrites.h"

namespace heddle::emulator::lint {
namespace {

class HazardWalk {
 public:
  HazardWalk(const Graph& graph, Stepping stepping, Reporter& reporter)
      : graph_(graph), gpu_(*graph.kernel.gpu), stepping_(stepping), reporter_(reporter) {}

  void start_at(u32 node) {
    const Node& origin = graph_.nodes[node];
    graph_.spend(origin.block->size());
    trail_ = {{node, 0}};
    seen_.clear();
    dismissed_.clear();
    rules::HazardWindow window;
    for (const Step& step : *origin.block) append(window, step, 0);
    const u32 own = window.count();
    std::vector<std::pair<u32, rules::HazardWindow>> open = {{0, window}};
    while (!open.empty()) {
      const auto [from, before] = open.back();
      open.pop_back();
      if (!before.may_violate(own)) continue;
      for (const Edge& edge : graph_.nodes[trail_[from].node].edges) {
        if (const auto [leg, is_new] = seen_.try_emplace({edge.to, before.signature()}, trail_.size());
            !is_new) {
          trail_[leg->second].is_shared = true;
          continue;
        }
        trail_.push_back({edge.to, from});
        if (window = before; run_on(window, own)) open.emplace_back(trail_.size() - 1, window);
      }
    }
    // A path that cannot be taken may have stood for one that can.
    for (const auto& [leg, path, violation] : dismissed_) {
      u32 at = leg;
      while (at != 0 && !trail_[at].is_shared) at = trail_[at].parent;
      if (at != 0) report(path, violation);
    }
  }

 private:
  struct Leg {
    u32 node;
    u32 parent;              // in the trail
    bool is_shared = false;  // another path gets there with the same window, and is not followed further
  };

  void report(const Path& path, const rules::Violation& violation) {
    reporter_.add(FindingKind::hazard, path, violation.message(gpu_), violation.hazard.is_warning);
  }

  // Returns whether the window's first `own` instructions still matter at the end of the latest leg.
  bool run_on(rules::HazardWindow& window, u32 own) {
    graph_.spend(0);
    return std::ranges::all_of(*graph_.nodes[trail_.back().node].block, [&](const Step& step) {
      append(window, step, trail_.size() - 1);
      return window.may_violate(own);
    });
  }

  void append(rules::HazardWindow& window, const Step& step, u32 leg) {
    if (!window.append(gpu_, step, graph_.nodes[trail_[leg].node].runs_ahead)) return;
    const Block& origin = *graph_.nodes[trail_[0].node].block;
    const u32 suspects = window.suspects([&](const Instruction& earlier) {
      const auto& first = static_cast<const Step&>(earlier);
      return (first.is_hazard_to_any || first.written.meets(step.used) || first.used.meets(step.written)) &&
             first.index < origin.size() && &origin[first.index] == &first;
    });
    if (suspects == 0) return;
    for (const rules::Violation& violation : window.violations(gpu_, stepping_, suspects)) {
      Path path{{trail_[leg].node}, violation.first->index, step.index};
      for (u32 at = leg; at != 0;) path.nodes.push_back(trail_[at = trail_[at].parent].node);
      std::ranges::reverse(path.nodes);
      if (is_possible(graph_, path)) {
        report(path, violation);
      } else {
        dismissed_.emplace_back(leg, std::move(path), violation);
      }
    }
  }

  const Graph& graph_;
  const Gpu& gpu_;
  Stepping stepping_;
  Reporter& reporter_;
  std::vector<Leg> trail_;
  std::map<std::pair<u32, u64>, u32> seen_;  // by node and window, the leg
  std::vector<std::tuple<u32, Path, rules::Violation>> dismissed_;
};

// A write of MODE always ends its block.
void find_msbs_after_mode(const Graph& graph, u32 node, Reporter& reporter) {
  const Block& block = *graph.nodes[node].block;
  if (block.empty() || !rules::writes_mode_register(block.back())) return;
  for (const Edge& edge : graph.nodes[node].edges) {
    if (graph.at({edge.to, 0}).mnemonic == "s_set_vgpr_msb")
      reporter.add(FindingKind::hazard, {{node, edge.to}, block.back().index, 0},
                   std::string(rules::kMsbAfterMode));
  }
}

void find_sgpr_rewrites(const Graph& graph, Reporter& reporter) {
  std::map<std::pair<const Instruction*, const Step*>, rules::EarlyRead> reads;
  solve(graph, rules::SgprRewrites(), [&](u32 node, rules::SgprRewrites& state) {
    for (const Step& step : *graph.nodes[node].block) {
      if (const auto early = state.append(step)) reads.try_emplace({early->write, &step}, *early);
    }
  });
  for (const u32 node : graph.order) {
    for (const Step& write : *graph.nodes[node].block) {
      for (auto read = reads.lower_bound({&write, nullptr});
           read != reads.end() && read->first.first == &write; ++read) {
        const auto watch = [&](const Step& step, u32&) {
          return &step == read->first.second ? Verdict::fault : Verdict::go_on;
        };
        for (const Fault& fault : faults_after(graph, {node, write.index}, watch))
          reporter.add(FindingKind::hazard, fault.path, read->second.message(*graph.kernel.gpu), true);
      }
    }
  }
}

}  // namespace

void find_hazards(const Graph& graph, Stepping stepping, Reporter& reporter) {
  HazardWalk walk(graph, stepping, reporter);
  for (const u32 node : graph.order) {
    walk.start_at(node);
    find_msbs_after_mode(graph, node, reporter);
  }
  if (graph.kernel.gpu->hazards->sgpr_rewrites) find_sgpr_rewrites(graph, reporter);
}

}  // namespace heddle::emulator::lint
