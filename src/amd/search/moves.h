// The search's moves: small and large random changes to a candidate that keep the edges of the search space.
#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "amd/search/search_space.h"

namespace heddle::amd::custom {

// Cycles of a wave's issue time. They only steer the moves; the cycle model times the result.
struct IssueCosts {
  std::vector<int> items;
  int wait = 0;
  int barrier = 0;
  int branch = 0;
  int gap = 0;  // the time that one MFMA leaves for other instructions
};

class MoveGenerator {
 public:
  MoveGenerator(const SearchSpace& space, IssueCosts costs, std::uint64_t seed);

  // Nothing if the chosen move is impossible. The result may still lack a barrier. `from_orders` are
  // SearchSpace::orders of `from`.
  std::optional<Candidate> neighbour(const Candidate& from, const std::vector<Order>& from_orders);

  // A random number from 0 up to 1, from the same generator as the moves.
  double fraction() { return below(1024) / 1024.0; }

  // The cycles by which the gaps of the fullest path exceed what their MFMAs hide, and what the closing
  // branch alone makes of that.
  [[nodiscard]] int excess(const std::vector<Order>& paths) const;
  [[nodiscard]] int least_excess() const { return std::max(0, costs_.branch - costs_.gap); }

 private:
  // Where each node is to go. The MFMA in place i has the key 2i, and the gap behind it has 2i + 1.
  using Keys = std::vector<int>;

  int below(int count) { return static_cast<int>(random_() % static_cast<std::uint64_t>(count)); }
  int distance();
  [[nodiscard]] Keys keys_of(const Sequence& sequence) const;
  [[nodiscard]] int gap_key(int key) const;
  std::vector<int> some_nodes(const Sequence& sequence);

  void relieve(const Sequence& sequence, const Order& order, Keys& keys);
  void shift_one(const Sequence& sequence, Keys& keys);
  void shift_run(const Sequence& sequence, Keys& keys);
  void stretch(const Sequence& sequence, Keys& keys);
  void spread(const Sequence& sequence, Keys& keys);
  void reorder_mfmas(const Sequence& sequence, Keys& keys);
  void add_barrier(Sequence& sequence);
  void remove_barrier(Sequence& sequence);
  void swap_neighbours(Sequence& sequence);

  bool sort_by_keys(Sequence& sequence, Keys keys, const std::vector<Edge>& edges) const;
  [[nodiscard]] int cost_of(const Step& step) const;
  [[nodiscard]] std::vector<int> gap_loads(const Order& order) const;
  void balance_gaps(Sequence& sequence, const Order& order, const std::vector<Edge>& edges);
  [[nodiscard]] std::vector<Edge> edges_of(const Candidate& candidate, bool keep_guards) const;

  const SearchSpace& space_;
  const Loop& loop_;
  int mfma_count_;
  IssueCosts costs_;
  std::mt19937_64 random_;
};

}  // namespace heddle::amd::custom
