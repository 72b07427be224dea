#pragma once

#include <span>
#include <string>
#include <string_view>

namespace heddle {

// "; did you mean X?" for the name nearest to `typed`, ignoring case; empty if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> names);

}  // namespace heddle
