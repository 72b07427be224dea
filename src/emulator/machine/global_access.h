// Makes one executed instruction's accesses to global memory, and checks them for bounds and races.
#pragma once

#include <functional>

#include "emulator/checks/global_races.h"

namespace heddle::emulator {

class GlobalAccess {
 public:
  GlobalAccess(const Access& access, Coherence coherence);
  GlobalAccess(const GlobalAccess&) = delete;
  GlobalAccess& operator=(const GlobalAccess&) = delete;
  ~GlobalAccess();

  // An access outside every buffer is reported, and loads 0 or stores nothing. `undefined` shadows `data`.
  void load(u64 address, u32 bytes, u8* data, u8* undefined);
  void store(u64 address, u32 bytes, const u8* data);
  // Replaces 4 or 8 bytes by what `change` makes of them, and returns the old ones.
  u64 update(u64 address, u32 bytes, const std::function<u64(u64)>& change);

  // The 128-byte lines touched, where one that is among the last 16 does not count again.
  [[nodiscard]] u32 lines() const { return lines_; }

 private:
  void count_lines(u64 address, u32 bytes);
  Buffer* locate(u64 address, u32 bytes, bool writes);
  void report_outside(const Buffer* nearest, u64 address, u32 bytes, bool writes) const;
  void store_in(Page& page, u64 page_address, u32 offset, u32 bytes, const u8* data, const Buffer& buffer);
  u32 number();

  Access access_;
  Coherence coherence_;
  GlobalRaces& races_;
  AddressSpace& space_;
  u32 number_ = 0;
  u32 lines_ = 0;
  std::array<u64, 16> recent_lines_ = {};
  bool changed_ = false;
};

}  // namespace heddle::emulator
