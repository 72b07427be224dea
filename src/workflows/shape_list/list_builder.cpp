#include "workflows/shape_list/list_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "support/text.h"

namespace heddle::shape_list {

Fields ListBuilder::fields_to_read(const std::vector<NamedValue>& row) {
  constexpr std::size_t kMostUnreadNames = 100;
  Fields fields;
  for (const NamedValue& given : row) {
    if (given.value.empty()) continue;
    if (is_read(given.field)) {
      const NamedValue& first = fields.emplace(given.field, given).first->second;
      if (first.value != given.value)
        throw InputError("{} is given twice, with different values", excerpt(given.name));
    } else if (given.field == Field::unsupported) {
      if (is_on(given))
        throw InputError("{} is on, and a list of shapes cannot ask for that", excerpt(given.name));
    } else if (given.field == Field::unknown && could_change_problem(given.name, given.value)) {
      throw InputError(
          "'{}' ('{}') seems to describe the problem, and Heddle does not know it; give it a name from "
          "docs/reference/size-lists.md, or call it note, or remove it",
          excerpt(given.name), excerpt(given.value));
    } else if (unread_.size() < kMostUnreadNames) {
      unread_.insert(given.name.empty() ? "a column without a name" : excerpt(given.name));
    }
  }
  return fields;
}

bool ListBuilder::is_row_major(const Fields& fields, Order order) {
  const auto is_of_blas = [](const auto& entry) {
    return names_an_operand(entry.first) || entry.first == Field::problem_type;
  };
  const auto blas = std::ranges::find_if(fields, is_of_blas);
  const bool wants_rows = is_row_major_ || order == Order::row_major;
  if (wants_rows && (order == Order::column_major || blas != fields.end())) {
    throw InputError("this row is column-major{}, which does not go with {}",
                     blas == fields.end() ? "" : fmt::format(", since it has {}", excerpt(blas->second.name)),
                     is_row_major_ ? "--row-major" : "AITER's columns");
  }
  if (order == Order::row_major)
    note("these are AITER's columns, so M and N are PyTorch's, and are exchanged");
  return wants_rows;
}

void ListBuilder::add(int line, const std::vector<NamedValue>& row, Order order) {
  if (problems_.size() == kMaxListedShapes)
    fail(line, "the list has more shapes than the limit of {}", kMaxListedShapes);
  try {
    const Fields fields = fields_to_read(row);
    Problem& problem =
        problems_.emplace_back(ListedProblem{problem_of(fields, arch_, defaults_), scalars_of(fields)});
    if (is_row_major(fields, order)) std::swap(problem.shape.m, problem.shape.n);
    const auto has = [&](Field field) { return fields.contains(field); };
    if (order != Order::as_user_says && !has(Field::dtype) && !has(Field::a_type) &&
        !has(Field::quantised_type))
      note(fmt::format("where the inputs' type is not given it is taken as {} (--dtype)",
                       excerpt(defaults_.dtype)));
    if (std::ranges::any_of(problem.type.operands, &OperandType::scale_block) && !has(Field::problem_type))
      note(
          "the layout of block scales, plain (3) or swizzled (1001), is not read: see the winners' "
          "MXScaleFormat");
    const auto& [a, b] = problem.shape.operands;
    if (problem.shape.batch > 1 &&
        ((has(Field::stride_a) && a.batch == 0) || (has(Field::stride_b) && b.batch == 0)))
      note("a batch stride of 0 is tuned as a dense one");
  } catch (const InputError& error) {
    fail(line, "{}", error.what());
  }
}

ShapeList ListBuilder::finish() {
  if (problems_.empty()) throw InputError("{}: no shape follows the header", file_);
  if (!unread_.empty()) note(fmt::format("these are not read: {}", fmt::join(unread_, ", ")));
  if (!skipped_lines_.empty()) {
    const std::size_t shown = std::min<std::size_t>(skipped_lines_.size(), 10);
    note(fmt::format(
        "these lines are passed over, as holding no shape: {}{}",
        fmt::join(std::span(skipped_lines_).first(shown), ", "),
        shown < skipped_lines_.size() ? fmt::format(" and {} more", skipped_lines_.size() - shown) : ""));
  }
  ShapeList list{std::move(problems_)};
  for (const std::string& sentence : notes_) list.notes.push_back(fmt::format("{}: {}.", file_, sentence));
  return list;
}

}  // namespace heddle::shape_list
