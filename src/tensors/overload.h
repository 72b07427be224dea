// An overload of one of PyTorch's operators, such as aten::addmm.out, as an adapter at the dispatcher sees
// it. The adapter only reads arguments and allocates. aten.cpp decides what the arguments mean.
#pragma once

#include <optional>

#include "tensors/host.h"

namespace heddle::tensors {

// The settings of PyTorch that bind a product. Heddle's sums are always in f32 and in a fixed order, which
// satisfies all the others.
struct AtenSettings {
  bool bf16_may_split_k = true;
  bool f16_may_split_k = true;
  int reserved_units = 0;  // the SM carve-out
};

// One call. Arguments are named by their place in the schema, and a list of one element counts as that
// element.
class AtenHost : public Host {
 public:
  // False for None, for an empty list, and for an argument that was left at its default.
  virtual bool has(int place) = 0;
  virtual Tensor tensor(int place, bool is_written) = 0;
  // These two return nothing for what is no real number, or no type of Heddle's.
  virtual std::optional<double> number(int place) = 0;
  virtual std::optional<DataType> type(int place) = 0;

  virtual AtenSettings settings() = 0;
  virtual void resize(int place, std::span<const std::int64_t> sizes) = 0;
};

class Overload {
 public:
  static constexpr int kNewResult = -1;

  virtual ~Overload() = default;

  // Launches the product, or returns false if PyTorch's own kernel is to get the call. Thread safe.
  virtual bool serve(AtenHost& host) const = 0;
  // The place of the argument that is written and returned, or kNewResult.
  [[nodiscard]] virtual int result_place() const = 0;
};

}  // namespace heddle::tensors
