#include "emulator/rules/waits.h"

#include <fmt/core.h>

#include "emulator/rules/registers.h"

namespace heddle::emulator::rules {
namespace {

// By counter: s_wait_<name>cnt, whose count is in the low bits.
constexpr std::array<std::string_view, kCounters> kCounterNames = {"load", "store", "ds",
                                                                   "km",   "async", "tensor"};

// These concern only replays, or graphics.
constexpr std::array<std::string_view, 4> kOtherWaits = {"s_wait_xcnt", "s_wait_expcnt", "s_wait_samplecnt",
                                                         "s_wait_bvhcnt"};

// Their results arrive later, as those of scalar loads do.
constexpr std::array<std::string_view, 5> kLikeScalarLoads = {
    "s_barrier_signal_isfirst", "s_memtime", "s_memrealtime", "s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64"};

Queue vector_memory_queue(const Gpu& gpu, const Instruction& instruction) {
  const std::string_view name = instruction.mnemonic;
  if (gpu.async_lds_loads && instruction.writes_lds) return Queue::async_load;
  if (instruction.reads_lds) return Queue::async_store;
  const bool returns_data = instruction.writes.begin() != instruction.writes.end();
  if (instruction.stores && !returns_data) return gpu.store_counter ? Queue::store : Queue::load;
  if (instruction.loads || name == "buffer_wbl2" || name == "global_inv") return Queue::load;
  return name == "global_wb" || name == "global_wbinv" ? Queue::store : Queue::none;
}

}  // namespace

Queue queue_of(const Gpu& gpu, const Instruction& instruction) {
  switch (instruction.unit) {
    case Unit::vector_memory: return vector_memory_queue(gpu, instruction);
    case Unit::lds: return Queue::lds;
    case Unit::tensor: return Queue::tensor;
    case Unit::scalar_memory: return Queue::scalar;
    default:
      return std::ranges::count(kLikeScalarLoads, instruction.mnemonic) != 0 ? Queue::scalar : Queue::none;
  }
}

bool also_joins_lds_queue(const Instruction& instruction) {
  return instruction.mnemonic.starts_with("flat_") && (instruction.loads || instruction.stores);
}

std::optional<WaitCounts> counts_of_wait(const Gpu& gpu, const Instruction& instruction) {
  const std::string_view name = instruction.mnemonic;
  WaitCounts counts = kNoWaits;
  // A field of all ones asks for no wait.
  const auto set = [&](Counter counter, BitField low, BitField high = {}) {
    const u32 word = instruction.word;
    const u64 count = field(word, low.first, low.bits) | field(word, high.first, high.bits) << low.bits;
    if (count != low_bits(low.bits + high.bits)) counts[static_cast<int>(counter)] = count;
  };
  if (name == "s_wait_idle" ||
      (name == "s_waitcnt" && gpu.split_wait_counters)) {  // gfx12 ignores the counts
    counts.fill(0);
  } else if (name == "s_waitcnt") {
    set(Counter::load, gpu.waitcnt.vmcnt_low, gpu.waitcnt.vmcnt_high);
    set(Counter::lds, gpu.waitcnt.lgkmcnt);
    set(Counter::scalar, gpu.waitcnt.lgkmcnt);
  } else if (name == "s_wait_loadcnt_dscnt" || name == "s_wait_storecnt_dscnt") {
    set(name == "s_wait_loadcnt_dscnt" ? Counter::load : Counter::store, {8, 6});
    set(Counter::lds, {0, 6});
  } else if (name.starts_with("s_waitcnt_")) {
    if (instruction.operands[0].reg != kNull) return std::nullopt;  // a register is added to the count
    if (name == "s_waitcnt_vmcnt") set(Counter::load, {0, 6});
    if (name == "s_waitcnt_vscnt") set(Counter::store, {0, 6});
    if (name == "s_waitcnt_lgkmcnt") {
      set(Counter::lds, {0, 6});
      set(Counter::scalar, {0, 6});
    }
  } else if (std::ranges::count(kOtherWaits, name) == 0) {
    const auto found = std::ranges::find_if(
        kCounterNames, [&](std::string_view each) { return name == fmt::format("s_wait_{}cnt", each); });
    if (found == kCounterNames.end()) return std::nullopt;
    const auto counter = static_cast<Counter>(found - kCounterNames.begin());
    set(counter, {0, counter == Counter::scalar ? 5U : 6U});
  }
  return counts;
}

std::string wait_needed(const Gpu& gpu, Queue queue, u32 younger) {
  if (!retires_in_order(queue)) younger = 0;
  if (gpu.split_wait_counters)
    return fmt::format("s_wait_{}cnt {}", kCounterNames[static_cast<int>(counter_of(queue))], younger);
  if (queue == Queue::store) return fmt::format("s_waitcnt_vscnt null, {}", younger);
  return fmt::format("s_waitcnt {}({})", queue == Queue::load ? "vmcnt" : "lgkmcnt", younger);
}

std::string early_use_message(const Gpu& gpu, const Registers& used, bool overwrites, Queue queue,
                              u32 younger) {
  return fmt::format("{} is {} before the load into it is known to have finished; {} must come first",
                     register_name(gpu, used.is_vector, used.first), overwrites ? "overwritten" : "read",
                     wait_needed(gpu, queue, younger));
}

}  // namespace heddle::emulator::rules
