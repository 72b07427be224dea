#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "support/math.h"

namespace heddle::stand_in::ptx {
namespace {

constexpr std::size_t kMarginBytes = 16384;
constexpr std::size_t kAllocationAlignment = 512;

}  // namespace

void check_alignment(Word address, std::size_t alignment) {
  if ((address & (alignment - 1)) != 0)
    throw Fault("address {:#x} is misaligned: it must be a multiple of {}", address, alignment);
}

SharedMemory::SharedMemory(std::size_t bytes)
    : bytes_(kFirstOffset + bytes, kPoisonByte), units_(bytes_.size() / kUnitBytes + 1) {}

void SharedMemory::check_bounds(Word offset, std::size_t bytes) const {
  if (offset < kFirstOffset || offset + bytes > bytes_.size()) {
    throw Fault("{} bytes at {} are outside the block's {} bytes of shared memory", bytes,
                static_cast<std::int64_t>(offset - kFirstOffset), bytes_.size() - kFirstOffset);
  }
}

const std::byte* SharedMemory::read(Word offset, std::size_t bytes) const {
  check_bounds(offset, bytes);
  for (Word unit = offset / kUnitBytes; unit * kUnitBytes < offset + bytes; ++unit) {
    if (units_[unit].writer == Writer::copy_in_flight)
      throw Fault("a copy into shared memory at {} is in flight", unit * kUnitBytes - kFirstOffset);
  }
  return &bytes_[offset];
}

std::byte* SharedMemory::stamp(Word offset, std::size_t bytes, Writer writer) {
  ++now_.time;
  for (Word unit = offset / kUnitBytes; unit * kUnitBytes < offset + bytes; ++unit)
    units_[unit] = {now_.time, writer};
  return &bytes_[offset];
}

std::byte* SharedMemory::write(Word offset, std::size_t bytes) {
  static_cast<void>(read(offset, bytes));
  return stamp(offset, bytes, Writer::thread);
}

// The rest of a unit may be in use, so a part of one is only poisoned.
void SharedMemory::begin_copy_into(Word offset, std::size_t bytes) {
  std::fill_n(write(offset, bytes), bytes, kPoisonByte);
  stamp(offset, bytes, bytes % kUnitBytes == 0 ? Writer::copy_in_flight : Writer::copy);
}

std::byte* SharedMemory::end_copy_into(Word offset, std::size_t bytes) {
  return stamp(offset, bytes, Writer::copy);
}

const std::byte* SharedMemory::read_async(Word offset, const Moment& issued) const {
  const std::byte* const bytes = read(offset, kUnitBytes);
  const Unit unit = units_[offset / kUnitBytes];
  if (unit.time > issued.time)
    throw Fault("shared memory at {} was written while this was reading it", offset - kFirstOffset);
  if (unit.writer == Writer::thread && unit.time > issued.fence)
    throw Fault("no fence.proxy.async followed the store to shared memory at {}", offset - kFirstOffset);
  return bytes;
}

Word GlobalMemory::allocate(std::size_t bytes) {
  std::vector<std::byte> memory(bytes + 2 * kMarginBytes + kAllocationAlignment, kPoisonByte);
  const Word address = round_up(std::bit_cast<Word>(memory.data()) + kMarginBytes, kAllocationAlignment);
  allocations_[address] = {bytes, std::move(memory)};
  return address;
}

std::byte* GlobalMemory::at(Word address, std::size_t bytes) {
  if (auto near = allocations_.upper_bound(address + kMarginBytes); near != allocations_.begin()) {
    const auto& [begin, allocation] = *--near;
    const Word end = begin + allocation.bytes;
    if (address >= begin && address + bytes <= end) return std::bit_cast<std::byte*>(address);
    if (address < end + kMarginBytes) {
      throw Fault("{} bytes at {} are outside an allocation of {} bytes", bytes,
                  static_cast<std::int64_t>(address - begin), allocation.bytes);
    }
  }
  static const Word page_bytes = sysconf(_SC_PAGESIZE);
  for (const Word page : {address & -page_bytes, (address + bytes - 1) & -page_bytes}) {
    if (mapped_pages_.contains(page)) continue;
    if (unsigned char is_resident = 0; mincore(std::bit_cast<void*>(page), 1, &is_resident) != 0)
      throw Fault("address {:#x} is not mapped", address);
    mapped_pages_.insert(page);
  }
  return std::bit_cast<std::byte*>(address);
}

}  // namespace heddle::stand_in::ptx
