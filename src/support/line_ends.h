// Line ends as any system saves them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace heddle {

// `text` with each CRLF, and each carriage return by itself, as one line feed.
inline std::string with_line_feeds(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t end = 0; (end = text.find('\r')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    result += text.substr(0, end);
    if (!text.substr(end).starts_with("\r\n")) result += '\n';
  }
  result += text;
  return result;
}

}  // namespace heddle
