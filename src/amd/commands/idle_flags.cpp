#include "amd/commands/idle_flags.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "support/error.h"

namespace heddle::amd {

void IdleFlags::add_options(std::vector<cli::Option>& options) {
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    const IdleFlag& flag = flags_[i];
    options.push_back({flag.names, &values_[i].is_set,
                       flag.refusal == nullptr ? "Has no effect" : fmt::format("Refused: {}", flag.refusal)});
    if (flag.takes_value) options.back().value = &values_[i].text;
  }
}

bool IdleFlags::has(std::string_view names) const {
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    if (flags_[i].names == names) return values_[i].is_set || !values_[i].text.empty();
  }
  return false;
}

void IdleFlags::report(Json& json, std::string& text) const {
  std::vector<std::string> unused;
  for (const IdleFlag& flag : flags_) {
    if (!has(flag.names)) continue;
    if (flag.refusal != nullptr) throw InputError("{} is not supported: {}", flag.names, flag.refusal);
    unused.emplace_back(flag.names);
  }
  json["unused_options"] = unused;
  if (!unused.empty()) text += fmt::format("These have no effect on Heddle: {}\n", fmt::join(unused, " "));
}

}  // namespace heddle::amd
