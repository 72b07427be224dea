// problem/epilogue.h, applied to a fragment in place.
#pragma once

#include "hopper/fragment.h"

namespace heddle::hopper {

// Reads the scalars, once for all fragments. The kernel ahead must have finished.
class EpilogueEmitter {
 public:
  explicit EpilogueEmitter(Kernel& kernel);

  // Brings the vectors' values for a tile into the cache, so that apply() does not wait for memory.
  void prefetch(const Thread& thread, const PerSide<Reg>& origin, const Reg& batch);
  // From sums of products to values of D.
  void apply(const Fragment& fragment);

 private:
  struct Vector {
    Side side;
    DataType type;
    const std::uint64_t* address;
    const std::int64_t* batch_bytes = nullptr;
  };

  Reg address_of(const Vector& vector, const Reg& index, const Reg& batch);
  void combine(const Fragment& fragment, const Vector& vector, std::string_view opcode);
  void add_c(const Fragment& fragment);

  Kernel& kernel_;
  std::vector<Vector> factors_;
  std::vector<Vector> addends_;
  Reg alpha_;  // times the scalar scales
  Reg beta_;
  Reg scale_d_;
};

}  // namespace heddle::hopper
