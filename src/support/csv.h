// The one place that reads and writes CSV, with the quoting of RFC 4180. It uses no CSV library, because the
// Hopper-only build has to work offline with only yaml-cpp, fmt, CLI11 and nlohmann-json.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/line_ends.h"

namespace heddle {

struct CsvRecord {
  int line = 0;  // on which it starts, from 1
  std::vector<std::string> cells;
};

// Lines may end in LF, CRLF or CR.
class CsvReader {
 public:
  CsvReader(std::string_view text, std::string file, char separator = ',')
      : text_(with_line_feeds(text)), rest_(text_), file_(std::move(file)), separator_(separator) {}
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  // Returns nothing at the end of the text. A quote that is not closed is an InputError that names its line.
  std::optional<CsvRecord> next();

 private:
  std::string take_quoted();
  bool take_line_end();

  std::string text_;
  std::string_view rest_;  // of text_
  std::string file_;
  char separator_;
  int line_ = 1;
};

// Splits one line with no regard to quotes, into at most `most` cells. It never throws, so it can probe text
// that may not be CSV, such as for its separator.
std::vector<std::string> split_ignoring_quotes(std::string_view line, char separator, std::size_t most);

// Formats one line. A cell that a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace heddle
