// Small helpers for text that users wrote.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace heddle {

// Equality that ignores letter case.
inline bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

// `text` fit for one line of a message: cut short, and with control characters shown as '?'.
inline std::string excerpt(std::string_view text, std::size_t most = 80) {
  std::string shown(text.substr(0, most));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text.size() > most ? shown + "..." : shown;
}

}  // namespace heddle
