#include "emulator/lint/decoder.h"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "emulator/decode/machine_code.h"
#include "emulator/isa/binder.h"
#include "emulator/rules/hazards.h"
#include "support/per_thread.h"

namespace heddle::emulator::lint {
namespace {

Meaning meaning_of(std::string_view name) {
  using enum Meaning;
  if (name.starts_with("s_cmp")) return name.ends_with("i32") ? compare_signed : compare;
  constexpr std::pair<std::string_view, Meaning> kPrefixes[] = {{"s_getpc", program_counter},
                                                                {"s_get_pc", program_counter},
                                                                {"s_mov_b", move},
                                                                {"s_add_u32", add},
                                                                {"s_add_i32", add},
                                                                {"s_add_co_u32", add},
                                                                {"s_add_co_i32", add},
                                                                {"s_addk", add},
                                                                {"s_sub_u32", subtract},
                                                                {"s_sub_i32", subtract},
                                                                {"s_sub_co_u32", subtract},
                                                                {"s_sub_co_i32", subtract},
                                                                {"s_cselect", select},
                                                                {"s_and_b", bit_and},
                                                                {"s_andn2_b", bit_and_not},
                                                                {"s_and_not1_b", bit_and_not},
                                                                {"s_or_b", bit_or},
                                                                {"s_xor_b", bit_xor},
                                                                {"s_bitcmp0_b32", test_bit},
                                                                {"s_bitcmp1_b32", test_bit}};
  for (const auto& [prefix, meaning] : kPrefixes) {
    if (name.starts_with(prefix)) return meaning;
  }
  return other;
}

Disassembler& disassembler_for(const Gpu& gpu) {
  return per_thread<std::map<const Gpu*, Disassembler>>().try_emplace(&gpu, gpu).first->second;
}

u64 key_of(std::string_view encoding, u64 key) {
  for (std::size_t at = 0; at < encoding.size(); at += 4) key = scramble(key ^ load_as<u32>(&encoding[at]));
  return key;
}

// Returns the instruction's size, or 0 if there is none.
std::size_t disassemble(const Gpu& gpu, std::string_view code, std::string& text) {
  const std::size_t bytes = disassembler_for(gpu).decode(code, text);
  if (bytes == 0) text = fmt::format(".long {:#010x}", load_as<u32>(code.data()));
  return bytes;
}

void set_footprints(Step& step) {
  step.used = step.written = Footprint(step.writes);
  step.used |= Footprint(step.reads);
}

void bind_step(const Gpu& gpu, Step& step) {
  bind_alone(gpu, step);
  set_footprints(step);
  step.is_hazard_to_any = rules::is_hazard_to_any(step);
  step.writes_scalars = !std::ranges::all_of(step.writes, &Registers::is_vector);
  step.sets_modes = step.mnemonic.starts_with("s_setreg") || step.mnemonic.starts_with("s_set_gpr_idx");
  if (step.unit != Unit::salu) return;
  step.operation = scalar_operation(step.mnemonic);
  step.meaning = meaning_of(step.mnemonic);
}

}  // namespace

// A hash table that only grows, so that threads read it without a lock. When it is full a new one takes its
// place, which bounds the memory.
class Decoder::Memo {
 public:
  struct Entry {
    Step step;
    std::string text;
    decltype(Step::execute) owner;  // of what `step.matrix` points to
  };

  static std::shared_ptr<Memo> current() {
    static std::mutex mutex;
    static std::shared_ptr<Memo> memo;
    const std::scoped_lock lock(mutex);
    if (!memo || memo->is_full()) memo = std::make_shared<Memo>();
    return memo;
  }

  [[nodiscard]] bool is_full() const { return size_ >= kSlots / 2; }

  [[nodiscard]] const Step* find(u64 key) const {
    for (std::size_t at = key % kSlots; const Step* step = slots_[at].step; at = (at + 1) % kSlots) {
      if (slots_[at].key == key) return step;
    }
    return nullptr;
  }

  Entry& add() {
    const std::scoped_lock lock(mutex_);
    ++size_;
    return entries_.emplace_back();
  }

  void publish(u64 key, const Step& step) {
    const std::scoped_lock lock(mutex_);
    std::size_t at = key % kSlots;
    while (slots_[at].step != nullptr) at = (at + 1) % kSlots;
    slots_[at].key = key;
    slots_[at].step = &step;
  }

 private:
  static constexpr std::size_t kSlots = 1 << 15;
  struct Slot {
    u64 key = 0;
    std::atomic<const Step*> step = nullptr;
  };

  std::array<Slot, kSlots> slots_;
  std::atomic<std::size_t> size_ = 0;
  std::mutex mutex_;
  std::deque<Entry> entries_;
};

Decoder::Decoder(const Gpu& gpu) : gpu_(gpu), memos_{Memo::current()} {}

void Decoded::append_to(std::vector<Step>& steps) const {
  Step& added = steps.emplace_back(*step);
  if (!pattern) return;
  pattern->restore(added);
  set_footprints(added);
}

Decoded Decoder::decode(std::string_view code, u32 register_mode) {
  // A register index would move the pattern's numbers; the bits of s_set_vgpr_msb lie above them.
  if (const Pattern pattern(gpu_, code); pattern.replaces_any() && (register_mode == 0 || gpu_.vgpr_msb)) {
    const Step& step = step_of(pattern.code(), register_mode);
    if (step.is_pattern && pattern.fits(step)) return {&step, pattern};
  }
  return {&step_of(code, register_mode)};
}

std::string Decoder::text_of(std::string_view code) const {
  std::string text;
  disassemble(gpu_, code, text);
  return text;
}

const Step& Decoder::step_of(std::string_view code, u32 register_mode) {
  const u64 context = static_cast<u64>(&gpu_ - all_gpus().data()) << 48 | u64{register_mode} << 32;
  // No encoding is the start of another, so each length is tried in turn.
  for (std::size_t bytes = 4; bytes <= std::min(code.size(), Pattern::kBytes); bytes += 4) {
    if (const Step* known = memos_.back()->find(key_of(code.substr(0, bytes), context))) return *known;
  }
  if (memos_.back()->is_full()) memos_.push_back(Memo::current());
  Memo::Entry& entry = memos_.back()->add();
  Step& step = entry.step;
  const std::size_t bytes = disassemble(gpu_, code, entry.text);
  step.word = load_as<u32>(code.data());
  step.text = entry.text;
  step.bytes = std::max<std::size_t>(bytes, 4);
  step.register_mode = register_mode;
  bind_step(gpu_, step);
  step.is_pattern = Pattern(gpu_, code).is_shown_by(step);
  if (step.matrix != nullptr) entry.owner = std::move(step.execute);
  step.execute = nullptr;
  if (bytes != 0) memos_.back()->publish(key_of(code.substr(0, bytes), context), step);
  return step;
}

}  // namespace heddle::emulator::lint
