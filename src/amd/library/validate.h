// Checks logic files without building their library: reads them, and plans each solution.
#pragma once

#include "amd/library/build.h"

namespace heddle::amd {

// Reports each solution, or each hand-written one. The summary's `missing` has the files in which a size, or
// the whole file, is lost to invalid solutions. What Heddle merely lacks is no fault of a file.
LibrarySummary validate_logic(const LibraryOptions& options, bool only_hand_written,
                              const OutcomeReport& report);

}  // namespace heddle::amd
