// Clusters start in the order of their numbers. In each round their warps take turns in a random order, and
// each runs until it signals or waits, so that some get as far ahead as the program lets them.
#include "grid.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <random>

#include "machine.h"

namespace heddle::stand_in::ptx {
namespace {

using Extent = Launch::Extent;

constexpr int kLongestTurn = 20000;  // instructions
constexpr int kLongestDelay = 100;   // rounds
// After so many rounds without progress, a warp's later paths may overtake one that waits; delayed blocks
// start; another cluster starts if there is room; and the grid is in deadlock.
constexpr int kRoundsToOvertake = 2;
constexpr int kRoundsToEndDelays = 4;
constexpr int kRoundsToStartMore = 6;
constexpr int kRoundsToGiveUp = 1000;

Extent coordinates(unsigned index, const Extent& extent) {
  return {index % extent[0], index / extent[0] % extent[1], index / extent[0] / extent[1]};
}

void merge_paths(std::vector<Path>& paths) {
  if (paths.size() == 1 && paths[0].lanes != 0) return;
  std::ranges::sort(paths, {}, &Path::next);
  for (std::size_t i = 1; i < paths.size(); ++i) {
    if (paths[i].next == paths[i - 1].next) paths[i].lanes |= std::exchange(paths[i - 1].lanes, 0);
  }
  std::erase_if(paths, [](const Path& path) { return path.lanes == 0; });
}

// A block's shared memory goes with it, so nothing may still be using that.
void end_block(Block& block) {
  const auto check_idle = [](const AsyncQueue& queue) {
    if (const Instruction* late = queue.oldest())
      throw Fault("the block exits while line {} ({:.60}) is in flight", late->line, late->text);
  };
  for (const auto& [offset, barrier] : block.mbarriers) check_idle(barrier.signallers);
  for (Warp& warp : block.warps) {
    check_idle(warp.wgmmas);
    for (Warp::Thread& thread : warp.threads) {
      check_idle(thread.bulk_reads);
      thread.bulk_writes.finish(thread.bulk_writes.issued());
    }
  }
}

class Grid {
 public:
  Grid(const Kernel& kernel, const Launch& launch, GlobalMemory& global)
      : kernel_(kernel), launch_(launch), global_(global), random_(launch.seed) {
    parameters_ = global.allocate(kernel.parameter_bytes);
    void** given = launch.parameters;
    for (const Variable& variable : kernel.variables) {
      if (variable.space == Variable::Space::parameter)
        std::memcpy(global.at(parameters_ + variable.place, variable.bytes), *given++, variable.bytes);
    }
    for (int i = 0; i < 3; ++i) clusters_[i] = launch.grid[i] / launch.cluster[i];
  }
  ~Grid() { global_.release(parameters_); }
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;

  // Few clusters are resident unless they need more, as on a GPU that has other work.
  void run() {
    const int usual = std::min<int>(launch_.resident_clusters, 2 + random_() % 3);
    while (started_ < volume(clusters_) || !resident_.empty()) {
      while (can_start(usual)) start_cluster();
      if (idle_rounds_ >= kRoundsToStartMore && can_start(launch_.resident_clusters)) start_cluster();
      if (++idle_rounds_ > kRoundsToGiveUp) throw Fault("deadlock:{}", describe_waits());
      round();
    }
  }

 private:
  struct Runner {
    Warp* warp;
    unsigned slowness;  // it has a turn in one of so many rounds
    int delay;          // the rounds until its block starts
  };

  [[nodiscard]] bool can_start(int most) const {
    return started_ < volume(clusters_) && std::ssize(resident_) < most;
  }

  void start_cluster() {
    Cluster& cluster = resident_.emplace_back(Cluster{global_});
    const Extent origin = coordinates(started_++, clusters_);
    const int threads = volume(launch_.block);
    for (int rank = 0; std::cmp_less(rank, volume(launch_.cluster)); ++rank) {
      Extent index = coordinates(rank, launch_.cluster);
      for (int i = 0; i < 3; ++i) index[i] += origin[i] * launch_.cluster[i];
      Block& block = cluster.blocks.emplace_back(Block{
          cluster, rank, index, SharedMemory(kernel_.static_shared_bytes + launch_.dynamic_shared_bytes)});
      const int delay = random_() % 2 * kLongestDelay;
      for (int first = 0; first < threads; first += kLanes) {
        Warp& warp = block.warps.emplace_back(block, block.live_warps++, kernel_.registers);
        warp.live = ~Mask{0} >> std::max(first + kLanes - threads, 0);
        warp.paths = {{0, warp.live}};
        for (const auto& [name, reg] : kernel_.presets) {
          for (int lane = 0; lane < kLanes; ++lane)
            warp.registers[reg].lanes[lane] = preset(name, warp, lane);
        }
        runners_.push_back({&warp, 1U << random_() % 3, delay});
      }
    }
    idle_rounds_ = 0;
  }

  [[nodiscard]] Word preset(std::string_view name, const Warp& warp, int lane) const {
    const Block& block = warp.block;
    if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
      const int axis = name.back() - 'x';
      const std::string_view vector = name.substr(0, name.size() - 2);
      if (vector == "%tid") return coordinates(warp.index * kLanes + lane, launch_.block)[axis];
      if (vector == "%ntid") return launch_.block[axis];
      if (vector == "%ctaid") return block.index[axis];
      if (vector == "%nctaid") return launch_.grid[axis];
      if (vector == "%clusterid") return block.index[axis] / launch_.cluster[axis];
      if (vector == "%nclusterid") return clusters_[axis];
      if (vector == "%cluster_ctaid") return block.index[axis] % launch_.cluster[axis];
      if (vector == "%cluster_nctaid") return launch_.cluster[axis];
    }
    if (name == "%clock") return 0;  // no time passes
    if (name == "%laneid") return lane;
    if (name == "%warpid") return warp.index;
    if (name == "%cluster_ctarank") return block.rank;
    if (name == "%cluster_nctarank") return volume(launch_.cluster);
    if (name == "%smid") return block.index[0] % launch_.sms;
    if (name == "%nsmid") return launch_.sms;
    if (name == "%dynamic_smem_size") return launch_.dynamic_shared_bytes;
    if (name == "%lanemask_eq") return Word{1} << lane;
    if (name == "%lanemask_lt") return (Word{1} << lane) - 1;
    if (name == "%lanemask_le") return (Word{2} << lane) - 1;
    if (name == "%lanemask_ge") return -(Word{1} << lane);
    if (name == "%lanemask_gt") return -(Word{2} << lane);
    const auto variable = std::ranges::find(kernel_.variables, name, &Variable::name);
    if (variable == kernel_.variables.end()) throw Fault("the interpreter does not know {}", name);
    if (variable->space == Variable::Space::shared)
      return (block.rank << kRankShift) + SharedMemory::kFirstOffset + variable->place;
    return variable->place + (variable->space == Variable::Space::parameter ? parameters_ : 0);
  }

  void round() {
    const bool hurries = idle_rounds_ > 1;
    const bool ends_delays = idle_rounds_ >= kRoundsToEndDelays;
    std::ranges::shuffle(runners_, random_);
    for (Runner& runner : runners_) {
      if (ends_delays) runner.delay = 0;
      if (--runner.delay < 0 && (hurries || random_() % runner.slowness == 0)) take_turn(*runner.warp);
    }
    std::erase_if(runners_, [](const Runner& runner) { return runner.warp->live == 0; });
    resident_.remove_if([](const Cluster& cluster) {
      return std::ranges::all_of(cluster.blocks, [](const Block& block) { return block.live_warps == 0; });
    });
  }

  // The earliest path runs first, so that lanes come together again after a branch.
  void take_turn(Warp& warp) {
    using enum Step::Outcome;
    Mask resting = 0;
    for (int left = kLongestTurn; left > 0; --left) {
      const auto found = std::ranges::find_if(warp.paths, [&](Path path) { return path.lanes & ~resting; });
      if (found == warp.paths.end()) return;
      const Mask lanes = found->lanes;
      const Step::Outcome outcome = execute(warp, found - warp.paths.begin());
      if (outcome == proceeds) continue;
      if (outcome == signals || (outcome != converges && idle_rounds_ <= kRoundsToOvertake)) return;
      resting |= lanes;
    }
  }

  Step::Outcome execute(Warp& warp, std::size_t path) {
    const auto [next, lanes] = warp.paths[path];
    if (next == kernel_.instructions.size()) throw Fault("{} runs past the last instruction", name_of(warp));
    const Instruction& instruction = kernel_.instructions[next];
    try {
      Step step(warp, instruction, lanes);
      if (step.active != 0) (*instruction.action)(step);
      const bool repeats = step.outcome == Step::Outcome::waits || step.outcome == Step::Outcome::converges;
      warp.paths[path] = {repeats ? next : next + 1, step.path};
      merge_paths(warp.paths);
      if (step.makes_progress) idle_rounds_ = 0;
      if (warp.live == 0 && --warp.block.live_warps == 0) end_block(warp.block);
      return step.outcome;
    } catch (const Fault& fault) {
      throw Fault("{}, PTX line {} ({:.100}): {}", name_of(warp), instruction.line, instruction.text,
                  fault.what());
    }
  }

  static std::string name_of(const Warp& warp) {
    const Extent& index = warp.block.index;
    return fmt::format("block ({}, {}, {}), warp {}", index[0], index[1], index[2], warp.index);
  }

  // A warp that polls has stopped just after the instruction that does.
  [[nodiscard]] std::string describe_waits() const {
    constexpr std::size_t kLongestReport = 6000;
    std::string text;
    for (const Cluster& cluster : resident_) {
      for (const Block& block : cluster.blocks) {
        if (block.live_warps == 0) continue;
        if (text.size() > kLongestReport) return text + "\n  and more blocks";
        for (const Warp& warp : block.warps) {
          for (const auto [next, lanes] : warp.paths) {
            const Instruction& at = kernel_.instructions.at(next);
            text += fmt::format("\n  {}, lanes {:#x}: PTX line {} ({:.80})", name_of(warp), lanes, at.line,
                                at.text);
          }
        }
        for (const auto& [offset, barrier] : block.mbarriers)
          text +=
              fmt::format("\n    mbarrier at {} {}", offset - SharedMemory::kFirstOffset, barrier.describe());
      }
    }
    return text;
  }

  const Kernel& kernel_;
  const Launch& launch_;
  GlobalMemory& global_;
  std::mt19937 random_;
  Word parameters_ = 0;
  Extent clusters_ = {};
  unsigned started_ = 0;
  std::list<Cluster> resident_;
  std::vector<Runner> runners_;
  int idle_rounds_ = 0;
};

}  // namespace

void run(const Kernel& kernel, const Launch& launch, GlobalMemory& global) {
  global.forget_mapped_pages();
  Grid(kernel, launch, global).run();
}

}  // namespace heddle::stand_in::ptx
