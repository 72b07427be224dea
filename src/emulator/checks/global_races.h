// Finds races in global memory, and follows the flags that order workgroups.
//
// Data passes from one workgroup to another if: the store is device-scope or has been written back, and
// has been waited for; a device-scope flag is then stored; a device-scope load of that flag has been
// waited for; and the data's load is device-scope or follows an invalidation.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <unordered_map>

#include "emulator/checks/ordering.h"
#include "emulator/machine/address_space.h"

namespace heddle::emulator {

// How far an access is coherent.
enum class Coherence : u8 {
  cached,  // within the workgroup
  device,
  atomic,  // an atomic, or a device-scope access to a flag: these do not race with each other
};

class GlobalRaces {
 public:
  explicit GlobalRaces(AddressSpace& space) : space_(space), chunks_(kMaxChunks) {}

  // Records an access, and returns the number, from 1, under which the pages' histories list it.
  u32 add_record(const Access& access, Coherence coherence);

  // These check `bytes` at `offset` in a locked page, which is at `page_address`. A write is checked before
  // `data` is stored.
  void read(const Access& access, u32 number, Page& page, u64 page_address, u32 offset, u32 bytes);
  void write(const Access& access, u32 number, Page& page, u64 page_address, u32 offset, u32 bytes,
             const u8* data);

  // A flag carries what its writer knew to whoever reads it.
  void release(const Wave& wave, u64 address, bool keeps_earlier);
  void acquire(const Access& access, u64 address);

 private:
  static constexpr u32 kChunkRecords = 1 << 14;
  static constexpr u32 kMaxChunks = 1 << 14;

  struct Record {
    u32 workgroup;
    u32 instruction;
    u32 ticket_number;
    Queue queue;
    u8 wave;
    Coherence coherence;
  };
  using Chunk = std::array<Record, kChunkRecords>;

  [[nodiscard]] const Record& record(u32 number) const {
    return (*chunks_[number / kChunkRecords].load(std::memory_order_acquire))[number % kChunkRecords];
  }
  std::span<PageHistory::Cell> cells(Page& page, u32 offset, u32 bytes);
  static std::string_view missing_step(const Record& earlier, bool earlier_writes, const Wave& wave,
                                       const Record& later, bool writes);
  void check(u32 earlier, bool earlier_writes, const Access& access, u32 later, bool writes,
             u64 address) const;

  AddressSpace& space_;
  std::atomic<u32> records_ = 1;
  std::vector<std::atomic<Chunk*>> chunks_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Chunk>> owned_chunks_;
  std::unordered_map<u64, RemoteClocks> flags_;  // by address
};

// The effect of buffer_wbl2 and global_wb, which comes when the ticket retires.
void write_back_caches(Wave& wave, Ticket ticket);
// The effect of buffer_inv and global_inv.
void invalidate_caches(Wave& wave);
// In WGP mode, each wave must also invalidate the cache of its own pair of SIMDs, after those behind it.
void invalidate_own_cache(Wave& wave);

}  // namespace heddle::emulator
