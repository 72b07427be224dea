// The tree that hipBLASLt walks: the GPU, the transposes, the metric, the types and features, then the size.
// At each level it takes the first row that applies and yields a solution.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <tuple>
#include <utility>

#include "support/files.h"
#include "support/msgpack.h"
#include "tensile/library/records.h"

namespace heddle::tensile {
namespace {

using Parts = std::span<const LibraryPart* const>;

Json tree_row(const Json& condition, Json library) {
  Json row = {{"predicate", condition}, {"library", nullptr}};
  row["library"] = std::move(library);
  return row;
}

Json rows_node(const char* type) { return {{"type", type}, {"rows", Json::array()}}; }

// The library under the last row of `node`, which is added first unless it has that condition already.
Json& under_row(Json& node, const Json& condition, const Json& empty) {
  Json& rows = node["rows"];
  if (rows.empty() || rows.back()["predicate"] != condition) rows.push_back(tree_row(condition, empty));
  return rows.back()["library"];
}

// A Range has two numbers for each size.
Json matching_node(std::vector<LogicRow> rows, std::string_view distance, int numbers) {
  Json node = {
      {"type", "Matching"}, {"distance", distance}, {"properties", Json::array()}, {"table", Json::array()}};
  for (const char* size : {"FreeSizeA", "FreeSizeB", "BatchSize", "BoundSize"}) {
    for (int i = 0; i < numbers; ++i) node["properties"].push_back({{"type", size}, {"index", 0}});
  }
  for (LogicRow& row : rows) std::fill(row.sizes.begin() + 4L * numbers, row.sizes.end(), 0);
  std::ranges::stable_sort(rows, {}, &LogicRow::sizes);
  for (const LogicRow& row : rows) {
    node["table"].push_back({{"key", std::vector(row.sizes.begin(), row.sizes.begin() + 4L * numbers)},
                             {"index", row.winner},
                             {"speed", row.gflops}});
  }
  return node;
}

Json table_node(LibraryType kind, const std::vector<LogicRow>& rows) {
  const std::string_view name = kLibraryTypeNames.at(static_cast<std::size_t>(kind));
  if (has_sizes(kind)) return matching_node(rows, name, kind == LibraryType::range ? 2 : 1);
  Json table = Json::array();
  for (const LogicRow& row : rows)
    table.push_back(kind == LibraryType::prediction ? Json(row.winner) : Json{{"index", row.winner}});
  return {{"type", name}, {"table", table}};
}

Json size_node(const LibraryPart& part) {
  Json node = rows_node("Problem");
  for (const auto& [kind, rows] : part.tables) {
    const std::string condition =
        kind == LibraryType::grid_based && !part.is_of_2026()
            ? "TruePred"
            : fmt::format("{}Matching", kLibraryTypeNames.at(static_cast<std::size_t>(kind)));
    node["rows"].push_back(tree_row(predicate(condition, nullptr), table_node(kind, rows)));
  }
  return node;
}

// `parts` are sorted, so those that share a row are neighbours.
Json root_node(Parts parts, bool lazy) {
  Json root = rows_node("Hardware");
  for (const LibraryPart* part : parts) {
    const Json empty_map = {
        {"type", "ProblemMap"}, {"property", {{"type", "OperationIdentifier"}}}, {"map", Json::object()}};
    Json& by_metric =
        under_row(root, hardware_predicate(*part), empty_map)["map"][operation_identifier(part->type)];
    if (by_metric.is_null()) by_metric = rows_node("Problem");
    Json& by_type =
        under_row(by_metric, predicate(part->cu_efficiency ? "CUEfficiency" : "TruePred", nullptr),
                  rows_node("Problem"));
    by_type["rows"].push_back(tree_row(predicate("And", type_predicates(*part)),
                                       lazy ? predicate("Placeholder", part->stem) : size_node(*part)));
  }
  return root;
}

void write_data_file(const std::filesystem::path& path, Json tree, Parts with_solutions) {
  std::size_t count = 0;
  for (const LibraryPart* part : with_solutions) count += part->solutions.size();
  Json members;
  members["library"] = std::move(tree);
  update_file(path, [&](std::ostream& out) {
    out << msgpack_with_open_array(std::move(members), "solutions", count);
    for (const LibraryPart* part : with_solutions) {
      for (const LibrarySolution& entry : part->solutions) out << to_msgpack(solution_record(*part, entry));
    }
  });
}

// Which part has a solution: the first index of each run of them, and the part's name.
void write_mapping(const std::filesystem::path& path, Parts parts) {
  std::map<int, std::string_view> firsts;
  for (const LibraryPart* part : parts) {
    for (int next = -1; const LibrarySolution& entry : part->solutions) {
      if (std::exchange(next, entry.index + 1) != entry.index) firsts[entry.index] = part->stem;
    }
  }
  Json mapping = Json::object();
  for (const auto& [index, stem] : firsts) mapping[std::to_string(index)] = stem;
  update_file(path, [&](std::ostream& out) { out << to_msgpack(mapping); });
}

std::string root_name(const LibraryPart& part, bool lazy) {
  if (!lazy && !part.is_of_2026()) return "TensileLibrary.dat";
  return fmt::format("TensileLibrary_{}{}.dat", lazy ? "lazy_" : "", name(part.arch));
}

}  // namespace

std::vector<std::string> write_library_data(const std::vector<const LibraryPart*>& parts, bool lazy,
                                            const std::filesystem::path& folder) {
  // The particular before the general; but a plain GEMM before one whose longer name shows an epilogue, which
  // could serve the same problem more slowly.
  std::vector sorted = parts;
  std::ranges::sort(sorted, {}, [](const LibraryPart* part) {
    return std::tuple(part->arch, -part->compute_units, !part->cu_efficiency, part->stem.size(), part->stem);
  });
  std::vector<std::string> names;
  std::map<std::string, std::vector<const LibraryPart*>> by_root;
  for (const LibraryPart* part : sorted) {
    if (lazy) write_data_file(folder / names.emplace_back(part->stem + ".dat"), size_node(*part), {&part, 1});
    by_root[root_name(*part, lazy)].push_back(part);
  }
  for (const auto& [root, its_parts] : by_root) {
    if (const LibraryPart& any = *its_parts.front(); lazy && any.is_of_2026()) {
      write_mapping(
          folder / names.emplace_back(fmt::format("TensileLiteLibrary_lazy_{}_Mapping.dat", name(any.arch))),
          its_parts);
    }
    write_data_file(folder / names.emplace_back(root), root_node(its_parts, lazy),
                    lazy ? Parts() : its_parts);
  }
  return names;
}

}  // namespace heddle::tensile
