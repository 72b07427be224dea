// heddle diff: what changed between two trees of logic files.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "amd/library/logic_inputs.h"
#include "amd/library/merge.h"
#include "cli/sweep_command.h"
#include "parameters/table.h"
#include "support/files.h"

namespace heddle::amd {
namespace {

// The parameters that differ, each with its two values.
Json parameter_changes(const Settings& before, const Settings& after) {
  Json changes = Json::object();
  for (const Parameter& parameter : parameter_table().rows()) {
    const auto value_in = [&](const Settings& settings) {
      const ParameterValue* given = settings.find(parameter.name);
      return given != nullptr ? *given : parameter.fallback;
    };
    const auto shown = [&](const Settings& settings) {
      return to_json(Settings({{&parameter, value_in(settings)}})).front();
    };
    if (value_in(before) != value_in(after))
      changes[parameter.name] = Json::array({shown(before), shown(after)});
  }
  return changes;
}

// The solutions of `logic` whose parameters none of `other` has, by their indices.
std::vector<int> solutions_only_in(const tensile::Logic& logic, const tensile::Logic& other) {
  std::vector<int> indices;
  for (const tensile::LogicSolution& solution : logic.solutions) {
    const auto is_same = [&](const tensile::LogicSolution& each) {
      return std::ranges::is_permutation(each.given, solution.given);
    };
    if (std::ranges::none_of(other.solutions, is_same)) indices.push_back(solution.index);
  }
  return indices;
}

class Diff final : public cli::Command {
 public:
  std::vector<cli::Option> options() override {
    return {{"OLD_DIR", &trees_[0], "A folder of logic files, or one such file", true},
            {"NEW_DIR", &trees_[1], "Another", true}};
  }

  cli::Status run(Json& json, std::string& text) override {
    for (const std::string& tree : trees_) {
      if (!std::filesystem::exists(tree)) throw InputError("there is no folder or file {}", tree);
    }
    if (std::filesystem::is_directory(trees_[0]) != std::filesystem::is_directory(trees_[1]))
      throw InputError("{} and {} must be two folders or two files", trees_[0], trees_[1]);
    std::map<std::string, std::array<std::filesystem::path, 2>> pairs;
    for (const std::size_t side : {0, 1}) {
      const LibraryOptions tree{.logic = trees_[side]};
      for (const std::filesystem::path& file : LibraryInputs(tree).files())
        pairs[file == tree.logic ? trees_[1] : file.lexically_relative(tree.logic).string()][side] = file;
    }
    for (const char* list : {"files", "added", "removed", "replaced", "retimed"}) json[list] = Json::array();
    for (const auto& [name, paths] : pairs) compare(name, paths, json, text);
    json["same"] = json["files"].empty();
    text +=
        fmt::format("{} changed: {} added, {} removed, {} with another winner, {} with another speed.\n",
                    cli::counted(json["files"].size(), "file"), cli::counted(json["added"].size(), "size"),
                    json["removed"].size(), json["replaced"].size(), json["retimed"].size());
    return cli::Status::done;
  }

 private:
  static void compare(const std::string& name, const std::array<std::filesystem::path, 2>& paths, Json& json,
                      std::string& text) {
    const bool is_in_both = !paths[0].empty() && !paths[1].empty();
    if (is_in_both &&
        read_file(paths[0], tensile::kMaxLogicBytes) == read_file(paths[1], tensile::kMaxLogicBytes))
      return;
    const auto read = [](const auto& path) {
      return path.empty() ? tensile::Logic{} : tensile::read_logic(path);
    };
    const tensile::Logic before = read(paths[0]);
    const tensile::Logic after = read(paths[1]);
    const bool has_other_header =
        is_in_both && (!serve_the_same_calls(before, after) || before.library_type != after.library_type ||
                       before.tuned != after.tuned);
    const std::vector<int> added = solutions_only_in(after, before);
    const std::vector<int> removed = solutions_only_in(before, after);
    const std::string sizes = compare_sizes(name, before, after, json);
    if (is_in_both && !has_other_header && added.empty() && removed.empty() && sizes.empty()) return;
    const char* change = is_in_both ? "changed" : paths[0].empty() ? "added" : "removed";
    json["files"].push_back({{"file", name},
                             {"change", change},
                             {"other_header", has_other_header},
                             {"added_solutions", added},
                             {"removed_solutions", removed}});
    text += fmt::format("{}: {}; {} added, {} removed\n{}{}", name, change,
                        cli::counted(added.size(), "solution"), removed.size(),
                        has_other_header ? "  another problem type, card or kind of table\n" : "", sizes);
  }

  // Returns a line for each size that differs.
  static std::string compare_sizes(const std::string& name, const tensile::Logic& before,
                                   const tensile::Logic& after, Json& json) {
    // Of several rows for a size, the loader takes the fastest.
    std::map<std::vector<std::int64_t>, std::array<const tensile::LogicRow*, 2>> sizes;
    for (std::size_t side = 0; const tensile::Logic* logic : {&before, &after}) {
      for (const tensile::LogicRow& row : logic->rows) {
        const tensile::LogicRow*& best = sizes[row.key(logic->library_type)][side];
        if (best == nullptr || row.gflops > best->gflops) best = &row;
      }
      ++side;
    }
    std::string text;
    for (const auto& [key, rows] : sizes) {
      const auto [was, now] = rows;
      const std::string size =
          now != nullptr ? now->text(after.library_type) : was->text(before.library_type);
      Json entry = {{"file", name}, {"size", size}};
      if (was == nullptr || now == nullptr) {
        const char* change = was == nullptr ? "added" : "removed";
        const int index =
            (was == nullptr ? after.solutions[now->winner] : before.solutions[was->winner]).index;
        entry["solution"] = index;
        json[change].push_back(entry);
        text += fmt::format("  {} {}: solution {}\n", size, change, index);
        continue;
      }
      const tensile::LogicSolution& loser = before.solutions[was->winner];
      const tensile::LogicSolution& winner = after.solutions[now->winner];
      const Json changes = parameter_changes(loser.given, winner.given);
      if (changes.empty() && was->gflops == now->gflops) continue;
      entry.update({{"old_solution", loser.index},
                    {"solution", winner.index},
                    {"old_gflops", was->gflops},
                    {"gflops", now->gflops},
                    {"parameters", changes}});
      json[changes.empty() ? "retimed" : "replaced"].push_back(entry);
      text += fmt::format("  {}: solution {} -> {}, {} -> {} GFLOP/s\n", size, loser.index, winner.index,
                          was->gflops, now->gflops);
      for (const auto& [parameter, values] : changes.items())
        text += fmt::format("    {}: {} -> {}\n", parameter, serialised(values[0]), serialised(values[1]));
    }
    return text;
  }

  std::array<std::string, 2> trees_;
};

const cli::Registered<Diff> diff_command("diff", "Say what changed between two trees of logic files");

}  // namespace
}  // namespace heddle::amd
