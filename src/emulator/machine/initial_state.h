// What the runtime and the hardware hand to a kernel: its argument segment and each wave's first registers.
#pragma once

#include "emulator/machine/workgroup.h"

namespace heddle::emulator {

// Adds the code, the arguments and the dispatch packet to the launch's memory, for as long as it lives.
class MappedLaunch {
 public:
  explicit MappedLaunch(LaunchState& launch);
  MappedLaunch(const MappedLaunch&) = delete;
  MappedLaunch& operator=(const MappedLaunch&) = delete;
  ~MappedLaunch();

 private:
  Buffer& add(std::string name, u64 bytes, bool uninitialised = false);
  void map(LaunchState& launch);
  void unmap();

  AddressSpace& space_;
  int buffers_ = 0;
};

void set_initial_state(Wave& wave);

}  // namespace heddle::emulator
