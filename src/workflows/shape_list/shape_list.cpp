#include "workflows/shape_list/shape_list.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "support/error.h"
#include "support/files.h"
#include "support/line_ends.h"
#include "support/text.h"
#include "workflows/shape_list/list_builder.h"

namespace heddle {

bool is_shape_list(const std::filesystem::path& file) {
  const auto ends_in = [&](const char* ending) { return same_letters(file.extension().string(), ending); };
  if (std::ranges::any_of(std::array{".csv", ".tsv", ".txt", ".log", ".sh"}, ends_in)) return true;
  if (std::error_code absent; !std::filesystem::is_regular_file(file, absent))
    return false;  // a pipe cannot be read twice
  std::string start(std::size_t{1} << 20, '\0');
  start.resize(std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  start = with_line_feeds(start);
  const auto holds = [&](const char* word) { return start.find(word) != std::string::npos; };
  return !holds("BenchmarkProblems") && !holds("Parameters") &&
         (shape_list::table_separator(start) || shape_list::is_log(start));
}

ShapeList read_shape_list(const std::filesystem::path& file, Arch arch, const PlainProduct& defaults,
                          bool is_row_major) {
  return parse_shape_list(read_file(file, kMaxShapeListBytes), file.string(), arch, defaults, is_row_major);
}

ShapeList parse_shape_list(std::string_view saved, const std::string& file, Arch arch,
                           const PlainProduct& defaults, bool is_row_major) {
  const std::string text = with_line_feeds(saved);
  if (text.find('\0') != std::string::npos)
    throw InputError("{}: this is not UTF-8 text; save it as CSV in UTF-8", file);
  shape_list::ListBuilder list(file, arch, defaults, is_row_major);
  const std::optional<char> separator = shape_list::table_separator(text);
  if (!separator && shape_list::is_log(text)) {
    read_log(text, list);
  } else {
    read_table(text, separator.value_or(','), list);
  }
  return list.finish();
}

}  // namespace heddle
