// Named barriers, the cluster's barrier, mbarriers and fences.
#include <bit>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

using Outcome = Step::Outcome;

// Whole warps arrive. bar.red has a result before the barrier's number, and a predicate last.
Action named_barrier(Opcode& opcode) {
  opcode.take("cta");
  opcode.take("aligned");
  const std::string_view kind = opcode.take_any({"sync", "arrive", "red"});
  const std::size_t reduces = kind == "red" ? 1 : 0;
  const std::string_view reduction = opcode.take_any({"popc", "and", "or"});
  if (reduces != 0) opcode.take_type();
  return [=](Step& step) {
    if (!step.converge()) return;
    Warp& warp = step.warp;
    const std::uint32_t number = step.uniform(reduces);
    if (number >= warp.block.named_barriers.size()) throw Fault("there is no barrier {}", number);
    NamedBarrier& barrier = warp.block.named_barriers[number];
    const int threads =
        step.count() > 1 + 2 * reduces ? step.uniform(reduces + 1) : warp.block.live_warps * kLanes;
    if (threads % kLanes != 0) throw Fault("{} threads are not whole warps", threads);
    if (!warp.barrier_round) {
      warp.barrier_round = barrier.round;
      barrier.arrived += kLanes;
      if (reduces != 0) barrier.votes += std::popcount(step.truth(step.operand(step.count() - 1)));
      step.makes_progress = true;
    }
    if (barrier.round == *warp.barrier_round && barrier.arrived >= threads)
      barrier = {.round = barrier.round + 1, .last_arrived = barrier.arrived, .last_votes = barrier.votes};
    const bool waits = kind != "arrive" && barrier.round == *warp.barrier_round;
    step.outcome = waits ? Outcome::waits : Outcome::signals;
    if (waits) return;
    warp.barrier_round.reset();
    if (reduces == 0) return;
    const int votes = barrier.last_votes;
    const Word result = reduction == "popc" ? votes
                        : reduction == "or" ? votes > 0
                                            : votes == barrier.last_arrived;
    step.set(step.operand(0), [&](int) { return result; });
  };
}

void arrive_in_cluster(Step& step) {
  for_lanes(step.active, [&](int lane) { ++step.warp.threads[lane].cluster_arrivals; });
  step.makes_progress = true;
  step.outcome = Outcome::signals;
}

// Threads that have exited are not waited for.
void wait_for_cluster(Step& step) {
  const int arrivals = step.warp.threads[std::countr_zero(step.active)].cluster_arrivals;
  if (arrivals == 0) throw Fault("it waits for the cluster without having arrived");
  for (const Block& block : step.warp.block.cluster.blocks) {
    for (const Warp& warp : block.warps) {
      for_lanes(warp.live, [&](int lane) {
        if (warp.threads[lane].cluster_arrivals < arrivals) step.outcome = Outcome::waits;
      });
      if (step.outcome == Outcome::waits) return;
    }
  }
}

Place locate_mbarrier(Step& step, Space space, std::size_t operand, int lane) {
  const Place place = step.locate(space, step.operand(operand), lane, sizeof(Word));
  if (place.block == nullptr) throw Fault("an mbarrier must be in shared memory");
  return place;
}

// Gives `change` each lane's mbarrier, and the operand after its address, which is 1 if there is none.
template <typename Change>
Action change_mbarrier(Space space, std::size_t address, Change change) {
  return [=](Step& step) {
    Lanes phases;
    for_lanes(step.active, [&](int lane) {
      const Place place = locate_mbarrier(step, space, address, lane);
      Mbarrier& barrier = place.block->mbarrier(place.offset);
      phases[lane] = barrier.phase();
      change(barrier, step.count() > address + 1 ? static_cast<int>(step.read(address + 1)[lane]) : 1);
    });
    if (address != 0) step.write(step.operand(0), phases);
    step.makes_progress = true;
    step.outcome = Outcome::signals;
  };
}

// An arrival's token is the number of its phase, so it serves as a parity.
Action test_mbarrier(Space space) {
  return [=](Step& step) {
    const Lanes& addresses = step.read(1);
    const Lanes& parities = step.read(2);
    Lanes done;
    int last = -1;
    for_lanes(step.active, [&](int lane) {
      if (last < 0 || addresses[lane] != addresses[last] || parities[lane] != parities[last]) {
        const Place place = locate_mbarrier(step, space, 1, last = lane);
        done[lane] = place.block->mbarrier(place.offset).has_completed(parities[lane]);
        if (done[lane] == 0) step.outcome = Outcome::polls;
      }
      done[lane] = done[last];
    });
    step.write(step.operand(0), done);
  };
}

Action reset_mbarrier(Space space, bool initialises) {
  return [=](Step& step) {
    for_lanes(step.active, [&](int lane) {
      const Place place = locate_mbarrier(step, space, 0, lane);
      static_cast<void>(step.load(place, sizeof(Word)));
      std::map<Word, Mbarrier>& all = place.block->mbarriers;
      if (all.contains(place.offset) && all.at(place.offset).signallers.oldest() != nullptr)
        throw Fault("a copy in flight has yet to signal this mbarrier");
      all.erase(place.offset);
      if (initialises) all.emplace(place.offset, static_cast<int>(step.read(1)[lane]));
    });
  };
}

Action mbarrier(Opcode& opcode) {
  opcode.drop_ordering();
  opcode.take("b64");
  const Space space = take_space(opcode);
  if (opcode.take("init")) return reset_mbarrier(space, true);
  if (opcode.take("inval")) return reset_mbarrier(space, false);
  if (!opcode.take_any({"try_wait", "test_wait"}).empty()) return opcode.take("parity"), test_mbarrier(space);
  if (opcode.take("complete_tx")) return change_mbarrier(space, 0, std::mem_fn(&Mbarrier::complete_bytes));
  const bool expects = opcode.take("expect_tx");
  const std::string_view arrival = opcode.take_any({"arrive", "arrive_drop"});
  if (arrival.empty())
    return expects ? change_mbarrier(space, 0, std::mem_fn(&Mbarrier::expect_bytes)) : Action();
  return change_mbarrier(space, 1, [=](Mbarrier& barrier, int operand) {
    if (expects) barrier.expect_bytes(operand);
    const int count = expects ? 1 : operand;
    if (arrival == "arrive_drop") barrier.drop(count);
    barrier.arrive(count);
  });
}

Action fence(Opcode& opcode) {
  opcode.drop_ordering();
  opcode.take_any({"gl", "mbarrier_init"});
  const bool is_async_proxy = opcode.take("proxy") && opcode.take("async");
  const bool covers_shared = take_space(opcode) != Space::global;
  return [=](Step& step) {
    if (is_async_proxy && covers_shared) step.warp.block.shared.fence_proxy();
  };
}

}  // namespace

Action decode_barrier(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "mbarrier") return mbarrier(opcode);
  if (name == "fence" || name == "membar") return fence(opcode);
  if (name != "bar" && name != "barrier") return {};
  if (!opcode.take("cluster")) return named_barrier(opcode);
  opcode.drop_ordering();
  const auto act = opcode.take_any({"arrive", "wait"}) == "arrive" ? arrive_in_cluster : wait_for_cluster;
  return [act, is_aligned = opcode.take("aligned")](Step& step) {
    if (!is_aligned || step.converge()) act(step);
  };
}

}  // namespace heddle::stand_in::ptx
