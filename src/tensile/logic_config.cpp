#include "tensile/logic_config.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tensile/size_table.h"
#include "tensile/yaml_json.h"

namespace heddle::tensile {
namespace {

// Whether the solution's own conditions on the sizes hold.
bool takes_size(const Settings& given, const Shape& shape) {
  const auto value = [&](const char* name) {
    const ParameterValue* found = given.find(name);
    return found == nullptr ? 1 : std::max(std::get<int>(*found), 1);
  };
  const std::int64_t splits = value("GlobalSplitU");
  return shape.m % value("AssertFree0ElementMultiple") == 0 &&
         shape.n % value("AssertFree1ElementMultiple") == 0 &&
         shape.k % value("AssertSummationElementMultiple") == 0 &&
         (splits == 1 || shape.k >= kLeastKPerSplit * splits);
}

std::size_t winner_of(const Logic& logic, const Shape& shape) {
  const auto row = find_row(logic.library_type, logic.rows, shape, [&](const LogicRow& each) {
    return takes_size(logic.solutions[each.winner].given, shape);
  });
  if (!row) {
    throw InputError(
        "{}: this {} file has no winner for {}; `heddle select --library` names the file that has",
        logic.file, name(logic.library_type), size_text(shape));
  }
  return row->winner;
}

// The library tests the arithmetic intensity, and lays out the arguments of a generated kernel itself.
Json config_parameters(const Settings& given) {
  Json keys = to_json(given);
  for (const char* key : {"AssertAIGreaterThanEqual", "AssertAILessThanEqual"}) keys.erase(key);
  if (!keys.contains("CustomKernelName")) {
    for (const std::string_view key : kInternalSupportKeys) keys.erase(std::string(key));
  }
  if (keys.contains("MainLoopScheduleFile"))
    keys["MainLoopScheduleFile"] = std::filesystem::absolute(keys["MainLoopScheduleFile"].get<std::string>());
  return keys;
}

Json one_key(const std::string& key, const Json& value) {
  Json map;
  map[key] = value;
  return map;
}

}  // namespace

std::vector<std::size_t> LogicChoice::positions_in(const Logic& logic) const {
  if (solution != -1) {
    const auto found = std::ranges::find(logic.solutions, solution, &LogicSolution::index);
    if (found == logic.solutions.end()) {
      throw InputError("{}: none of its {} solutions has the SolutionIndex {}", logic.file,
                       logic.solutions.size(), solution);
    }
    return {static_cast<std::size_t>(found - logic.solutions.begin())};
  }
  if (sizes.empty())
    throw InputError("{} is a logic file: choose a solution with --solution N or --size MxNxK", logic.file);
  std::vector<std::size_t> positions;
  for (const std::string& size : sizes) {
    const std::size_t winner = winner_of(logic, parse_size(size));
    if (std::ranges::count(positions, winner) == 0) positions.push_back(winner);
  }
  return positions;
}

std::vector<Shape> sizes_of(const Logic& logic, std::size_t position, const LogicChoice& choice) {
  std::vector<Shape> sizes;
  for (const std::string& text : choice.sizes) {
    const Shape shape = parse_size(text);
    if (choice.solution != -1 || winner_of(logic, shape) == position) sizes.push_back(shape);
  }
  for (const LogicRow& row : logic.rows) {
    if (choice.sizes.empty() && logic.library_type != LibraryType::range &&
        row.winner == static_cast<int>(position) && std::ranges::count(sizes, row.shape()) == 0)
      sizes.push_back(row.shape());
  }
  if (sizes.empty()) sizes.push_back({.m = 512, .n = 512, .k = 1024});
  return sizes;
}

Json exact_sizes(const Logic& logic, std::span<const Shape> sizes) {
  Json list = Json::array();
  for (const Shape& size : sizes) {
    list.push_back(one_key("Exact", logic.type.batched ? Json{size.m, size.n, size.batch, size.k}
                                                       : Json{size.m, size.n, size.k}));
  }
  return list;
}

std::string config_text(const Logic& logic, std::span<const std::size_t> positions, const Json& problem_sizes,
                        std::string_view launcher) {
  Json group = Json::array();
  bool has_generated = false;
  for (const std::size_t position : positions) {
    const LogicSolution& solution = logic.solutions[position];
    if (solution.refusal) throw InputError("{}: {}", logic.place(solution), solution.refusal->what());
    group.push_back(config_parameters(solution.given));
    if (!launcher.empty()) group.back().erase("Launcher");
    has_generated = has_generated || !group.back().contains("CustomKernelName");
  }
  Json sweep;
  Json& fork = sweep["ForkParameters"] = Json::array();
  if (group.size() == 1) {
    for (const auto& [key, value] : group[0].items()) fork.push_back(one_key(key, Json::array({value})));
  } else {
    fork.push_back(one_key("Groups", Json::array({group})));
  }
  sweep["BenchmarkFinalParameters"] = Json::array({one_key("ProblemSizes", problem_sizes)});

  Json config;
  config["BenchmarkProblems"] = Json::array({Json::array({*logic.header.problem_type, sweep})});
  Json& header = config["LibraryLogic"];
  if (!logic.header.schedule.empty()) header["ScheduleName"] = logic.header.schedule;
  header["ArchitectureName"] = logic.architecture;
  if (!logic.header.device_names.empty()) header["DeviceNames"] = logic.header.device_names;
  header["LibraryType"] =
      name(logic.library_type == LibraryType::grid_based ? logic.library_type : LibraryType::equality);
  if (!launcher.empty() && has_generated) header["Launcher"] = launcher;
  return yaml_file(config, "");
}

Config config_of(const Logic& logic, const LogicChoice& choice, std::optional<Arch> arch,
                 std::string_view launcher) {
  Config all{.unused = {logic.unknown_keys.begin(), logic.unknown_keys.end()}};
  for (const std::size_t position : choice.positions_in(logic)) {
    const std::string text =
        config_text(logic, {&position, 1}, exact_sizes(logic, sizes_of(logic, position, choice)), launcher);
    Sweep& sweep = all.sweeps.emplace_back(parse_config(text, logic.file, arch).sweeps.at(0));
    sweep.place = logic.place(logic.solutions[position]);
  }
  return all;
}

}  // namespace heddle::tensile
