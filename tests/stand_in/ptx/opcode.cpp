#include "opcode.h"

#include <algorithm>

namespace heddle::stand_in::ptx {

Opcode::Opcode(std::string_view text) : name(text.substr(0, text.find('.'))) {
  for (text.remove_prefix(name.size()); !text.empty(); text.remove_prefix(modifiers.back().size() + 1))
    modifiers.push_back(text.substr(1, text.find('.', 1) - 1));
}

std::string_view Opcode::take_if(const std::function<bool(std::string_view)>& matches) {
  const auto found = std::ranges::find_if(modifiers, matches);
  if (found == modifiers.end()) return {};
  const std::string_view taken = *found;
  modifiers.erase(found);
  return taken;
}

std::string_view Opcode::take_any(std::initializer_list<std::string_view> choices) {
  return take_if([&](std::string_view modifier) { return std::ranges::count(choices, modifier) != 0; });
}

std::string_view Opcode::take_starting_with(std::string_view prefix) {
  return take_if([&](std::string_view modifier) { return modifier.starts_with(prefix); });
}

const Type& Opcode::take_type() {
  const std::string_view taken = take_if(find_type);
  if (taken.empty()) throw Fault("a type is missing or unknown");
  return type_named(taken);
}

int Opcode::take_vector() {
  const std::string_view taken = take_any({"v2", "v4", "v8"});
  return taken.empty() ? 1 : taken[1] - '0';
}

void Opcode::drop_ordering() {
  take_any({"weak", "relaxed", "acquire", "release", "acq_rel", "sc"});
  take_any({"cta", "cluster", "gpu", "sys"});
}

void Opcode::drop_cache_hints() {
  take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  while (!take_starting_with("L1::").empty() || !take_starting_with("L2::").empty()) {
  }
}

bool Opcode::has_float_type() const {
  return std::ranges::any_of(modifiers, [](std::string_view modifier) {
    return find_type(modifier) != nullptr && find_type(modifier)->is_float();
  });
}

Action decode_opcode(std::string_view text) {
  try {
    for (const auto decoder :
         {decode_float, decode_integer, decode_conversion, decode_control, decode_collective, decode_access,
          decode_barrier, decode_copy, decode_matrix}) {
      Opcode opcode(text);
      Action action = decoder(opcode);
      if (!action) continue;
      if (!opcode.modifiers.empty()) throw Fault("it has no .{} there", opcode.modifiers.front());
      return action;
    }
  } catch (const Fault& fault) {
    throw Fault("the interpreter does not know {}: {}", text, fault.what());
  }
  throw Fault("the interpreter does not know {}", text);
}

}  // namespace heddle::stand_in::ptx
