// Turns an opcode into what it does. A decoder takes each modifier that it understands, and any that is left
// over is an error, so nothing is skipped unseen.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "program.h"
#include "types.h"

namespace heddle::stand_in::ptx {

class Opcode {
 public:
  explicit Opcode(std::string_view text);

  // Removes the first of the opcode's modifiers that is among `choices`, and returns it; or returns nothing.
  std::string_view take_any(std::initializer_list<std::string_view> choices);
  bool take(std::string_view modifier) { return !take_any({modifier}).empty(); }
  std::string_view take_starting_with(std::string_view prefix);
  const Type& take_type();
  int take_vector();  // the count of .v2 and the like, or 1
  std::string_view take_operation() {
    return take_any({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  }

  // Memory is sequentially consistent and has no caches, so these modifiers change nothing.
  void drop_ordering();
  void drop_cache_hints();

  [[nodiscard]] bool has_float_type() const;

  std::string_view name;
  std::vector<std::string_view> modifiers;

 private:
  std::string_view take_if(const std::function<bool(std::string_view)>& matches);
};

Action decode_opcode(std::string_view text);

// One for each file of instructions. Each returns no action for an opcode that is not its own.
Action decode_integer(Opcode& opcode);
Action decode_float(Opcode& opcode);
Action decode_conversion(Opcode& opcode);
Action decode_control(Opcode& opcode);
Action decode_collective(Opcode& opcode);
Action decode_access(Opcode& opcode);
Action decode_barrier(Opcode& opcode);
Action decode_copy(Opcode& opcode);
Action decode_matrix(Opcode& opcode);

}  // namespace heddle::stand_in::ptx
