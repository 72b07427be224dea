// A PTX module, parsed and ready to run. The interpreter follows the PTX ISA manual for sm_90a, and knows
// nothing of the generator. It takes for granted what ptxas checks, such as the types of operands.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace heddle::stand_in::ptx {

// What is wrong with a program, or what the interpreter lacks to run it.
class Fault : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Fault(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

inline constexpr int kLanes = 32;
using Word = std::uint64_t;  // the bits above a value's width mean nothing
using Lanes = std::array<Word, kLanes>;
using Mask = std::uint32_t;  // a bit for each lane

// A register or a constant; `_`; a label; [address + offset, {parts}]; {parts}; or part|part.
struct Operand {
  int reg = -1;
  const Lanes* constant = nullptr;
  bool is_predicate = false;
  bool is_negated = false;
  std::int64_t offset = 0;  // for a label, the index of its instruction
  std::vector<Operand> parts;
  std::string_view label;
};

class Step;
using Action = std::function<void(Step&)>;

struct Instruction {
  const Action* action = nullptr;
  Operand guard;
  std::vector<Operand> operands;
  int line = 0;
  std::string_view text;
};

struct Variable {
  enum class Space { parameter, shared, global } space;
  std::string_view name;
  std::size_t alignment = 1;
  std::size_t bytes = 0;  // 0 for dynamic shared memory
  Word place = 0;         // the offset among the parameters or in shared memory, or the global address
};

struct Kernel {
  std::string_view name;
  std::vector<Instruction> instructions;
  std::vector<Variable> variables;
  // The special registers and the addresses of variables that it uses are registers that start with a value.
  std::vector<std::pair<std::string_view, int>> presets;
  int registers = 0;
  std::size_t parameter_bytes = 0;
  std::size_t static_shared_bytes = 0;
  int most_threads = 1024;
  std::optional<std::array<unsigned, 3>> cluster;  // if it requires one
};

class Module {
 public:
  // Throws a Fault that names the line of anything that it does not know.
  explicit Module(std::string text);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  [[nodiscard]] const Kernel& kernel(std::string_view name) const;

 private:
  friend class Parser;

  std::string text_;
  std::vector<Kernel> kernels_;
  std::map<std::string_view, Action> actions_;  // by opcode
  std::map<Word, Lanes> constants_;
  std::deque<std::vector<std::byte>> globals_;
};

}  // namespace heddle::stand_in::ptx
