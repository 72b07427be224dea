// The tree that hipBLASLt walks: the GPU, the transposes, the metric, the types and features, then the size.
// At each level it takes the first row that applies and yields a solution.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <tuple>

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

Json matching_node(std::vector<LibraryRow> rows, const char* distance) {
  std::ranges::stable_sort(rows, {}, &LibraryRow::sizes);
  Json node = {
      {"type", "Matching"}, {"distance", distance}, {"properties", Json::array()}, {"table", Json::array()}};
  for (const char* size : {"FreeSizeA", "FreeSizeB", "BatchSize", "BoundSize"})
    node["properties"].push_back({{"type", size}, {"index", 0}});
  for (const LibraryRow& row : rows)
    node["table"].push_back({{"key", row.sizes}, {"index", row.index}, {"speed", row.gflops}});
  return node;
}

Json size_node(const LibraryPart& part) {
  Json node = rows_node("Problem");
  Json& rows = node["rows"];
  if (!part.exact.empty())
    rows.push_back(tree_row(predicate("EqualityMatching", nullptr), matching_node(part.exact, "Equality")));
  if (!part.sizeless.empty()) {
    Json table = Json::array();
    for (const int index : part.sizeless) table.push_back({{"index", index}});
    rows.push_back(
        tree_row(predicate("FreeSizeMatching", nullptr), {{"type", "FreeSize"}, {"table", table}}));
  }
  if (!part.nearest.empty())
    rows.push_back(tree_row(predicate("TruePred", nullptr), matching_node(part.nearest, "GridBased")));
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

}  // namespace

std::vector<std::string> write_library_data(const std::vector<const LibraryPart*>& parts, bool lazy,
                                            const std::filesystem::path& folder) {
  // The particular before the general; but a plain GEMM before one whose longer name shows an epilogue, which
  // could serve the same problem more slowly.
  std::vector sorted = parts;
  std::ranges::sort(sorted, {}, [](const LibraryPart* part) {
    return std::tuple(part->arch, -part->compute_units, !part->cu_efficiency, part->stem.size(), part->stem);
  });
  if (!lazy) {
    write_data_file(folder / "TensileLibrary.dat", root_node(sorted, false), sorted);
    return {"TensileLibrary.dat"};
  }
  std::vector<std::string> names;
  std::map<Arch, std::vector<const LibraryPart*>> by_target;
  for (const LibraryPart* part : sorted) {
    write_data_file(folder / names.emplace_back(part->stem + ".dat"), size_node(*part), {&part, 1});
    by_target[part->arch].push_back(part);
  }
  for (const auto& [arch, its_parts] : by_target)
    write_data_file(folder / names.emplace_back(fmt::format("TensileLibrary_lazy_{}.dat", name(arch))),
                    root_node(its_parts, true), {});
  return names;
}

}  // namespace heddle::tensile
