// The flags of a TensileLite program that Heddle takes but does not act on. A run lists those that have no
// effect, and stops at one that is refused.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace heddle::amd {

struct IdleFlag {
  const char* names;
  bool takes_value = false;
  const char* refusal = nullptr;  // why Heddle cannot do without what it asks for
};

class IdleFlags {
 public:
  explicit IdleFlags(std::span<const IdleFlag> flags) : flags_(flags), values_(flags.size()) {}

  void add_options(std::vector<cli::Option>& options);
  [[nodiscard]] bool has(std::string_view names) const;
  // Throws an InputError for a refused flag.
  void report(Json& json, std::string& text) const;

 private:
  struct Value {
    bool is_set = false;
    std::string text;
  };

  std::span<const IdleFlag> flags_;
  std::vector<Value> values_;
};

}  // namespace heddle::amd
