#include "emulator/instruction.h"

#include <cstdlib>
#include <string>

namespace heddle::emulator {

std::string_view name_of(Arch arch) {
  constexpr std::array<std::string_view, 3> kNames = {"gfx942", "gfx950", "gfx1250"};
  return kNames.at(static_cast<std::size_t>(arch));
}

std::optional<std::string_view> Instruction::modifier(std::string_view name) const {
  for (std::string_view rest = modifiers; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word == name) return "";
    if (word.starts_with(name) && word[name.size()] == ':') return word.substr(name.size() + 1);
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  }
  return std::nullopt;
}

std::int64_t Instruction::number(std::string_view name, std::int64_t absent) const {
  const std::optional<std::string_view> value = modifier(name);
  if (!value) return absent;
  if (value->empty()) return 1;
  if (!value->starts_with('[')) return std::strtoll(std::string(*value).c_str(), nullptr, 0);
  std::int64_t bits = 0;
  for (std::size_t item = 0; 2 * item + 1 < value->size(); ++item) {
    bits |= std::int64_t{(*value)[2 * item + 1] == '1'} << item;
  }
  return bits;
}

}  // namespace heddle::emulator
