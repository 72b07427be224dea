// Finds the file that holds Heddle's code in this process.
#pragma once

#include <string>
#include <vector>

namespace heddle {

// The words that start this Heddle's program from any folder, whatever the PATH. `python` is the interpreter
// that holds Heddle, and empty in the program itself.
std::vector<std::string> own_command(const std::string& python);

// Tells this build of Heddle from others, for what is kept of its output. Empty if the file is gone.
const std::string& build_identity();

}  // namespace heddle
