// Emits the problem's Epilogue, which takes a batch of complete sums to D.
#pragma once

#include <functional>
#include <optional>

#include "amd/codegen/epilogue/coefficients.h"
#include "amd/codegen/epilogue/remap_access.h"

namespace heddle::amd {

// All the waves of a workgroup construct one for each tile, after take_over_lds.
class EpilogueWriter {
 public:
  EpilogueWriter(Context& context, const Arguments& arguments, const TileBounds& bounds);
  EpilogueWriter(const EpilogueWriter&) = delete;
  EpilogueWriter& operator=(const EpilogueWriter&) = delete;

  // Must be emitted exactly once, unless the kernel adds into D.
  void store(Batch batch) const;
  // Adds scaled partial sums to a D that holds the rest of the epilogue already (can_add_into_d).
  void add_into_d(const Batch& batch) const;
  // Reduces amax, after the tile's last batch. Each of the launch's `tiles` must get here once.
  void close(const Scalar& tiles) const;

 private:
  struct Remapping {
    RemapAccess summed;
    RemapAccess stored;
  };

  // The code that requests C stands once, in the loop of batches. The constructor jumps there for the first.
  struct CRequest {
    PerSide<Scalar> origin;
    Variable is_first;
    Label start;
    Label first_done;
  };

  [[nodiscard]] const TileBounds& stored_bounds() const { return remapped_ ? *remapped_ : bounds_; }
  void open_c();
  void request_next_c(const Batch& batch) const;
  void add_c(const Batch& batch) const;
  void run_activation(Reg values) const;
  void in_parts(Reg values, const std::function<void(Reg part)>& emitter) const;
  void store_e(const Batch& batch) const;
  void store_unrounded(const Batch& batch) const;
  void multiply_by_slope(const Batch& batch) const;
  void apply_gate(const Batch& batch) const;
  void track_largest(const Batch& batch) const;

  Context& context_;
  Builder& b_;
  const ProblemType& type_;
  const Arguments& arguments_;
  const TileBounds& bounds_;
  Arithmetic numbers_;
  Arithmetic pairs_;
  std::optional<Coefficients> coefficients_;
  std::array<Reg, 2> activation_arguments_;
  std::optional<TileBounds> remapped_;  // in the stored shape
  std::optional<Remapping> remap_;
  std::optional<TileAccess> d_;
  std::optional<TileAccess> c_;
  std::optional<BatchLoad> early_c_;  // holds a batch of C from the batch before, or from the constructor
  std::optional<CRequest> c_request_;
  Scalar adds_c_;  // not 0 if C is read
  std::optional<TileAccess> e_;
  std::optional<TileAccess> gate_;
  Reg largest_;
  Reg noise_;  // if D is rounded at random
};

}  // namespace heddle::amd
