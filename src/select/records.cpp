#include "select/records.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "plan/kernel_name.h"
#include "plan/settings_json.h"
#include "select/modes.h"
#include "support/error.h"
#include "support/folders.h"
#include "support/json_field.h"

namespace heddle::select {
namespace {

constexpr std::string_view kFormat = "heddle-tuning";

std::vector<Record> records_of_environment() {
  std::vector<std::filesystem::path> paths;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(installed_records_folder(), absent)) {
    if (entry.path().extension() == ".json") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  const char* variable = std::getenv("HEDDLE_TUNING");
  std::istringstream named(variable != nullptr ? variable : "");
  for (std::string path; std::getline(named, path, ':');) {
    if (!path.empty()) paths.emplace_back(path);
  }
  std::vector<Record> records;
  for (const auto& path : paths) std::ranges::move(read_records(path), std::back_inserter(records));
  return records;
}

struct RecordsInUse {
  std::mutex mutex;
  std::shared_ptr<const std::vector<Record>> records =
      std::make_shared<std::vector<Record>>(records_of_environment());

  static RecordsInUse& get() {
    static RecordsInUse instance;
    return instance;
  }
};

}  // namespace

std::string product_name(const ProblemType& type) {
  return problem_type_name(
      {.operands = type.operands, .output = type.output, .compute = type.compute, .use_beta = false});
}

Json to_json(const Record& record) {
  Json json;
  json["arch"] = name(record.arch);
  json["product"] = record.product;
  json["type"] = record.type;
  json["size"] = size_text(record.shape);
  json["parameters"] = heddle::to_json(record.parameters);
  json["estimate"] = record.is_estimate;
  if (!record.is_estimate) json["microseconds"] = record.microseconds;
  return json;
}

Record read_record(const JsonField& field) {
  Record record{.arch = static_cast<Arch>(field["arch"].choice(kArchNames)),
                .product = field["product"].string(),
                .type = field["type"].string(),
                .parameters = read_settings(field["parameters"]),
                .is_estimate = field["estimate"].boolean()};
  const std::string size = field["size"].string();
  try {
    record.shape = parse_size(size);
  } catch (const InputError& error) {
    field["size"].fail(error.what());
  }
  if (!record.is_estimate) record.microseconds = field["microseconds"].number();
  return record;
}

std::string records_text(std::span<const Record> records) {
  std::string text =
      fmt::format(R"({{"format": "{}", "version": {}, "records": [)", kFormat, kRecordsVersion);
  for (const Record& record : records)
    text += (&record == records.data() ? "\n " : ",\n ") + to_json(record).dump();
  return text + "\n]}\n";
}

std::vector<Record> read_records(const std::filesystem::path& path) {
  const JsonField root =
      JsonField::read(std::filesystem::is_directory(path) ? path / kRecordsFile : path, kMaxRecordsBytes);
  if (root["format"].string() != kFormat) root["format"].fail("these are not tuning records");
  if (const int version = root["version"].integer(); version != kRecordsVersion) {
    root["version"].fail(fmt::format("this Heddle reads version {}, not {}", kRecordsVersion, version));
  }
  std::vector<Record> records;
  for (const JsonField& field : root["records"].list()) records.push_back(read_record(field));
  return records;
}

std::filesystem::path installed_records_folder() {
  const std::filesystem::path data = data_folder();
  return data.empty() ? data : data / "tuning";
}

std::shared_ptr<const std::vector<Record>> records_in_use() {
  RecordsInUse& in_use = RecordsInUse::get();
  const std::scoped_lock lock(in_use.mutex);
  return in_use.records;
}

std::size_t load_records(const std::filesystem::path& path) {
  const std::vector<Record> more = read_records(path);
  RecordsInUse& in_use = RecordsInUse::get();
  const std::scoped_lock lock(in_use.mutex);
  auto all = std::make_shared<std::vector<Record>>(*in_use.records);
  all->insert(all->end(), more.begin(), more.end());
  in_use.records = std::move(all);
  advance_epoch();
  return more.size();
}

}  // namespace heddle::select
