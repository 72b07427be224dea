// One solution of a logic file, from its parameters to a kernel in the store.
#pragma once

#include "workflows/amd/kernel_store.h"
#include "workflows/amd/library.h"

namespace heddle {

// Fills in `outcome`, but for the index and the code object's path. Thread safe.
void build_library_kernel(const tensile::Logic& logic, const tensile::LogicSolution& stored,
                          const LibraryOptions& options, const KernelStore& store, LibraryOutcome& outcome);

}  // namespace heddle
