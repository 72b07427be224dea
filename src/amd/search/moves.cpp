// Most moves name new gaps for some instructions. Whatever an edge ties to those is pushed along, and gaps
// that end up too full then spill into their neighbours. Moving whole runs at once matters: to start the
// loads earlier, the reads and the barrier ahead of them must give way too, and no single step of that gains
// anything.
#include "amd/search/moves.h"

#include <algorithm>
#include <numeric>

namespace heddle::amd::custom {
namespace {

enum class MoveKind : std::uint8_t {
  relieve,
  shift_one,
  shift_run,
  stretch,
  spread,
  swap,
  mfmas,
  add_barrier,
  remove_barrier,
  retire_age,
  early_wait
};

constexpr std::array kMoveWeights = {40, 14, 12, 10, 14, 2, 3, 1, 1, 6, 10};
constexpr int kMostBarriers = 8;
constexpr int kFarthestRelief = 3;  // gaps

bool holds(const Sequence& sequence, const std::vector<Edge>& edges) {
  const std::vector<int> places = places_of(sequence);
  return std::ranges::all_of(edges,
                             [&](const Edge& edge) { return places[edge.first] < places[edge.second]; });
}

void renumber_barriers(Sequence& sequence, int first) {
  for (int next = first; int& node : sequence) {
    if (node >= first) node = next++;
  }
}

}  // namespace

MoveGenerator::MoveGenerator(const SearchSpace& space, IssueCosts costs, std::uint64_t seed)
    : space_(space),
      loop_(space.loop()),
      mfma_count_(loop_.kernel.mfma_count),
      costs_(std::move(costs)),
      random_(seed) {}

std::optional<Candidate> MoveGenerator::neighbour(const Candidate& from,
                                                  const std::vector<Order>& from_orders) {
  int draw = below(std::reduce(kMoveWeights.begin(), kMoveWeights.end()));
  int chosen = 0;
  while ((draw -= kMoveWeights[chosen]) >= 0) ++chosen;
  const auto move = static_cast<MoveKind>(chosen);
  const bool touches_all_paths =
      move == MoveKind::mfmas || move == MoveKind::add_barrier || move == MoveKind::remove_barrier;
  if (touches_all_paths && from.paths.size() > 1) return std::nullopt;

  Candidate to = from;
  const int path = below(static_cast<int>(to.paths.size()));
  Sequence& sequence = to.paths[path];
  Keys keys = keys_of(sequence);
  switch (move) {
    case MoveKind::relieve: relieve(sequence, from_orders[path], keys); break;
    case MoveKind::shift_one: shift_one(sequence, keys); break;
    case MoveKind::shift_run: shift_run(sequence, keys); break;
    case MoveKind::stretch: stretch(sequence, keys); break;
    case MoveKind::spread: spread(sequence, keys); break;
    case MoveKind::mfmas: reorder_mfmas(sequence, keys); break;
    case MoveKind::swap:
      swap_neighbours(sequence);
      return holds(sequence, edges_of(from, false)) ? std::optional(to) : std::nullopt;
    case MoveKind::add_barrier: add_barrier(sequence); return to;
    case MoveKind::remove_barrier: remove_barrier(sequence); return to;
    case MoveKind::early_wait:
      to.early_waits ^= 1U << below(std::min(kMostBarriers, space_.barrier_count(sequence)) + 1);
      break;
    case MoveKind::retire_age: to.retire_age = std::clamp(to.retire_age + distance(), 0, mfma_count_); break;
  }
  const std::vector<Edge> edges = edges_of(from, below(4) != 0);
  if (!sort_by_keys(sequence, std::move(keys), edges)) return std::nullopt;
  if (below(4) != 0) {
    if (const auto orders = space_.orders(to)) balance_gaps(sequence, (*orders)[path], edges_of(to, true));
  }
  return to;
}

std::vector<Edge> MoveGenerator::edges_of(const Candidate& candidate, bool keep_guards) const {
  std::vector<Edge> edges = keep_guards ? space_.barrier_edges(candidate) : std::vector<Edge>{};
  edges.insert(edges.end(), space_.edges().begin(), space_.edges().end());
  for (int node = loop_.item_count() + 1; node < std::ssize(candidate.paths.front()); ++node)
    edges.push_back({node - 1, node});
  return edges;
}

// A random signed distance in gaps. It is mostly short, and now and then a good part of the iteration.
int MoveGenerator::distance() {
  const int length = 1 + below(1 + (mfma_count_ >> (1 + below(7))));
  return below(2) == 0 ? length : -length;
}

MoveGenerator::Keys MoveGenerator::keys_of(const Sequence& sequence) const {
  Keys keys(sequence.size());
  for (int mfmas = 0; const int node : sequence)
    keys[node] = loop_.is_mfma(node) ? 2 * mfmas++ : 2 * mfmas - 1;
  return keys;
}

int MoveGenerator::gap_key(int key) const { return std::clamp(key | 1, -1, 2 * mfma_count_ - 1); }

// A random group of nodes, in their order: all but the MFMAs, the loads, or those of one unit, one kind of
// stream or one stream.
std::vector<int> MoveGenerator::some_nodes(const Sequence& sequence) {
  const int example = mfma_count_ + below(loop_.item_count() - mfma_count_);
  const int choice = below(5);
  const auto kind_of = [&](int item) {
    const StreamKind kind = loop_.instruction(item).stream.kind;
    return kind == StreamKind::prefetch ? StreamKind::other : kind;  // neither holds up anything else
  };
  std::vector<int> nodes;
  std::ranges::copy_if(sequence, std::back_inserter(nodes), [&](int node) {
    if (loop_.is_mfma(node) || space_.is_barrier(node)) return choice == 0 && !loop_.is_mfma(node);
    if (choice == 1) return kind_of(node) == StreamKind::gr && !loop_.instruction(node).in(Unit::salu);
    if (choice == 2) return loop_.instruction(node).op->unit == loop_.instruction(example).op->unit;
    if (choice == 3) return kind_of(node) == kind_of(example);
    return choice == 0 || loop_.instruction(node).stream == loop_.instruction(example).stream;
  });
  return nodes;
}

void MoveGenerator::shift_one(const Sequence& sequence, Keys& keys) {
  const int barriers = static_cast<int>(sequence.size()) - loop_.item_count();
  const int node = barriers > 0 && below(5) == 0 ? loop_.item_count() + below(barriers)
                                                 : mfma_count_ + below(loop_.item_count() - mfma_count_);
  keys[node] = gap_key(keys[node] + 2 * distance());
}

// Moves a node a little way out of a gap that is too full.
void MoveGenerator::relieve(const Sequence& sequence, const Order& order, Keys& keys) {
  const std::vector<int> loads = gap_loads(order);
  std::vector<int> nodes;
  std::ranges::copy_if(sequence, std::back_inserter(nodes), [&](int node) {
    return !loop_.is_mfma(node) && loads[(keys[node] + 1) / 2 % mfma_count_] > costs_.gap;
  });
  if (nodes.empty()) return shift_one(sequence, keys);
  const int node = nodes[below(static_cast<int>(nodes.size()))];
  const int gaps = 1 + below(kFarthestRelief);
  keys[node] = gap_key(keys[node] + (below(2) == 0 ? 2 : -2) * gaps);
}

void MoveGenerator::shift_run(const Sequence& sequence, Keys& keys) {
  const std::vector<int> nodes = some_nodes(sequence);
  if (nodes.empty()) return;
  const int first = below(static_cast<int>(nodes.size()));
  const int count = 1 + below(static_cast<int>(nodes.size()) - first);
  const int by = 2 * distance();
  for (const int node : std::span(nodes).subspan(first, count)) keys[node] = gap_key(keys[node] + by);
}

// Moves one point of the iteration, squeezing what lies on one side of it and stretching what lies on the
// other.
void MoveGenerator::stretch(const Sequence& sequence, Keys& keys) {
  const std::vector<int> nodes = some_nodes(sequence);
  if (nodes.empty()) return;
  const int from = keys[nodes[below(static_cast<int>(nodes.size()))]];
  const int to = gap_key(from + 2 * distance());
  const int left = std::max(-2, std::min(from, to) - 1 - below(2 * mfma_count_));
  const int right = std::min(2 * mfma_count_, std::max(from, to) + 1 + below(2 * mfma_count_));
  for (const int node : nodes) {
    int& key = keys[node];
    if (key <= left || key >= right) continue;
    key = gap_key(key <= from ? left + (key - left) * (to - left) / (from - left)
                              : to + (key - from) * (right - to) / (right - from));
  }
}

// Spaces a run evenly, perhaps over a longer or shorter stretch.
void MoveGenerator::spread(const Sequence& sequence, Keys& keys) {
  const std::vector<int> nodes = some_nodes(sequence);
  if (nodes.size() < 2) return;
  const int size = static_cast<int>(nodes.size());
  const int first = below(2) == 0 ? 0 : below(size - 1);
  const int last = below(2) == 0 ? size - 1 : first + 1 + below(size - 1 - first);
  const int left = gap_key(keys[nodes[first]] + (below(2) == 0 ? 2 * distance() : 0));
  const int right = std::max(left, gap_key(keys[nodes[last]] + (below(2) == 0 ? 2 * distance() : 0)));
  for (int i = first; i <= last; ++i)
    keys[nodes[i]] = gap_key(left + (right - left) * (i - first) / (last - first));
}

// Gathers the MFMAs of a run that share an input. That frees the input's registers sooner, and delays the
// need for the next input.
void MoveGenerator::reorder_mfmas(const Sequence& sequence, Keys& keys) {
  std::vector<int> mfmas;
  std::ranges::copy_if(sequence, std::back_inserter(mfmas), [&](int node) { return loop_.is_mfma(node); });
  const int first = below(mfma_count_);
  const std::span run =
      std::span(mfmas).subspan(first, std::min(mfma_count_ - first, 1 + 2 * std::abs(distance())));
  const int input = 1 + below(2);
  for (auto begin = run.begin(); begin != run.end();) {
    const Operand shared = loop_.instruction(*begin).operand[input];
    begin = std::stable_partition(begin, run.end(),
                                  [&](int mfma) { return loop_.instruction(mfma).operand[input] == shared; });
  }
  for (int place = 0; const int mfma : mfmas) keys[mfma] = 2 * place++;
}

// A new barrier goes right ahead of an access to LDS, where it is of most use.
void MoveGenerator::add_barrier(Sequence& sequence) {
  if (space_.barrier_count(sequence) >= kMostBarriers) return;
  const auto is_access = [&](int node) {
    return !space_.is_barrier(node) && loop_.instruction(node).lds.kind != LdsEffect::Kind::none;
  };
  const auto place =
      std::find_if(sequence.begin() + below(static_cast<int>(sequence.size())), sequence.end(), is_access);
  sequence.insert(place, space_.barrier_parts(), loop_.item_count());
  renumber_barriers(sequence, loop_.item_count());
}

void MoveGenerator::remove_barrier(Sequence& sequence) {
  if (space_.barrier_count(sequence) == 0) return;
  const int first = loop_.item_count() + space_.barrier_parts() * below(space_.barrier_count(sequence));
  std::erase_if(sequence, [&](int node) { return node >= first && node < first + space_.barrier_parts(); });
  renumber_barriers(sequence, loop_.item_count());
}

void MoveGenerator::swap_neighbours(Sequence& sequence) {
  const auto both_in_a_gap = [&](int a, int b) { return !loop_.is_mfma(a) && !loop_.is_mfma(b); };
  const auto place = std::adjacent_find(sequence.begin() + below(static_cast<int>(sequence.size())),
                                        sequence.end(), both_in_a_gap);
  if (place != sequence.end()) std::iter_swap(place, place + 1);
}

// Pushes along what the edges tie to the nodes that moved, and puts the sequence in the order of the keys.
bool MoveGenerator::sort_by_keys(Sequence& sequence, Keys keys, const std::vector<Edge>& edges) const {
  const Keys old = keys_of(sequence);
  const std::vector<int> places = places_of(sequence);
  std::vector<int> starts(sequence.size() + 1);
  for (const Edge& edge : edges) ++starts[places[edge.first] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Edge> sorted(edges.size());
  for (const Edge& edge : edges) sorted[starts[places[edge.first]]++] = edge;

  const auto push = [&](const Edge& edge) {
    if (!loop_.is_mfma(edge.second)) keys[edge.second] = std::max(keys[edge.second], keys[edge.first] | 1);
  };
  for (const Edge& edge : sorted) {
    if (keys[edge.first] > old[edge.first]) push(edge);
  }
  for (auto edge = sorted.rbegin(); edge != sorted.rend(); ++edge) {
    if (!loop_.is_mfma(edge->first))
      keys[edge->first] = std::min(keys[edge->first], (keys[edge->second] - 1) | 1);
  }
  std::ranges::for_each(sorted, push);
  std::ranges::stable_sort(sequence, {}, [&](int node) { return keys[node]; });
  return holds(sequence, edges);
}

int MoveGenerator::cost_of(const Step& step) const {
  if (step.item == Step::kSync) return step.sync.op == SyncOp::wait ? costs_.wait : costs_.barrier;
  return loop_.is_mfma(step.item) ? 0 : costs_.items[step.item];
}

// The two ends of the iteration are one gap.
std::vector<int> MoveGenerator::gap_loads(const Order& order) const {
  std::vector<int> loads(mfma_count_);
  loads[0] = costs_.branch;
  for (int gap = 0; const Step& step : order) {
    loads[gap % mfma_count_] += cost_of(step);
    if (step.item != Step::kSync && loop_.is_mfma(step.item)) ++gap;
  }
  return loads;
}

int MoveGenerator::excess(const std::vector<Order>& paths) const {
  int most = 0;
  for (const Order& order : paths) {
    int sum = 0;
    for (const int load : gap_loads(order)) sum += std::max(0, load - costs_.gap);
    most = std::max(most, sum);
  }
  return most;
}

// Lets each gap that is too full pass its outermost instructions to the next gap, first in one direction and
// then in the other.
void MoveGenerator::balance_gaps(Sequence& sequence, const Order& order, const std::vector<Edge>& edges) {
  std::vector<int> costs(sequence.size());
  std::vector<int> loads = gap_loads(order);
  const auto load = [&](int gap) -> int& { return loads[gap % mfma_count_]; };
  int place = 0;
  int gap = 0;
  for (const Step& step : order) {
    costs[sequence[place]] += cost_of(step);
    if (step.item != Step::kSync || step.sync.op != SyncOp::wait) ++place;
  }
  std::vector<char> tied(sequence.size() * mfma_count_);
  for (const auto& [first, second] : edges) {
    if (loop_.is_mfma(first) != loop_.is_mfma(second))
      tied[std::max(first, second) * mfma_count_ + std::min(first, second)] = 1;
  }
  const int size = static_cast<int>(sequence.size());
  for (int pass = 0, step = below(2) == 0 ? 1 : -1; pass < 2; ++pass, step = -step) {
    gap = step > 0 ? 0 : mfma_count_;
    for (place = step > 0 ? 0 : size - 1; place >= 0 && place < size; place += step) {
      const int mfma = sequence[place];
      if (!loop_.is_mfma(mfma)) continue;
      for (int at = place; load(gap) > costs_.gap && at - step >= 0 && at - step < size; at -= step) {
        const int node = sequence[at - step];
        if (loop_.is_mfma(node) || tied[node * mfma_count_ + mfma] != 0 || costs[node] > costs_.gap) break;
        std::swap(sequence[at], sequence[at - step]);
        load(gap) -= costs[node];
        load(gap + step) += costs[node];
      }
      gap += step;
    }
  }
}

}  // namespace heddle::amd::custom
