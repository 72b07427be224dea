// Reads a table with a header: typed, saved by a spreadsheet, or written by hipblaslt-bench, AITER or Heddle.
#include <algorithm>
#include <array>
#include <utility>

#include "support/csv.h"
#include "support/text.h"
#include "workflows/shape_list/list_builder.h"

namespace heddle::shape_list {
namespace {

constexpr int kMaxTitleLines = 1000;

using Cells = std::vector<std::string>;

// Trims each cell, taking the special spaces that spreadsheets write for plain ones.
Cells tidied(Cells cells) {
  for (std::string& cell : cells) {
    for (const std::string_view space : {"\u00a0", "\u202f", "\u2009", "\u200b", "\ufeff"}) {
      for (std::size_t at = 0; (at = cell.find(space, at)) != std::string::npos;)
        cell.replace(at, space.size(), " ");
    }
    cell = std::string(trimmed(cell));
  }
  return cells;
}

Cells probe_cells(std::string_view line, char separator) {
  constexpr std::size_t kMostCells = 1000;
  return tidied(split_ignoring_quotes(line, separator, kMostCells));
}

// hipblaslt-bench numbers its headers, as in [0]:transA.
std::string_view heading_in(std::string_view cell) {
  const std::size_t end = cell.find(']');
  if (!cell.starts_with('[') || end == std::string_view::npos || !number_in<int>(cell.substr(1, end - 1)))
    return cell;
  return cell.substr(end + (cell.substr(end).starts_with("]:") ? 2 : 1));
}

bool is_header(const Cells& cells) {
  return std::ranges::all_of(std::array{"m", "n", "k"}, [&](const std::string& size) {
    return std::ranges::any_of(cells, [&](const std::string& cell) {
      const std::string letters = normalised(heading_in(cell));
      return letters == size || letters == "size" + size;
    });
  });
}

// A Markdown fence counts as a comment, and a cell such as #DIV/0! does not.
bool is_comment(const Cells& cells) {
  const bool is_alone =
      std::all_of(cells.begin() + 1, cells.end(), [](const std::string& cell) { return cell.empty(); });
  const std::string& first = cells.front();
  return first.starts_with("# ") || (is_alone && (first.starts_with('#') || first.starts_with("```")));
}

bool is_number(const std::string& cell) { return number_in<double>(cell).has_value(); }

bool looks_like_sizes(const Cells& cells) { return std::ranges::count_if(cells, is_number) >= 3; }

// Finds two cells that look like one number such as 16,384, split at its comma. Empty if there are none.
std::string split_number(const Cells& cells) {
  const auto pair = std::ranges::adjacent_find(cells, [](const std::string& high, const std::string& low) {
    return high.size() <= 3 && low.size() == 3 && number_in<unsigned>(high) > 0U && number_in<unsigned>(low);
  });
  return pair == cells.end() ? "" : *pair + "," + *(pair + 1);
}

class TableReader {
 public:
  TableReader(char separator, ListBuilder& list) : separator_(separator), list_(list) {}

  void read(std::string_view text) {
    strip(text, "\ufeff");
    CsvReader reader(text, list_.file(), separator_);
    int sizes_above_header = 0;
    while (std::optional<CsvRecord> record = reader.next()) {
      Cells cells = tidied(std::move(record->cells));
      line_ = record->line;
      if (std::ranges::all_of(cells, &std::string::empty)) continue;
      refuse_swallowed_rows(cells);
      if (is_header(cells) && (columns_.empty() || !is_comment(cells))) {
        if (sizes_above_header != 0)
          list_.fail(sizes_above_header, "this row of numbers stands above the header");
        read_header(cells);
      } else if (is_comment(cells)) {
        continue;
      } else if (columns_.empty() || same_letters(cells.front(), "total") || is_prose(cells)) {
        if (columns_.empty() && sizes_above_header == 0 && looks_like_sizes(cells))
          sizes_above_header = line_;
        list_.skip(line_);
      } else {
        read_row(cells);
      }
    }
    if (columns_.empty())
      list_.fail(1, "no row names the columns; a list of shapes needs a header such as m,n,k");
  }

 private:
  // Two stray quotes make one well-formed cell of the rows between them.
  void refuse_swallowed_rows(const Cells& cells) const {
    for (std::string_view rest : cells) {
      for (take_line(rest); !rest.empty();) {
        if (looks_like_sizes(probe_cells(take_line(rest), separator_)))
          list_.fail(line_, "a quote (\") opens on this line and is not closed before the next row");
      }
    }
  }

  // hipblaslt-bench prints sentences between its rows.
  [[nodiscard]] bool is_prose(const Cells& cells) const {
    return is_bench_output_ && std::ranges::none_of(cells, [](const std::string& cell) {
             return cell.size() == 1 || is_number(cell);
           });
  }

  void read_header(const Cells& cells) {
    columns_.clear();
    for (const std::string& cell : cells) columns_.push_back({std::string(heading_in(cell))});
    while (columns_.back().name.empty()) columns_.pop_back();
    for (const NamedValue& column : columns_) {
      if (is_read(column.field) && std::ranges::count(columns_, column.field, &NamedValue::field) > 1)
        list_.fail(line_, "two columns mean {}", excerpt(column.name));
    }
    const auto has = [&](std::string_view letters) {
      return std::ranges::any_of(
          columns_, [&](const NamedValue& column) { return normalised(column.name) == letters; });
    };
    is_bench_output_ = has("hipblasltgflops") || has("groupedgemm") || cells.front() != columns_.front().name;
    const bool is_aiters =
        std::ranges::any_of(
            std::array{"cunum", "scaleab", "bpreshuffle", "qdtypew", "kernelid", "libtype", "solidx"}, has) ||
        (has("bias") && std::ranges::count(cells, "outdtype") > 0);
    order_ = is_bench_output_ ? Order::column_major : is_aiters ? Order::row_major : Order::as_user_says;
  }

  // A row with an empty cell too many may simply end in a separator. But a split number may also have shifted
  // its cells, which shows as a number just behind the last size. If the batch is the last column, the two
  // cannot be told apart.
  [[nodiscard]] bool may_be_shifted(const Cells& cells) const {
    std::size_t behind = columns_.size();
    while (columns_[behind - 1].field > Field::batch) --behind;
    return behind < columns_.size() ? is_number(cells[behind]) : columns_.back().field == Field::batch;
  }

  void read_row(Cells& cells) {
    const std::size_t count = cells.size();
    while (cells.size() > columns_.size() && cells.back().empty()) cells.pop_back();
    // People leave out a last note. Any other cell that is missing may be missing from the middle.
    while (cells.size() < columns_.size() && columns_[cells.size()].field == Field::note)
      cells.emplace_back();
    const std::string number = separator_ == ',' ? split_number(cells) : "";
    const std::string hint =
        number.empty()
            ? ""
            : fmt::format("; if {} is one number, write it without the thousands separator", number);
    const bool is_pushed_off = count > columns_.size() && !number.empty() && may_be_shifted(cells);
    if (cells.size() != columns_.size() || is_pushed_off)
      list_.fail(line_, "this row has {} cells, and the header {}{}", count, columns_.size(), hint);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (columns_[i].field == Field::note && i > 0 && is_read(columns_[i - 1].field) &&
          number_in<unsigned>(cells[i]) && !number.empty())
        list_.fail(line_, "the {} of this row is a bare number{}", excerpt(columns_[i].name), hint);
      columns_[i].value = std::move(cells[i]);
    }
    list_.add(line_, columns_, order_);
  }

  char separator_;
  ListBuilder& list_;
  int line_ = 0;
  std::vector<NamedValue> columns_;  // with the values of the last row
  Order order_ = Order::as_user_says;
  bool is_bench_output_ = false;
};

}  // namespace

std::string_view take_line(std::string_view& text) {
  strip(text, "\ufeff");
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size());
  strip(text, "\n");
  return line;
}

std::optional<char> table_separator(std::string_view text) {
  for (int count = 0; count < kMaxTitleLines && !text.empty(); ++count) {
    const std::string_view line = take_line(text);
    for (const char separator : {',', ';', '\t', '|'}) {
      if (is_header(probe_cells(line, separator))) return separator;
    }
  }
  return std::nullopt;
}

void read_table(std::string_view text, char separator, ListBuilder& list) {
  TableReader(separator, list).read(text);
}

}  // namespace heddle::shape_list
