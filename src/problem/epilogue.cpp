#include "problem/epilogue.h"

#include <fmt/format.h>

#include "support/error.h"
#include "support/text.h"

namespace heddle {

Activation activation_named(std::string_view name) {
  if (same_letters(name, "geluscaling")) return Activation::scaled_gelu;
  for (std::size_t i = 0; i < kActivationNames.size(); ++i) {
    std::string joined(kActivationNames[i]);
    std::erase(joined, '_');
    if (same_letters(name, kActivationNames[i]) || same_letters(name, joined))
      return static_cast<Activation>(i);
  }
  throw InputError("unknown activation '{}': use one of {}", excerpt(name),
                   fmt::join(kActivationNames, ", "));
}

}  // namespace heddle
