// Tuning records: for a problem, the parameters that won it (docs/tuning.md). They name parameters, never a
// place in a list of kernels, so they outlive the build that wrote them.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plan/settings.h"
#include "problem/problem.h"
#include "support/json.h"

namespace heddle {
class JsonField;
}

namespace heddle::select {

inline constexpr int kRecordsVersion = 1;
inline constexpr std::string_view kRecordsFile = "tuning.json";
inline constexpr std::size_t kMaxRecordsBytes = std::size_t{64} << 20;

struct Record {
  Arch arch = Arch::gfx950;
  std::string product;  // product_name() of the problem's type
  std::string type;     // problem_type_name(), with the epilogue
  Shape shape;          // only its sizes count
  Settings parameters;  // those that are not at their defaults
  bool is_estimate = true;
  double microseconds = 0;  // if it was measured
};

// What records must share to serve each other's problems: the layouts, and the input and output types.
std::string product_name(const ProblemType& type);

Json to_json(const Record& record);
Record read_record(const JsonField& field);

std::string records_text(std::span<const Record> records);
// `path` is a file, or a folder that `heddle tune` wrote. Throws an InputError.
std::vector<Record> read_records(const std::filesystem::path& path);

// Where `heddle tune --install` puts records for every process of this user.
std::filesystem::path installed_records_folder();

// The records that choose() consults: the installed ones, those of the paths in $HEDDLE_TUNING, and then
// those that were loaded. Of two for one problem, the later wins. Both are thread safe.
std::shared_ptr<const std::vector<Record>> records_in_use();
std::size_t load_records(const std::filesystem::path& path);

}  // namespace heddle::select
