#include "emulator/checks/global_races.h"

#include "emulator/machine/workgroup.h"
#include "support/error.h"

namespace heddle::emulator {
namespace {

constexpr int kCoarsestGranuleShift = 6;

bool is_vector_queue(Queue queue) { return queue == Queue::load || queue == Queue::store; }

}  // namespace

u32 GlobalRaces::add_record(const Access& access, Coherence coherence) {
  const u32 number = records_++;
  if (number / kChunkRecords >= kMaxChunks) {
    throw InputError("the launch passes the limit of {} global memory instructions",
                     kMaxChunks * kChunkRecords);
  }
  std::atomic<Chunk*>& chunk = chunks_[number / kChunkRecords];
  if (chunk.load(std::memory_order_acquire) == nullptr) {
    const std::scoped_lock lock(mutex_);
    if (chunk == nullptr) chunk = owned_chunks_.emplace_back(std::make_unique_for_overwrite<Chunk>()).get();
  }
  const Wave& wave = access.wave;
  (*chunk)[number % kChunkRecords] = {wave.workgroup.number,       access.instruction.index,
                                      access.ticket.number,        access.ticket.queue,
                                      static_cast<u8>(wave.index), coherence};
  return number;
}

// A page's granules are as large as every access to it so far was aligned to.
std::span<PageHistory::Cell> GlobalRaces::cells(Page& page, u32 offset, u32 bytes) {
  PageHistory& history = page.history;
  const int shift = std::min(std::countr_zero(offset | bytes), kCoarsestGranuleShift);
  if (history.cells.empty() || shift < history.granule_shift) {
    std::vector<PageHistory::Cell> finer(kPageBytes >> shift);
    space_.charge((finer.size() - history.cells.size()) * sizeof finer[0]);
    for (std::size_t i = 0; !history.cells.empty() && i < finer.size(); ++i) {
      finer[i] = history.cells[i >> (history.granule_shift - shift)];
    }
    history = {shift, std::move(finer)};
  }
  return {&history.cells[offset >> history.granule_shift], bytes >> history.granule_shift};
}

// What keeps `earlier` from being ordered before `later`, an access of `wave`; empty if nothing does.
std::string_view GlobalRaces::missing_step(const Record& earlier, bool earlier_writes, const Wave& wave,
                                           const Record& later, bool writes) {
  if (earlier.coherence == Coherence::atomic && later.coherence == Coherence::atomic) return {};
  const Ticket ticket{earlier.queue, earlier.ticket_number};
  const bool reads_cache = !writes && later.coherence == Coherence::cached;
  const bool has_own_cache = wave.kernel.resources.wgp_mode && is_vector_queue(later.queue);
  if (earlier.workgroup == later.workgroup) {
    const auto is_atomic = [&](const Record& access) {
      return wave.kernel.instructions[access.instruction].is_global_atomic();
    };
    if (is_atomic(earlier) && is_atomic(later)) return {};
    const QueueCounts& retired = wave.knowledge.local[earlier.wave].retired;
    const bool same_cache = is_vector_queue(earlier.queue) && is_vector_queue(later.queue);
    if (retired.covers(ticket) && has_own_cache && reads_cache && earlier.wave != later.wave) {
      const Clock& fresh = wave.own_cache.local;
      if (!fresh.empty() && fresh[earlier.wave].retired.covers(ticket)) return {};
      return "in WGP mode the waves may have different caches, and this one did not invalidate its own";
    }
    if (retired.covers(ticket) || (same_cache && retired.covers({Queue::issued_vector, ticket.number})))
      return {};
    if (earlier.wave != later.wave) return "the first needs a wait, and then a barrier that both waves pass";
    return same_cache || earlier.queue == later.queue ? "" : "the first needs a wait before the second";
  }

  const Clock* clock = wave.knowledge.acquired.find(earlier.workgroup);
  if (clock == nullptr)
    return "no device-scope flag, stored after the first and awaited before the second, orders them";
  const bool stays_in_cache =
      earlier_writes && earlier.coherence == Coherence::cached && wave.gpu.stores != Stores::written_through;
  const auto has_arrived = [&](const Clock& known) {
    const Progress& progress = known[earlier.wave];
    return (stays_in_cache ? progress.written_back : progress.retired).covers(ticket);
  };
  if (!(*clock)[earlier.wave].retired.covers(ticket)) {
    return "the flag between them was stored before the first was known to have finished; its wave must "
           "wait, and pass a barrier if another wave stores the flag";
  }
  if (!has_arrived(*clock)) {
    return "the store is not device-scope, and no write-back of the cache was waited for before the flag was "
           "stored";
  }
  if (!reads_cache) return {};
  const Clock* fresh = (has_own_cache ? wave.own_cache : wave.knowledge).fresh.find(earlier.workgroup);
  if (fresh != nullptr && has_arrived(*fresh)) return {};
  return "the load is not device-scope, and the cache was not invalidated after the flag had arrived";
}

void GlobalRaces::check(u32 earlier, bool earlier_writes, const Access& access, u32 later, bool writes,
                        u64 address) const {
  const Record& first = record(earlier);
  Wave& wave = access.wave;
  const std::string_view cause = missing_step(first, earlier_writes, wave, record(later), writes);
  if (cause.empty()) return;
  // A compare-and-swap loop starts from a plain load, whose value is only a guess.
  const Instruction& writer = writes ? access.instruction : wave.kernel.instructions[first.instruction];
  if (earlier_writes != writes && writer.mnemonic.find("cmpswap") != std::string_view::npos) return;
  wave.report(FindingKind::global_race, Actor{first.instruction, first.workgroup, first.wave},
              access.instruction, address, [&] {
                const Buffer& buffer = *space_.nearest(address);
                return fmt::format("byte {} of buffer '{}' is {} and then {}, but {}",
                                   address - buffer.address, buffer.name, earlier_writes ? "written" : "read",
                                   writes ? "written" : "read", cause);
              });
}

void GlobalRaces::read(const Access& access, u32 number, Page& page, u64 page_address, u32 offset,
                       u32 bytes) {
  const Record& mine = record(number);
  u32 checked = 0;
  u32 own_read = number;  // the latest seen that is by this wave too
  for (PageHistory::Cell& cell : cells(page, offset, bytes)) {
    if (cell.write != 0 && cell.write != checked)
      check(checked = cell.write, true, access, number, false, page_address + offset);
    if (cell.read != 0 && cell.read != own_read) {
      const Record& other = record(cell.read);
      if (other.workgroup == mine.workgroup && other.wave == mine.wave) {
        own_read = cell.read;
      } else if (other.workgroup != mine.workgroup || cell.other_read == 0 ||
                 record(cell.other_read).workgroup == mine.workgroup) {
        cell.other_read = cell.read;  // another workgroup's read is the likelier to race, so that one stays
      }
    }
    cell.read = number;
    offset += 1U << page.history.granule_shift;
  }
}

void GlobalRaces::write(const Access& access, u32 number, Page& page, u64 page_address, u32 offset, u32 bytes,
                        const u8* data) {
  for (PageHistory::Cell& cell : cells(page, offset, bytes)) {
    const u32 granule_bytes = 1U << page.history.granule_shift;
    // Two stores of the same data may land in either order, but not two atomics, which also read.
    if (cell.write != 0 && cell.write != number &&
        (access.instruction.loads || std::memcmp(&page.bytes[offset], data, granule_bytes) != 0)) {
      check(cell.write, true, access, number, true, page_address + offset);
    }
    for (const u32 read : {cell.read, cell.other_read}) {
      if (read != 0 && read != number) check(read, false, access, number, true, page_address + offset);
    }
    cell = {.write = number};
    offset += granule_bytes;
    data += granule_bytes;
  }
}

void GlobalRaces::release(const Wave& wave, u64 address, bool keeps_earlier) {
  RemoteClocks known = wave.knowledge.acquired;
  known.add(wave.workgroup.number, wave.knowledge.local);
  const std::scoped_lock lock(mutex_);
  RemoteClocks& flag = flags_[address];
  if (keeps_earlier) known.merge(flag);
  flag = std::move(known);
}

void GlobalRaces::acquire(const Access& access, u64 address) {
  const std::scoped_lock lock(mutex_);
  const auto found = flags_.find(address);
  if (found == flags_.end()) return;
  access.wave.waits.after(access.ticket, [known = found->second](Wave& wave) {
    wave.knowledge.acquired.merge(known);
    if (const Clock* own = known.find(wave.workgroup.number)) merge(wave.knowledge.local, *own);
  });
}

void write_back_caches(Wave& wave, Ticket ticket) {
  Clock covered(wave.knowledge.local.size());
  for (std::size_t other = 0; other < covered.size(); ++other) {
    covered[other].written_back = wave.knowledge.local[other].retired;
  }
  // The write-back queues behind the wave's own stores.
  covered[wave.index].written_back[ticket.queue] = ticket.number;
  wave.waits.after(ticket,
                   [covered = std::move(covered)](Wave& owner) { merge(owner.knowledge.local, covered); });
}

void invalidate_caches(Wave& wave) { wave.knowledge.fresh = wave.knowledge.acquired; }

void invalidate_own_cache(Wave& wave) { wave.own_cache = wave.knowledge; }

}  // namespace heddle::emulator
