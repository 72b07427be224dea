// A kernel of the AMD generator.
#pragma once

#include "plan/amd/plan.h"
#include "runtime/kernel.h"

namespace heddle::runtime {

class AmdKernel final : public Kernel {
 public:
  AmdKernel(Arch target, const ProblemType& problem_type, const Solution& wanted);

  [[nodiscard]] KernelCode generate(const GenerateOptions& options) const override;
  [[nodiscard]] std::optional<std::string> why_not_applicable(const Call& call) const override;
  [[nodiscard]] const AmdPlan& plan() const { return plan_; }

 private:
  AmdPlan plan_;
};

}  // namespace heddle::runtime
