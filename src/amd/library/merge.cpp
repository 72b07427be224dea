#include "amd/library/merge.h"

#include <algorithm>
#include <map>
#include <optional>

#include "amd/library/logic_inputs.h"
#include "amd/library/logic_tree.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"
#include "tensile/logic_edit.h"

namespace heddle::amd {
namespace {

namespace fs = std::filesystem;

using tensile::LibraryType;
using tensile::Logic;
using tensile::LogicEdit;

hipblaslt::LibrarySource newest_source(const Logic& logic) {
  return LibraryOptions{.loader = release_named("newest").launcher}.source_of(logic);
}

// An output folder of `tune` or `Tensile` has them in a folder, which is absent if no size gained.
std::vector<fs::path> files_of_winners(fs::path folder) {
  const bool is_tuned = fs::exists(folder / "tuning.json");
  if (is_tuned || fs::exists(folder / "3_LibraryLogic")) folder /= is_tuned ? "logic" : "3_LibraryLogic";
  if (fs::exists(folder) ? fs::is_directory(folder) && fs::is_empty(folder)
                         : fs::exists(folder.parent_path() / "tuning.json"))
    return {};
  const LibraryOptions options{.logic = folder};
  return LibraryInputs(options).files();
}

class TreeMerge {
 public:
  explicit TreeMerge(const MergeOptions& options)
      : options_(options),
        root_(fs::is_directory(options.base) ? options.base : options.base.parent_path()) {}

  MergeSummary run() {
    const fs::path output = fs::weakly_canonical(fs::absolute(options_.output));
    const fs::path root = fs::weakly_canonical(fs::absolute(root_ / "."));
    const bool is_in_place = fs::exists(output) && fs::equivalent(output, root);
    if (!is_in_place && fs::is_directory(options_.base) && *output.lexically_relative(root).begin() != "..")
      throw InputError("{} lies inside {}; choose that folder itself, or one outside it",
                       options_.output.string(), options_.base.string());
    outputs_.lock(options_.output);
    base_ = read_logic_headers({.logic = options_.base, .threads = options_.threads});
    const std::vector<fs::path> winners = files_of_winners(options_.winners);
    for (const fs::path& file : winners) outputs_.protect(file);
    for (const fs::path& file : winners) take(LogicEdit(file));
    if (options_.copies_base && !is_in_place) copy_base();
    for (const auto& [name, target] : targets_) {
      if (target.is_new || target.is_changed || !is_in_place)
        outputs_.write(options_.output / name, target.edit.text());
      if (target.is_new || target.is_changed)
        (target.is_new ? summary_.new_files : summary_.changed_files).push_back(name);
    }
    outputs_.commit();
    return std::move(summary_);
  }

 private:
  struct Target {
    LogicEdit edit;
    LibraryType kind;
    bool is_new = false;
    bool is_changed = false;
  };

  [[nodiscard]] fs::path name_of(const fs::path& file) const { return file.lexically_relative(root_); }

  void copy_base() {
    const auto copy = [&](const fs::path& file) {
      if (!targets_.contains(name_of(file)))
        outputs_.write(options_.output / name_of(file), read_file(file, tensile::kMaxLogicBytes));
    };
    if (!fs::is_directory(options_.base)) return copy(options_.base);
    for (fs::recursive_directory_iterator next(options_.base), end; next != end; ++next) {
      const std::string name = next->path().filename();
      if (name.starts_with('.') && name != ".tables") {
        next.disable_recursion_pending();
      } else if (next->is_regular_file()) {
        copy(next->path());
      }
    }
  }

  // The files whose table the winners belong in. One of the same name comes first.
  std::vector<std::string> targets_for(const Logic& winners, LibraryType kind) {
    for (const Logic& header : base_) {
      const std::string name = name_of(header.file);
      if (serve_the_same_calls(header, winners) && newest_source(header).table() == kind &&
          !targets_.contains(name))
        targets_.emplace(name, Target{LogicEdit(header.file), kind});
    }
    std::vector<std::string> names;
    for (const auto& [name, target] : targets_) {
      if (target.kind == kind && serve_the_same_calls(target.edit.logic(), winners)) names.push_back(name);
    }
    std::ranges::stable_partition(names, [&](const std::string& name) {
      return fs::path(name).filename() == fs::path(winners.file).filename();
    });
    return names;
  }

  // hipBLASLt has a folder for each card, in it one for each kind of table, and in those one name for a type.
  [[nodiscard]] std::string new_name(const Logic& winners, LibraryType kind) const {
    const auto kinship = [&](const Logic& other) {
      const bool has_target = other.architecture == winners.architecture;
      return std::tuple(serve_the_same_calls(other, winners),
                        has_target && newest_source(other).card == newest_source(winners).card, has_target,
                        other.library_type == kind);
    };
    const Logic& nearest = *std::ranges::max_element(base_, {}, kinship);
    fs::path folder = name_of(nearest.file).parent_path();
    if (tensile::library_type_named(folder.filename().string())) folder.replace_filename(name(kind));
    if (nearest.architecture != winners.architecture) folder = fs::path(winners.architecture) / name(kind);
    const fs::path own = winners.file;
    const std::string stem = (serve_the_same_calls(nearest, winners) ? fs::path(nearest.file) : own).stem();
    fs::path file = folder / (stem + own.extension().string());
    for (int serial = 2; targets_.contains(file) || fs::exists(root_ / file); ++serial)
      file = folder / fmt::format("{}_{}{}", stem, serial, own.extension().string());
    return file;
  }

  void take(const LogicEdit& from) {
    const Logic& winners = from.logic();
    const LibraryType kind = newest_source(winners).table();
    const std::vector<std::string> names = targets_for(winners, kind);
    if (names.empty()) return add_file(from, kind);
    for (std::size_t i = 0; i < winners.solutions.size() && !has_sizes(kind); ++i)
      take_solution(from, i, names.front());
    for (std::size_t i = 0; i < winners.rows.size(); ++i) {
      const tensile::LogicRow& row = winners.rows[i];
      if (from.listing_of(row)->row != i) continue;
      std::vector<std::string> listing = names;
      std::erase_if(listing,
                    [&](const std::string& name) { return !targets_.at(name).edit.listing_of(row); });
      for (const std::string& name : listing.empty() ? std::vector{names.front()} : listing)
        take_row(from, row, name);
    }
  }

  void add_file(const LogicEdit& from, LibraryType kind) {
    const Logic& winners = from.logic();
    const std::string name = new_name(winners, kind);
    LogicEdit& edit = targets_.emplace(name, Target{from, kind, true}).first->second.edit;
    edit.set_library_type(kind);
    for (std::size_t i = 0; i < winners.solutions.size(); ++i) copy_table(from, i, name);
    summary_.added_solutions += winners.solutions.size();
    for (const tensile::LogicRow& row : winners.rows) {
      const int index = winners.solutions[row.winner].index;
      if (options_.drops_speeds) edit.put_row(row, index, 0);
      summary_.added.push_back({name, row.text(kind), index});
    }
  }

  void take_row(const LogicEdit& from, const tensile::LogicRow& row, const std::string& name) {
    Target& target = targets_.at(name);
    const std::optional<LogicEdit::Listing> listed = target.edit.listing_of(row);
    const double gflops = options_.drops_speeds ? 0 : row.gflops;
    const bool has_winner = listed && target.edit.is_same(listed->winner, from, row.winner);
    // An estimate states no speed, and must not wipe out one that was measured for the same winner.
    if ((has_winner && (gflops == 0 || gflops == listed->gflops)) ||
        (listed && options_.only_faster && row.gflops <= listed->gflops)) {
      ++summary_.kept;
      return;
    }
    const int index = has_winner ? listed->winner : take_solution(from, row.winner, name);
    target.edit.put_row(row, index, gflops);
    target.is_changed = true;
    (listed ? summary_.replaced : summary_.added).push_back({name, row.text(target.kind), index});
  }

  int take_solution(const LogicEdit& from, std::size_t position, const std::string& name) {
    Target& target = targets_.at(name);
    const std::size_t count = target.edit.solution_count();
    const int index = target.edit.take_solution(from, position);
    if (target.edit.solution_count() == count) return index;
    target.is_changed = true;
    ++summary_.added_solutions;
    copy_table(from, position, name);
    return index;
  }

  // A solution names its schedule table relative to its logic file.
  void copy_table(const LogicEdit& from, std::size_t position, const fs::path& name) {
    const fs::path table =
        fs::path(from.solution(position).value("MainLoopScheduleFile", "")).lexically_normal();
    if (table.empty() || table.is_absolute()) return;
    const Logic& logic = from.logic();
    const std::string text = read_file(fs::path(logic.file).parent_path() / table);
    const fs::path copy = name.parent_path() / table;
    if (*table.begin() == ".." || (fs::exists(root_ / copy) && read_file(root_ / copy) != text)) {
      throw InputError(
          "{}: its MainLoopScheduleFile {} cannot be copied to {}; rename it, in its file's folder",
          logic.place(logic.solutions[position]), excerpt(table.string()), copy.string());
    }
    outputs_.write(options_.output / copy, text);
  }

  const MergeOptions& options_;
  fs::path root_;
  Outputs outputs_;
  std::vector<Logic> base_;
  std::map<std::string, Target> targets_;  // by their names below the output
  MergeSummary summary_;
};

}  // namespace

bool serve_the_same_calls(const Logic& a, const Logic& b) {
  if (a.architecture != b.architecture || a.metric != b.metric) return false;
  if (a.refusal || b.refusal)
    return a.compute_units == b.compute_units && *a.header.problem_type == *b.header.problem_type;
  return a.type == b.type && a.host == b.host && newest_source(a).card == newest_source(b).card;
}

MergeSummary merge_logic(const MergeOptions& options) { return TreeMerge(options).run(); }

}  // namespace heddle::amd
