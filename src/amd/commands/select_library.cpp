// heddle select --library: which solution hipBLASLt would take from a library, or from a tree of logic files.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "amd/library/folder.h"
#include "amd/library/hipblaslt/pick.h"
#include "amd/library/hipblaslt/tree.h"
#include "amd/library/logic_tree.h"
#include "amd/target/target.h"
#include "amd/workflows/source_tree.h"
#include "cli/select.h"
#include "support/files.h"
#include "workflows/selection.h"

namespace heddle::amd {
namespace {

namespace fs = std::filesystem;

struct LibraryRoot {
  Arch arch;
  fs::path file;
};

// `folder` may be a build's output, the folder `library` in it, or a target's folder in that.
std::vector<LibraryRoot> roots_in(const fs::path& folder) {
  std::vector<LibraryRoot> roots;
  for (const Arch arch : supported_archs()) {
    for (const fs::path& place :
         {folder / "library" / name(arch), folder / "library", folder / name(arch), folder}) {
      const std::string root = hipblaslt::find_root(place, arch);
      if (root.empty()) continue;
      roots.push_back({arch, place / root});
      break;
    }
  }
  return roots;
}

// Each of these two fills in the report, if anything is picked.

void pick_from_library(const fs::path& root, const hipblaslt::LibraryCall& call, Json& json) {
  std::map<fs::path, Json> files;
  fs::path latest;
  const auto load = [&](const fs::path& file) -> const Json& {
    if (!files.contains(latest = file))
      files[file] = Json::from_msgpack(read_file(file, tensile::kMaxLogicBytes));
    return files[file];
  };
  const auto load_part = [&](const std::string& stem) -> const Json& {
    return load(root.parent_path() / (stem + ".dat"));
  };
  try {
    const std::optional<hipblaslt::Pick> pick = hipblaslt::pick_solution(load(root), load_part, call);
    if (!pick) return;
    const int index = pick->record.at("index").get<int>();
    const std::string file = logic_file_of(root.parent_path(), call.arch, index);
    json = {{"kernel", pick->record.at("kernelName")},
            {"logic_file", file.empty() ? Json() : Json(file)},
            {"logic_index", pick->record.value("libraryLogicIndex", Json())},
            {"index", index},
            {"reason", pick->reason},
            {"certain", pick->row.has_value()},
            {"passed_over", pick->passed_over}};
  } catch (const InputError& error) {
    throw InputError("{}: {}", root.string(), error.what());
  } catch (const std::exception& error) {
    throw InputError("{}: it is damaged ({})", latest.string(), error.what());
  }
}

void pick_from_logic(const fs::path& folder, const hipblaslt::LibraryCall& call, Json& json) {
  const LibraryDefaults defaults(folder, call.arch);
  LogicTree logic({.logic = folder, .custom_kernels = defaults.custom_kernels, .loader = defaults.loader});
  const std::optional<LogicPick> pick = logic.pick(call.arch, call.compute_units, call.problem);
  if (!pick) return;
  json = {{"kernel", pick->kernel},
          {"logic_file", pick->logic->file},
          {"logic_index", pick->solution->index},
          {"reason", pick->reason},
          {"certain", has_sizes(pick->logic->library_type)},
          {"passed_over", pick->passed_over}};
  if (!pick->why_not_built.empty()) json["why_not_built"] = pick->why_not_built;
}

// The one target of a built library, or of logic files.
Arch only_target(const fs::path& folder, std::span<const LibraryRoot> roots) {
  std::set<std::string> names;
  for (const LibraryRoot& root : roots) names.emplace(name(root.arch));
  if (roots.empty()) {
    for (const tensile::Logic& header : read_logic_headers({.logic = folder}))
      names.insert(header.architecture);
  }
  if (names.size() != 1)
    throw InputError("{} has several targets, {}; pass --arch", folder.string(), fmt::join(names, ", "));
  return parse_arch(*names.begin());
}

cli::Status select_from_library(const std::string& folder, cli::Command& select, Json& json,
                                std::string& text) {
  if (!select.value_of<std::string>("--solution").empty() || select.value_of<bool>("--batch-invariant") ||
      !select.value_of<std::vector<std::string>>("--tuning").empty())
    throw InputError("--solution, --batch-invariant and --tuning do not steer hipBLASLt; leave them out");
  if (select.value_of<std::string>("--size").empty()) throw InputError("--library needs a --size");
  if (!fs::exists(folder)) throw InputError("--library: there is no folder {}", folder);
  const std::vector<LibraryRoot> roots = roots_in(folder);
  const auto& target = select.value_of<std::string>("--arch");
  const Arch arch = target.empty() ? only_target(folder, roots) : parse_arch(target);
  const auto root = std::ranges::find(roots, arch, &LibraryRoot::arch);
  if (!is_supported(arch) || (root == roots.end() && !roots.empty()))
    throw InputError("{} has no library for {}", folder, name(arch));
  const hipblaslt::LibraryCall call{arch, select.value_of<int>("--compute-units"),
                                    cli::selected_problem(select, arch)};
  check_compute_units(call.compute_units);

  json = {{"kernel", nullptr}, {"reason", "no table has a solution for this call"}};
  roots.empty() ? pick_from_logic(folder, call, json) : pick_from_library(root->file, call, json);
  const auto reason = json["reason"].get<std::string>();
  if (json["kernel"].is_null()) {
    text = fmt::format("No solution is left: {}.\n", reason);
    return cli::Status::wrong;
  }
  const Json& file = json["logic_file"];
  text = fmt::format(
      "{}\n  solution {} of {}\n  {}\n", json["kernel"].get<std::string>(), json["logic_index"].dump(),
      file.is_null() ? "a logic file that the library does not name" : file.get<std::string>(), reason);
  if (json.contains("why_not_built"))
    text += fmt::format("  a library that Heddle builds lacks it: {}\n",
                        json["why_not_built"].get<std::string>());
  for (const Json& loser : json["passed_over"])
    text += fmt::format("  passed over: {}\n", loser.get<std::string>());
  return cli::Status::done;
}

const cli::RegisteredMode library_mode(
    {"select", "--library",
     "Instead, say what hipBLASLt picks from this built library or folder of logic files",
     select_from_library});

}  // namespace
}  // namespace heddle::amd
