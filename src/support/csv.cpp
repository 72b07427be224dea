#include "support/csv.h"

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

#include "support/error.h"
#include "support/text.h"

namespace heddle {
namespace {

constexpr std::size_t kMaxCsvCells = 16'384;  // the columns of a spreadsheet

void write_cell(std::ostream& out, std::string cell) {
  if (cell.find_first_of("=+-@\t\r") == 0 && !number_in<double>(cell)) cell.insert(0, "'");
  const bool is_plain = cell.find_first_of(",;\t\"\r\n") == std::string::npos && trimmed(cell) == cell;
  is_plain ? out << cell : out << std::quoted(cell, '"', '"');
}

}  // namespace

bool CsvReader::take_line_end() {
  if (!strip(rest_, "\n")) return false;
  ++line_;
  return true;
}

// std::quoted cannot read such a cell: it takes the closing quote for the start of a doubled one.
std::string CsvReader::take_quoted() {
  const int first_line = line_;
  std::string cell;
  rest_.remove_prefix(1);
  while (!rest_.empty() && (rest_.front() != '"' || rest_.starts_with("\"\""))) {
    if (take_line_end()) {
      cell += '\n';
    } else {
      cell += rest_.front();
      rest_.remove_prefix(rest_.front() == '"' ? 2 : 1);
    }
  }
  // A quote on a later line that has text behind it opens that line's cell: it does not close this one.
  const std::size_t next = rest_.find_first_not_of(separator_ == '\t' ? " " : " \t", 1);
  const bool ends_cell = next == std::string_view::npos || rest_[next] == separator_ || rest_[next] == '\n';
  if (rest_.empty() || (line_ != first_line && !ends_cell))
    throw InputError("{}:{}: a quote (\") opens on this line and is not closed", file_, first_line);
  rest_.remove_prefix(1);
  return cell;
}

std::optional<CsvRecord> CsvReader::next() {
  if (rest_.empty()) return std::nullopt;
  const std::array ends = {separator_, '\n'};
  CsvRecord record{line_, {}};
  while (record.cells.size() < kMaxCsvCells) {
    std::string& cell = record.cells.emplace_back();
    if (const std::size_t start = rest_.find_first_not_of(' '); start < rest_.size() && rest_[start] == '"') {
      rest_.remove_prefix(start);
      cell = take_quoted();
    }
    const std::size_t end = std::min(rest_.find_first_of(ends.data(), 0, ends.size()), rest_.size());
    cell += rest_.substr(0, end);
    rest_.remove_prefix(end);
    if (rest_.empty() || take_line_end()) return record;
    rest_.remove_prefix(1);
  }
  throw InputError("{}:{}: the row has more cells than the limit of {}", file_, record.line, kMaxCsvCells);
}

std::vector<std::string> split_ignoring_quotes(std::string_view line, char separator, std::size_t most) {
  std::vector<std::string> cells;
  for (std::size_t at = 0; at <= line.size() && cells.size() < most; at += cells.back().size() + 1)
    cells.emplace_back(line.substr(at, line.find(separator, at) - at));
  return cells;
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::ostringstream line;
  for (const char* comma = ""; const std::string& cell : cells)
    write_cell(line << std::exchange(comma, ","), cell);
  return line.str() + '\n';
}

}  // namespace heddle
