// Rearranges packed elements in registers, and keeps the constants that this takes. The code comes in pieces
// that an ordering policy may spread out.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "amd/codegen/ir/builder.h"

namespace heddle::amd {

// Constants that are kept in registers. code() sets them, and must come ahead of every use.
class Constants {
 public:
  explicit Constants(Builder& builder) : b_(builder) {}

  Reg scalar(std::uint32_t value) { return get(File::scalar, value, 1); }
  // `count` registers that all hold the value.
  Reg vector(std::uint32_t value, int count = 1) { return get(File::vector, value, count); }
  // The register that `emitter` returns. It is called only the first time that `name` is asked for.
  Reg computed(const std::string& name, const std::function<Reg()>& emitter);
  [[nodiscard]] const Code& code() const { return code_; }

 private:
  Reg get(File file, std::uint32_t value, int count);

  Builder& b_;
  Code code_;
  std::map<std::tuple<File, std::uint32_t, int>, Reg> registers_;
  std::map<std::string, Reg> computed_;
};

// Runs `emitter` with a new set of constants, and emits the code that sets them ahead of its own.
template <typename Emitter>
void with_constants(Builder& b, const Emitter& emitter) {
  Constants constants(b);
  const Code code = b.capture([&] { emitter(constants); });
  b.append(constants.code());
  b.append(code);
}

// Registers that hold consecutive elements, each run of `width` starting in a new one.
struct Packed {
  Reg registers;
  int bytes;  // of an element
  int width;

  [[nodiscard]] int run_registers() const { return (width * bytes + 3) / 4; }
  // The registers of `count` elements of one run.
  [[nodiscard]] Reg of(int element, int count = 1) const {
    return registers.slice(element / width * run_registers() + element % width * bytes / 4,
                           (count * bytes + 3) / 4);
  }
  [[nodiscard]] int byte(int element) const { return element % width * bytes % 4; }
};

// The part of `from` that consists of exactly `bytes`, if an instruction can name it.
std::optional<Reg> in_place(Reg from, const std::vector<int>& bytes);

// Fills `to`, whole registers or the low end of one, with the listed `bytes` of `from`. Where a register of
// `to` takes all its bytes from one register, they must be consecutive.
std::vector<Code> gather(Builder& b, Constants& constants, Reg from, const std::vector<int>& bytes, Reg to);

}  // namespace heddle::amd
