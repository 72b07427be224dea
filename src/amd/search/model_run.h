// Times a kernel's main loop in the cycle model, for callers that have no problem at hand.
#pragma once

#include <array>
#include <memory>

#include "amd/launch/kernel.h"
#include "emulator/emulator.h"

namespace heddle::amd {

// The model as it is, then with each latency 30 % higher or lower.
inline constexpr std::array<emulator::timing::Options, 5> kLatencyCases = {
    {{1, 1}, {1.3, 1.3}, {0.7, 0.7}, {1.3, 0.7}, {0.7, 1.3}}};

// Runs one tile of a problem of zeros that is large enough to fill the device and to reach the steady state.
// No result is compared, but the run has its findings.
std::shared_ptr<const emulator::Run> model_run(const Kernel& kernel, const KernelCode& code,
                                               const emulator::timing::Options& options = {});

// The workgroups that share a compute unit in a model_run().
int model_residents(const Kernel& kernel, const emulator::Run& run);

// The cycles of an iteration in each of kLatencyCases, from the record of a model_run() of `program`.
std::array<double, kLatencyCases.size()> loop_cycles(const emulator::Program& program,
                                                     const emulator::Run& run, int residents);

}  // namespace heddle::amd
