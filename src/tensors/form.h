// A product of a framework's tensors, in the framework's row-major terms:
//
//   out = activation(alpha * scale_a * scale_b * (a @ b) + beta * c + bias)
#pragma once

#include <array>
#include <string_view>

#include "backend/call.h"
#include "problem/epilogue.h"
#include "target/gpu_properties.h"
#include "tensors/host.h"

namespace heddle {
class Backend;
}

namespace heddle::tensors {

enum Slot : std::uint8_t { kLeft, kRight, kOut, kAddend, kBias, kLeftScale, kRightScale };

// As heddle.matmul calls them.
inline constexpr auto kSlotNames =
    std::to_array<std::string_view>({"a", "b", "out", "c", "bias", "scale_a", "scale_b"});

template <typename T>
using PerSlot = std::array<T, kSlotNames.size()>;

enum class Caller : std::uint8_t {
  heddle,         // one of Heddle's own functions, for which a product that no kernel serves is an error
  framework,      // which has a kernel of its own for that case
  if_it_may_win,  // the same, and that kernel also gets the products on which Heddle expects to lose
};

// All of a call but its addresses, alpha and beta. Calls of one form share a kernel. Forms are hashed and
// compared as bytes, so there must be no padding.
struct Form {
  // Their shapes must fit together, with a and b of rank 2 or 3. Without an `out`, the result is a new
  // tensor.
  PerSlot<Layout> layouts;
  const Settings* forced = nullptr;  // lasts as long as the process
  const Backend* backend = nullptr;
  const GpuProperties* share = nullptr;  // set_conditions() sets this, the epoch and batch_invariant
  std::int32_t epoch = 0;
  std::int32_t result_rank = 2;
  bool batch_invariant = false;
  Caller caller = Caller::heddle;
  DataType result_type = {};
  Activation activation = Activation::none;
  bool reads_addend = false;  // beta is not 0
  bool may_split_k = true;
  bool fast_accumulation = false;
  std::array<std::uint8_t, 1> padding = {};

  [[nodiscard]] int gpu() const { return layouts[kLeft].gpu; }
  // Batches, rows and columns.
  [[nodiscard]] std::array<std::int64_t, kMaxRank> result_sizes() const {
    const Layout& a = layouts[kLeft];
    const Layout& b = layouts[kRight];
    return {a.batches() == 1 ? b.batches() : a.batches(), a.rows(), b.columns()};
  }
};

struct TensorCall {
  Form form;
  PerSlot<Address> addresses = {};
  double alpha = 1;
  double beta = 0;

  void set(Slot slot, const Tensor& tensor) {
    form.layouts[slot] = tensor.layout;
    addresses[slot] = tensor.address;
  }
};

}  // namespace heddle::tensors
