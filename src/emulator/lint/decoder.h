// Decodes and binds instructions one at a time. That costs more than all the checks do, and kernels share
// most of their patterns, so the process remembers each one's result.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/decode/instruction.h"
#include "emulator/isa/scalar_alu.h"
#include "emulator/lint/pattern.h"

namespace heddle::emulator::lint {

// The scalar instructions that lint reasons about when their sources are no constants.
enum class Meaning : u8 {
  other,
  program_counter,
  move,
  add,
  subtract,
  select,
  bit_and,
  bit_and_not,
  bit_or,
  bit_xor,
  compare,
  compare_signed,
  test_bit,
};

// A summary of some registers, to see quickly that two sets have none in common.
class Footprint {
 public:
  Footprint() = default;
  explicit Footprint(const RegisterList& list) {
    for (const auto [first, count, is_vector] : list) {
      const int pair = first / 2;
      const u64 pairs = low_bits((first + count - 1) / 2 - pair + 1);
      words_[is_vector ? pair / 64 % 3 : 3] |= pairs << (pair % 64);
      words_[is_vector ? (pair / 64 + 1) % 3 : 3] |= pairs >> 1 >> (63 - pair % 64);
    }
  }
  Footprint& operator|=(const Footprint& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
    return *this;
  }
  [[nodiscard]] bool meets(const Footprint& other) const {
    u64 common = 0;
    for (std::size_t i = 0; i < words_.size(); ++i) common |= words_[i] & other.words_[i];
    return common != 0;
  }

 private:
  std::array<u64, 4> words_ = {};
};

// An instruction at its place in a kernel. It has no `execute`, and its `index` is its place in its block.
// Its `text` and `modifiers` may have the registers and constants of its pattern.
struct Step : Instruction {
  Footprint written;
  Footprint used;  // read or written
  const ScalarOperation* operation = nullptr;
  u32 largest_result = UINT32_MAX;  // see wave_numbers.h
  Meaning meaning = Meaning::other;
  bool is_hazard_to_any = false;
  bool writes_scalars = false;
  bool sets_modes = false;  // s_setreg and the like, after which instructions may decode or behave otherwise
  bool is_pattern = false;  // it can stand for every instruction that has its encoding as a pattern
};

// What makes a Step, in less memory. It lasts as long as its decoder.
struct Decoded {
  const Step* step;
  std::optional<Pattern> pattern;  // if `step` is that pattern's

  void append_to(std::vector<Step>& steps) const;
};

class Decoder {
 public:
  explicit Decoder(const Gpu& gpu);

  // The instruction that `code` starts with, which has at least 4 bytes.
  Decoded decode(std::string_view code, u32 register_mode);
  // The same as LLVM prints it.
  [[nodiscard]] std::string text_of(std::string_view code) const;

 private:
  class Memo;

  const Step& step_of(std::string_view code, u32 register_mode);

  const Gpu& gpu_;
  std::vector<std::shared_ptr<Memo>> memos_;  // the last is in use, and the others are full
};

}  // namespace heddle::emulator::lint
