// A kernel of the Hopper generator.
#pragma once

#include "plan/hopper/plan.h"
#include "runtime/kernel.h"

namespace heddle::runtime {

class HopperKernel final : public Kernel {
 public:
  HopperKernel(const ProblemType& problem_type, const Solution& wanted);

  [[nodiscard]] KernelCode generate(const GenerateOptions& options) const override;
  [[nodiscard]] std::optional<std::string> why_not_applicable(const Call& call) const override;
  // The code is that for aligned data. A call with other data takes the routes that this leaves open.
  [[nodiscard]] const Solution& wanted() const { return wanted_; }

 private:
  Solution wanted_;
  hopper::Plan plan_;
};

}  // namespace heddle::runtime
