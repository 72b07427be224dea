#include "tensile/logic_edit.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "parameters/table.h"
#include "support/files.h"
#include "support/text.h"
#include "tensile/logic_text.h"
#include "tensile/yaml_json.h"

namespace heddle::tensile {
namespace {

Json& item_of(Json& root, LogicItem item) {
  if (root.is_array()) return root[item];
  const std::string key(kLogicItemKeys[item]);
  const bool is_nested = item == kSizesItem && root.value(key, Json()).is_null() && root.contains("Library");
  return is_nested ? root["Library"]["table"] : root[key];
}

// The long lists are streamed, since a tree may not hold that many nodes.
Json parse_logic(const std::string& text, const std::string& file) {
  std::array<Json, kItemCount> lists;
  const auto take = [&](std::string_view list, const Node& entry) {
    for (const LogicItem item : {kSolutionsItem, kSizesItem}) {
      if (!names_item(list, item)) continue;
      lists[item].push_back(json_of(entry));
      return true;
    }
    return false;
  };
  Json root = json_of(Document(std::istringstream(text), file, take).root());
  for (const LogicItem item : {kSolutionsItem, kSizesItem}) {
    if (!lists[item].is_null()) item_of(root, item) = std::move(lists[item]);
  }
  return root;
}

bool reads_as(const std::string& text, const Json& root) {
  try {
    return parse_logic(text, "") == root;
  } catch (const InputError&) {
    return false;  // an entry that was replaced had an anchor
  }
}

}  // namespace

LogicEdit::LogicEdit(const std::filesystem::path& path)
    : text_(read_file(path, kMaxLogicBytes)),
      root_(parse_logic(text_, path.string())),
      logic_(read_logic(path)),
      solutions_(item_of(root_, kSolutionsItem)),
      all_(logic_.solutions) {
  if (!logic_.rows.empty()) rows_ = item_of(root_, kSizesItem);
  for (const LogicRow& row : logic_.rows)
    listings_.emplace(row.key(logic_.library_type),
                      Listing{listings_.size(), all_[row.winner].index, row.gflops});
}

Json LogicEdit::solution(std::size_t position) const {
  Json keys = solutions_[position];
  if (root_.contains("DefaultSolution")) {
    for (const auto& [key, value] : root_["DefaultSolution"].items()) {
      if (!keys.contains(key)) keys[key] = value;
    }
  }
  return keys;
}

bool LogicEdit::is_same_at(std::size_t own_position, const LogicEdit& other, std::size_t position) const {
  const LogicSolution& own = all_[own_position];
  const LogicSolution& theirs = other.all_[position];
  if (own.refusal || theirs.refusal) return solution(own_position) == other.solution(position);
  // A key that Heddle does not know may matter to the TensileLite that wrote it.
  const auto differs = [&](const std::string& key) {
    const Json stated = other.solution(position).value(key, Json());
    return !stated.is_null() && solution(own_position).value(key, Json()) != stated;
  };
  return std::ranges::is_permutation(own.given, theirs.given) &&
         std::ranges::none_of(other.logic_.unknown_keys, differs);
}

bool LogicEdit::is_same(int index, const LogicEdit& other, std::size_t position) const {
  return is_same_at(std::ranges::find(all_, index, &LogicSolution::index) - all_.begin(), other, position);
}

int LogicEdit::take_solution(const LogicEdit& from, std::size_t position) {
  const auto [taken, is_new] = taken_.try_emplace({from.logic_.file, position});
  if (!is_new) return taken->second;
  for (std::size_t i = 0; i < all_.size(); ++i) {
    if (is_same_at(i, from, position)) return taken->second = all_[i].index;
  }
  return taken->second = append_solution(from, position);
}

int LogicEdit::append_solution(const LogicEdit& from, std::size_t position) {
  LogicSolution taken = from.all_[position];
  taken.index = all_.empty() ? 0 : std::ranges::max_element(all_, {}, &LogicSolution::index)->index + 1;
  Json keys = from.solution(position);
  keys["SolutionIndex"] = taken.index;
  // TensileLite demands that a solution's copy of the problem type agree with the file's.
  if (keys.contains("ProblemType") || (!solutions_.empty() && solutions_.front().contains("ProblemType")))
    keys["ProblemType"] = item_of(root_, kTypeItem);
  if (root_.contains("DefaultSolution")) {
    for (const Parameter& parameter : parameter_table().rows()) {
      if (root_["DefaultSolution"].contains(parameter.name) && !keys.contains(parameter.name))
        keys.update(to_json(Settings({{&parameter, parameter.fallback}})));
    }
  }
  solutions_.push_back(std::move(keys));
  return all_.emplace_back(std::move(taken)).index;
}

bool LogicEdit::complete_solution(std::size_t position, const Json& keys) {
  const Json stated = solution(position);
  bool has_grown = false;
  for (const auto& [key, value] : keys.items()) {
    if (stated.contains(key)) continue;
    solutions_[position][key] = value;
    has_grown = true;
  }
  return has_grown;
}

std::optional<LogicEdit::Listing> LogicEdit::listing_of(const LogicRow& size) const {
  std::optional<Listing> best;
  for (auto [entry, end] = listings_.equal_range(size.key(logic_.library_type)); entry != end; ++entry) {
    if (!best || entry->second.gflops > best->gflops) best = entry->second;
  }
  return best;
}

void LogicEdit::put_row(const LogicRow& size, int winner, double gflops) {
  const std::vector<std::int64_t> key = size.key(logic_.library_type);
  if (!listings_.contains(key)) {
    Json listed = key;
    if (!logic_.type.batched && key.size() == 4) listed.erase(2);
    listings_.emplace(key, Listing{.row = rows_.size()});
    rows_.push_back(Json::array({listed}));
  }
  for (auto [entry, end] = listings_.equal_range(key); entry != end; ++entry) {
    entry->second = {entry->second.row, winner, gflops};
    rows_[entry->second.row][1] = {winner, gflops};
  }
}

void LogicEdit::set_library_type(LibraryType type) {
  if (type != logic_.library_type) new_type_ = type;
}

std::string LogicEdit::text() const {
  Json root = root_;
  std::optional<std::string> edited = text_;
  for (const auto& [item, list] : {std::pair(kSolutionsItem, &solutions_), {kSizesItem, &rows_}}) {
    if (list->empty()) continue;
    const Json before = std::exchange(item_of(root, item), *list);
    if (edited) edited = with_logic_list(*edited, item, before, *list);
  }
  if (new_type_) {
    (root.contains("Library") ? root["Library"]["distance"] : item_of(root, kLibraryTypeItem)) =
        name(*new_type_);
  }
  if (root == root_) return text_;
  if (edited && reads_as(*edited, root)) return *std::move(edited);
  const bool is_json = same_letters(std::filesystem::path(logic_.file).extension().string(), ".json");
  return is_json ? serialised(root, 1) + "\n" : yaml_file(root, "");
}

}  // namespace heddle::tensile
