// Compiles, in parallel, the kernels that later calls will need. Only the time of those calls depends on it:
// each still makes its own choice, and waits for its kernel if that is not ready.
#pragma once

#include <span>

#include "tensors/form.h"
#include "tensors/job.h"

namespace heddle::tensors {

// If the job looks like a layer whose weights have not been seen before, threads in the background compile
// its kernels for other batch sizes. $HEDDLE_COMPILE_AHEAD=0 turns this off.
void compile_ahead(const Job& job);

// Compiles the kernels of these forms for any batch size, and returns when all are loaded. Each is that of a
// layer or of its weight's gradient. Forms that no kernel serves are skipped.
void warm_up(std::span<const Form> forms);

}  // namespace heddle::tensors
