// Rearranges and converts packed elements in registers. The code comes in pieces that may be spread out.
#pragma once

#include <map>
#include <optional>

#include "amd/ir/builder.h"

namespace heddle::amd {

// Constants that a loop needs in registers. code() sets them, and must come ahead of every use.
class Constants {
 public:
  explicit Constants(Builder& builder) : b_(builder) {}

  Reg scalar(std::uint32_t value) { return get(File::scalar, value); }
  // Among the first 256 registers, as a block scale must be.
  Reg vector(std::uint32_t value) { return get(File::vector, value); }
  [[nodiscard]] const Code& code() const { return code_; }

 private:
  Reg get(File file, std::uint32_t value);

  Builder& b_;
  Code code_;
  std::map<std::pair<File, std::uint32_t>, Reg> registers_;
};

// The part of `from` whose bytes are exactly those, if an instruction can name it.
std::optional<Reg> in_place(Reg from, const std::vector<int>& bytes);

// Fills `to` with those bytes of `from`: whole registers, or the low end of one. Bytes that share both their
// registers must be consecutive.
std::vector<Code> gather(Builder& b, Constants& constants, Reg from, const std::vector<int>& bytes, Reg to);

struct Elements {
  Reg registers;
  DataType type;
};

// Rounds to nearest even. The pair of types is one that has_conversion admits.
std::vector<Code> convert(Builder& b, Constants& constants, const Elements& from, const Elements& to,
                          int count);

}  // namespace heddle::amd
