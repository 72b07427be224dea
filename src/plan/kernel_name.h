// Kernel names, such as Cijk_Alik_Bljk_BBS_BH_MT256x256x64_MI16x16x1_3f9c0d1e5a7b2c44.
#pragma once

#include <array>
#include <string>

#include "plan/solution.h"
#include "target/arch.h"

namespace heddle {

// The layouts, types and epilogue in TensileLite's letters: Cijk_Alik_Bljk_BBS_BH_Bias.
std::string problem_type_name(const ProblemType& type);

// A valid symbol and file name. It ends in a hash of the target, the problem type and each honoured
// parameter that is not at its default, so it depends neither on the other kernels of a build nor on
// parameters that are added later. `solution` holds the derived values.
std::string kernel_name(Arch arch, const ProblemType& type, const Solution& solution,
                        const std::array<int, 3>& macro_tile);

}  // namespace heddle
