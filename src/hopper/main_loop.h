// A consumer's loop over K.
#pragma once

#include <span>
#include <vector>

#include "hopper/kernel.h"
#include "hopper/ring.h"

namespace heddle::hopper {

class MainLoop {
 public:
  // What a consumer does besides multiplying, while the tensor cores are busy.
  struct Hooks {
    std::function<void(const Reg& steps_left)> each_step;
    std::function<void()> after_last_issue;
  };

  MainLoop(Kernel& kernel, const Thread& thread);

  // Leaves the product of the next `steps` stages in the accumulators.
  void run(const Reg& steps, const Hooks& hooks);
  void skip(const Reg& steps) { ring_.skip(steps); }

  // By row block, then in wgmma's order: four for each 8 columns.
  [[nodiscard]] const std::vector<Reg>& accumulators() const { return accumulators_; }

 private:
  void run_in_place(const Reg& steps, const Hooks& hooks);
  void run_promoted(const Reg& steps, const Hooks& hooks);
  [[nodiscard]] PerSide<Reg> stage_descriptors() const;
  [[nodiscard]] Reg descriptor(const PerSide<Reg>& stage, Side side, int row, int k) const;
  void multiply(std::span<const Reg> sums, const PerSide<Reg>& stage, int row_block, int column, int k,
                const Operand& add);

  Kernel& kernel_;
  const Plan& plan_;
  Ring ring_;
  StageRelease release_;
  PerSide<Reg> descriptors_;  // their low words, for stage 0
  std::vector<Reg> accumulators_;
  std::vector<Reg> short_sums_;
};

}  // namespace heddle::hopper
