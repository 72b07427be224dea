// Times other orders of a kernel's main loop in the cycle model, without building or running them. One run of
// the generated kernel supplies the decoded instructions and what each asks of LDS and memory.
#pragma once

#include "amd/launch/kernel.h"
#include "amd/search/moves.h"
#include "emulator/emulator.h"
#include "emulator/timing/compute_unit.h"

namespace heddle::amd::custom {

class LoopModel {
 public:
  // `code` is the kernel in its generated order, and `run` its model_run().
  LoopModel(const Loop& loop, const KernelCode& code, const emulator::Run& run, int residents);

  // Makes this the loop that cycles() times.
  void load(const std::vector<Order>& paths);
  // Cycles per iteration, measured over `iterations` of them after as many to warm up.
  double cycles(const emulator::timing::Options& options, int iterations);

  [[nodiscard]] const emulator::Program& program() const { return program_; }
  [[nodiscard]] IssueCosts issue_costs() const;
  [[nodiscard]] double matrix_cycles() const;  // per iteration: no order can take fewer
  // All that a search of this loop depends on, and little else: two solutions that differ in their epilogues,
  // cache policies or registers' numbers have the same.
  [[nodiscard]] std::string identity(const Order& generated);
  // Instructions replayed so far.
  [[nodiscard]] std::int64_t steps() const { return steps_; }

 private:
  struct Part {
    emulator::Instruction instruction;
    emulator::timing::Cost cost;
    std::vector<std::uint32_t> amounts;  // by wave
  };

  [[nodiscard]] Part control(emulator::Unit unit, std::string_view mnemonic) const;
  void append(const Part& part, int path, int paths);
  void append_sync(const Sync& sync, int path, int paths);

  const Loop& loop_;
  emulator::Program program_;  // owns the instructions' texts
  int resident_;
  std::vector<std::vector<Part>> copies_;  // each one's items, then its closing branch
  emulator::Kernel kernel_;
  emulator::timing::Model model_;
  emulator::WorkgroupTrace workgroup_;
  Part wait_;
  Part idle_;
  Part entry_;  // stands for the code ahead of the loop, and sets the issue mode that the loop runs in
  std::array<Part, 3> barriers_;  // whole, signal, await
  std::int64_t steps_ = 0;
};

}  // namespace heddle::amd::custom
