// Collects the rows of a list of shapes, whatever its format, and keeps account of what is not read. The
// readers of tables and of logs each turn their text into rows of named fields for it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/error.h"
#include "workflows/shape_list/fields.h"
#include "workflows/shape_list/shape_list.h"

namespace heddle::shape_list {

// Whether a row's m and n are those of BLAS or of PyTorch.
enum class Order : std::uint8_t { as_user_says, column_major, row_major };

class ListBuilder {
 public:
  ListBuilder(std::string file, Arch arch, PlainProduct defaults, bool is_row_major)
      : file_(std::move(file)), arch_(arch), defaults_(std::move(defaults)), is_row_major_(is_row_major) {}

  void add(int line, const std::vector<NamedValue>& row, Order order);
  void skip(int line) { skipped_lines_.push_back(line); }  // for a line that holds text but no shape
  void note(const std::string& sentence) { notes_.insert(sentence); }
  ShapeList finish();

  [[nodiscard]] const std::string& file() const { return file_; }

  template <typename... Args>
  [[noreturn]] void fail(int line, fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}:{}: {}", file_, line, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Fields fields_to_read(const std::vector<NamedValue>& row);
  bool is_row_major(const Fields& fields, Order order);

  std::string file_;
  Arch arch_;
  PlainProduct defaults_;
  bool is_row_major_;
  std::vector<ListedProblem> problems_;
  std::set<std::string> notes_;
  std::set<std::string> unread_;
  std::vector<int> skipped_lines_;
};

// Takes one line, without its line feed and a byte-order mark, off the front of `text`.
std::string_view take_line(std::string_view& text);

// Finds the separator that splits one of the first lines into a header with m, n and k.
std::optional<char> table_separator(std::string_view text);
void read_table(std::string_view text, char separator, ListBuilder& list);

// A log has hipblaslt-bench's command lines or YAML, or PyTorch's TunableOp lines, among other output.
bool is_log(std::string_view text);
void read_log(std::string_view text, ListBuilder& list);

}  // namespace heddle::shape_list
