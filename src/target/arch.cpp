#include "target/arch.h"

#include <algorithm>

namespace heddle {

std::optional<Arch> arch_named(std::string_view name) {
  const auto* found = std::ranges::find(kArchNames, name);
  if (found == kArchNames.end()) return std::nullopt;
  return static_cast<Arch>(found - kArchNames.begin());
}

}  // namespace heddle
