#include "emulator/machine/global_access.h"

#include <fmt/core.h>

#include <algorithm>

#include "emulator/machine/workgroup.h"

namespace heddle::emulator {

GlobalAccess::GlobalAccess(const Access& access, Coherence coherence)
    : access_(access),
      coherence_(coherence),
      races_(access.wave.launch.races),
      space_(access.wave.launch.space) {}

GlobalAccess::~GlobalAccess() {
  if (changed_) ++access_.wave.launch.memory_changes;
}

u32 GlobalAccess::number() {
  if (number_ == 0) number_ = races_.add_record(access_, coherence_);
  return number_;
}

void GlobalAccess::count_lines(u64 address, u32 bytes) {
  for (u64 line = address / 128; line <= (address + bytes - 1) / 128; ++line) {
    const bool is_latest = line == recent_lines_[(lines_ - 1) % recent_lines_.size()];  // as most are
    if (!is_latest && std::ranges::count(recent_lines_, line) == 0)
      recent_lines_[lines_++ % recent_lines_.size()] = line;
  }
}

Buffer* GlobalAccess::locate(u64 address, u32 bytes, bool writes) {
  count_lines(address, bytes);
  Buffer* buffer = space_.nearest(address);
  if (buffer != nullptr && buffer->holds(address, bytes) && !(writes && buffer->options.read_only))
    return buffer;
  report_outside(buffer, address, bytes, writes);
  return nullptr;
}

void GlobalAccess::report_outside(const Buffer* nearest, u64 address, u32 bytes, bool writes) const {
  access_.wave.report(FindingKind::out_of_bounds, std::nullopt, access_.instruction, address, [&] {
    const std::string what = fmt::format("{} of {} bytes", writes ? "a store" : "a load", bytes);
    if (nearest == nullptr) return fmt::format("{} at {:#x}, which is near no buffer", what, address);
    const auto offset = static_cast<i64>(address - nearest->address);
    if (nearest->holds(address, bytes))
      return fmt::format("{} at byte {} of the read-only '{}'", what, offset, nearest->name);
    return fmt::format("{} at byte {} of buffer '{}', which has {} bytes", what, offset, nearest->name,
                       nearest->bytes);
  });
}

void GlobalAccess::load(u64 address, u32 bytes, u8* data, u8* undefined) {
  access_.wave.tell_observer({false, address, bytes});
  std::memset(undefined, 0, bytes);
  Buffer* buffer = locate(address, bytes, false);
  if (buffer == nullptr) {
    std::memset(data, 0, bytes);
    return;
  }
  for_each_page(address - buffer->address, bytes, [&](u64 page_number, u32 offset, u32 count, u64 done) {
    if (buffer->options.read_only && !buffer->options.uninitialised) {
      copy_bytes(data + done, buffer->bytes_of_page(page_number) + offset, count);
      return;
    }
    Page& page = buffer->page(page_number);
    const std::scoped_lock lock(page.mutex);
    if (!buffer->options.read_only) {
      races_.read(access_, number(), page, buffer->address + page_number * kPageBytes, offset, count);
    }
    copy_bytes(data + done, &page.bytes[offset], count);
    for (u32 i = 0; buffer->options.uninitialised && i < count; ++i) {
      if (!page.defined.has(offset + i)) undefined[done + i] = 0xFF;
    }
  });
}

void GlobalAccess::store_in(Page& page, u64 page_address, u32 offset, u32 bytes, const u8* data,
                            const Buffer& buffer) {
  races_.write(access_, number(), page, page_address, offset, bytes, data);
  if (!changed_ && !same_bytes(&page.bytes[offset], data, bytes)) changed_ = true;
  copy_bytes(&page.bytes[offset], data, bytes);
  page.stored.add(offset, bytes);
  if (buffer.options.uninitialised) page.defined.add(offset, bytes);
}

void GlobalAccess::store(u64 address, u32 bytes, const u8* data) {
  access_.wave.tell_observer({false, address, bytes, data});
  Buffer* buffer = locate(address, bytes, true);
  if (buffer == nullptr) return;
  for_each_page(address - buffer->address, bytes, [&](u64 page_number, u32 offset, u32 count, u64 done) {
    Page& page = buffer->page(page_number);
    const std::scoped_lock lock(page.mutex);
    store_in(page, buffer->address + page_number * kPageBytes, offset, count, data + done, *buffer);
  });
}

u64 GlobalAccess::update(u64 address, u32 bytes, const std::function<u64(u64)>& change) {
  Wave& wave = access_.wave;
  if (address % bytes != 0) {
    wave.report(FindingKind::out_of_bounds, access_.instruction, address,
                "an atomic of {} bytes at {:#x} is misaligned, which faults", bytes, address);
    return 0;
  }
  Buffer* buffer = locate(address, bytes, true);
  if (buffer == nullptr) return 0;
  const u32 offset = (address - buffer->address) % kPageBytes;
  Page& page = buffer->page((address - buffer->address) / kPageBytes);
  const std::scoped_lock lock(page.mutex);
  if (buffer->options.uninitialised && !page.defined.has(offset) && change(0) != change(~u64{0})) {
    wave.report(FindingKind::uninitialised, access_.instruction, address,
                "an atomic builds on byte {} of buffer '{}', which was never written",
                address - buffer->address, buffer->name);
  }
  u64 old = 0;
  std::memcpy(&old, &page.bytes[offset], bytes);
  const u64 changed = change(old);
  wave.tell_observer({false, address, bytes});
  wave.tell_observer({false, address, bytes, reinterpret_cast<const u8*>(&changed)});
  store_in(page, address - offset, offset, bytes, reinterpret_cast<const u8*>(&changed), *buffer);
  return old;
}

}  // namespace heddle::emulator
