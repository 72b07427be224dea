// A run as people and programs read it.
#pragma once

#include <string>

#include "emulator/emulator.h"
#include "support/json.h"

namespace heddle::emulator {

// An object with `valid`, `findings`, `lds_conflict_cycles`, `cycles`, `main_loop_matrix_busy` and more.
Json to_json(const Run& run);

// Whole lines: the verdict, each finding, then the cycle model's figures.
std::string to_text(const Run& run);
std::string to_text(const Finding& finding);

}  // namespace heddle::emulator
