// A kernel of the AMD generator.
#pragma once

#include "amd/generate.h"
#include "runtime/kernel.h"

namespace heddle::runtime {

// A small kernel that runs before or after the GEMM kernel (plan/amd/helpers.h).
struct Helper {
  enum class Kind : std::uint8_t { reduction, row_sums };
  Kind kind;
  DataType bias_type;
};

class AmdKernel : public Kernel {
 public:
  AmdKernel(Arch target, const ProblemType& problem_type, const Solution& wanted);

  [[nodiscard]] KernelCode generate(const GenerateOptions& options) const override;
  [[nodiscard]] std::optional<std::string> why_not_applicable(const Call& call) const override {
    return why_not_applicable(call, 0);
  }
  // On a card, or a partition of one, with so many compute units; 0 for the target's usual number.
  [[nodiscard]] std::optional<std::string> why_not_applicable(const Call& call, int compute_units) const;
  [[nodiscard]] std::vector<std::pair<std::string, KernelCode>> generate_helpers() const override;
  [[nodiscard]] const AmdPlan& plan() const { return plan_; }

  // Kernels of one problem type share their helpers.
  [[nodiscard]] std::string name_of(const Helper& helper) const;
  [[nodiscard]] KernelCode generate(const Helper& helper) const;

 protected:
  AmdKernel(const ProblemType& problem_type, AmdPlan plan);

 private:
  [[nodiscard]] std::optional<std::string> why_not_resident(std::int64_t workgroups, int compute_units) const;

  AmdPlan plan_;
};

KernelCode code_of(amd::Kernel made);
// On one compute unit.
int resident_workgroups(const Kernel& kernel, const KernelCode& code);

}  // namespace heddle::runtime
