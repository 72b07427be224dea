#include "amd/plan/index.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "support/error.h"

namespace heddle::amd {
namespace {

// Calls `use` with the function that `op` stands for, so that loops are compiled for each.
template <typename Use>
auto with_function(Index::Op op, const Use& use) {
  switch (op) {
    case Index::Op::add: return use(std::plus<int>());
    case Index::Op::subtract: return use(std::minus<int>());
    case Index::Op::multiply: return use(std::multiplies<int>());
    case Index::Op::divide: return use(std::divides<int>());
    case Index::Op::modulo: return use(std::modulus<int>());
    case Index::Op::bit_xor: return use(std::bit_xor<int>());
    default: throw InternalError("a leaf of an index expression has no operands");
  }
}

// The loops of this file have no branch, so that the compiler vectorises them.
bool all_equal(const std::vector<int>& values) {
  int differences = 0;
  for (const int value : values) differences |= value ^ values.front();
  return differences == 0;
}

// At least one of the two depends on the thread.
std::vector<int> values_of(Index::Op op, const Index& a, const Index& b) {
  std::vector<int> values =
      a.is_constant() ? std::vector<int>(b.node()->values.size(), a.at(0)) : a.node()->values;
  const int constant = b.is_constant() ? b.at(0) : 0;
  const bool divides = op == Index::Op::divide || op == Index::Op::modulo;
  if (divides && constant > 0 && std::has_single_bit<unsigned>(constant)) {
    const int shift = std::countr_zero<unsigned>(constant);
    const auto quotient = [=](int value) { return (value + (value < 0 ? constant - 1 : 0)) >> shift; };
    for (int& value : values)
      value = op == Index::Op::divide ? quotient(value) : value - (quotient(value) << shift);
    return values;
  }
  with_function(op, [&](auto function) {
    if (b.is_constant()) {
      for (int& value : values) value = function(value, constant);
    } else {
      std::ranges::transform(values, b.node()->values, values.begin(), function);
    }
    return 0;
  });
  return values;
}

bool is_variable(const Index& index) { return !index.is_constant() && index.node()->values.empty(); }

}  // namespace

Index::Index(Node node) {
  if (!node.values.empty() && all_equal(node.values)) {
    constant_ = node.values.front();
  } else {
    node_ = std::make_shared<const Node>(std::move(node));
  }
}

Index Index::thread(int threads) {
  Node node{.op = Op::thread, .values = std::vector<int>(threads)};
  std::iota(node.values.begin(), node.values.end(), 0);
  return Index(std::move(node));
}

Index Index::wave(int threads, int lanes) {
  Node node{.op = Op::wave, .uniform = true, .values = std::vector<int>(threads)};
  for (int thread = 0; thread < threads; ++thread) node.values[thread] = thread / lanes;
  return Index(std::move(node));
}

Index Index::variable() { return Index(Node{.op = Op::variable}); }

int Index::at(int thread) const { return is_constant() ? constant_ : node_->values.at(thread); }

int Index::max() const { return is_constant() ? constant_ : std::ranges::max(node_->values); }

std::optional<int> Index::offset_from(const Index& other) const {
  if (is_constant() != other.is_constant()) return std::nullopt;
  const int offset = at(0) - other.at(0);
  if (is_constant() || (node_->values.size() == other.node_->values.size() &&
                        all_equal(values_of(Op::subtract, *this, other))))
    return offset;
  return std::nullopt;
}

Index Index::combine(Op op, const Index& a, const Index& b) {
  if (a.is_constant() && b.is_constant()) {
    return with_function(op, [&](auto function) { return function(a.constant_, b.constant_); });
  }
  const bool scales = op == Op::multiply || op == Op::divide;
  if (b.is_constant() && op != Op::modulo && b.constant_ == (scales ? 1 : 0)) return a;
  if (b.is_constant() && ((op == Op::modulo && b.constant_ == 1) || (scales && b.constant_ == 0))) return 0;
  if (a.is_constant() && (op == Op::add || op == Op::bit_xor)) return combine(op, b, a);

  const auto uniform = [](const Index& index) { return index.is_constant() || index.node_->uniform; };
  Node node{.op = op, .left = a, .right = b, .uniform = uniform(a) && uniform(b)};
  if (is_variable(a) || is_variable(b)) return Index(std::move(node));

  node.values = values_of(op, a, b);
  if (!a.is_constant() && node.values == a.node_->values) return a;
  return Index(std::move(node));
}

}  // namespace heddle::amd
