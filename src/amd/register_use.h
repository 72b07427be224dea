#pragma once

#include <string>

namespace heddle::amd {

// Registers that hold one named thing, and the lines of the assembly (from 1) over which they do.
struct RegisterUse {
  std::string name;
  char file;  // 's', 'v' or 'a'
  int first;
  int count;
  int first_line;
  int last_line;
};

}  // namespace heddle::amd
