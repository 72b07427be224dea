// The order that a solution asks for its main loop: a schedule file's, a search's, or the generator's.
#pragma once

#include "amd/custom/generated.h"
#include "runtime/amd/amd_kernel.h"

namespace heddle::runtime {

// A malformed file is an InputError. One that does not fit the solution, or breaks a rule, is a Rejection.
schedule::custom::Table main_loop_table(const AmdKernel& kernel, const amd::custom::Generated& generated);

}  // namespace heddle::runtime
