// Emits Stream-K's fix-up, by which the pieces of a tile reach the workgroup that owns it. Every other
// workgroup writes its partial sums to its slot of the workspace and raises its flag. In a tree reduction it
// first adds the sums of the pieces below it.
#pragma once

#include "amd/codegen/epilogue/arithmetic.h"
#include "amd/codegen/epilogue/batches.h"

namespace heddle::amd {

class FixUp {
 public:
  // Waits for the flags of the pieces that this one adds, and lowers them.
  FixUp(Context& context, const Arguments& arguments, const Scalar& slot, const Scalar& rank,
        const Scalar& count);

  void add_others(const Batch& batch) const;
  void store(const Batch& batch) const;
  // Call this after the last batch is stored.
  void raise_flag() const;
  // The registers, if any, that a load may still be on its way to after the last batch.
  [[nodiscard]] Reg awaited() const { return early_; }

 private:
  // `emitter` gets each slot that this piece adds, in order, from that at distance `first` on.
  void for_each_source(const std::function<void(const Scalar& slot)>& emitter, const Scalar& first = 1) const;
  // This workgroup's index for its cluster's `slot`. Each workgroup of a cluster has its own.
  [[nodiscard]] Scalar own(const Scalar& slot) const;
  void set_flag(const Scalar& slot, int value) const;
  void move(const Scalar& slot, const Scalar& number, Reg values, bool stores) const;

  Context& context_;
  Arithmetic numbers_;
  Reg flags_;
  Wide workspace_;
  Scalar slot_;
  Scalar reach_;  // the slots to add lie less than this far below slot_
  Reg lane_offset_;
  Reg early_;             // if there is room: the first source's sums, requested a batch ahead
  Variable early_batch_;  // which is not the next to be added if an edge of the matrix skips it
};

}  // namespace heddle::amd
