// Shared and global memory, with the checks that a GPU makes and some that it does not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_set>
#include <vector>

#include "program.h"

namespace heddle::stand_in::ptx {

inline constexpr std::byte kPoisonByte{0xFF};  // NaN in every float type
inline constexpr int kUnitBytes = 16;          // what asynchronous work moves and swizzles as one

void check_alignment(Word address, std::size_t alignment);

// Exchanges the units of each line of `span` bytes, as TMA and wgmma do. A span of one unit is no swizzle.
inline Word swizzle(Word offset, int span) { return offset ^ (offset >> 3 & (span - kUnitBytes)); }

// A block's shared memory. It knows when and how each unit was last written, and so finds asynchronous work
// that races with anything.
class SharedMemory {
 public:
  static constexpr Word kFirstOffset = 1024;  // CUDA keeps what lies below

  // When an asynchronous read was issued, and when the latest proxy fence before it was.
  struct Moment {
    std::uint64_t time = 0;
    std::uint64_t fence = 0;
  };

  explicit SharedMemory(std::size_t bytes);

  [[nodiscard]] const std::byte* read(Word offset, std::size_t bytes) const;
  std::byte* write(Word offset, std::size_t bytes);

  // Between these two the bytes may be neither read nor written.
  void begin_copy_into(Word offset, std::size_t bytes);
  std::byte* end_copy_into(Word offset, std::size_t bytes);

  void fence_proxy() { now_.fence = now_.time; }
  [[nodiscard]] Moment now() const { return now_; }
  // One unit, which must have been ready at `issued` and unchanged since.
  [[nodiscard]] const std::byte* read_async(Word offset, const Moment& issued) const;

 private:
  enum class Writer : std::uint8_t { thread, copy, copy_in_flight };
  struct Unit {
    std::uint64_t time : 56 = 0;
    Writer writer : 8 = Writer::copy;
  };

  void check_bounds(Word offset, std::size_t bytes) const;
  std::byte* stamp(Word offset, std::size_t bytes, Writer writer);

  std::vector<std::byte> bytes_;
  std::vector<Unit> units_;
  Moment now_;
};

// Global memory is the host's. The ends of its own allocations are known exactly, and of any other memory
// only whether a page is mapped.
class GlobalMemory {
 public:
  Word allocate(std::size_t bytes);
  bool release(Word address) { return allocations_.erase(address) != 0; }

  std::byte* at(Word address, std::size_t bytes);
  void forget_mapped_pages() { mapped_pages_.clear(); }

 private:
  struct Allocation {
    std::size_t bytes;
    std::vector<std::byte> with_margins;
  };

  std::map<Word, Allocation> allocations_;
  std::unordered_set<Word> mapped_pages_;
};

}  // namespace heddle::stand_in::ptx
