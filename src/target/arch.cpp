#include "target/arch.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace heddle {

std::optional<Arch> arch_named(std::string_view name) {
  const auto* found = std::ranges::find(kArchNames, name);
  if (found == kArchNames.end()) return std::nullopt;
  return static_cast<Arch>(found - kArchNames.begin());
}

Arch parse_arch(std::string_view name) {
  for (const std::string_view known : kArchNames) {
    if (same_letters(name, known)) return *arch_named(known);
  }
  throw InputError("unknown architecture '{}': use one of {}", excerpt(name), fmt::join(kArchNames, ", "));
}

}  // namespace heddle
