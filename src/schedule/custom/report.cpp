// The verdict on a schedule file, as JSON and as text.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "schedule/custom/validate.h"
#include "support/text.h"

namespace heddle::schedule::custom {

namespace {

Json to_json(const Table& table, Entry entry, int index) {
  Json json;
  json["stream"] = table.streams[entry.stream].name;
  json["place"] = entry.place;
  json["index"] = index;
  return json;
}

Json to_json(const Table& table, const Error& error) {
  Json json;
  json["rule"] = name(error.rule);
  json["code_path"] = error.code_path;
  json["message"] = error.message;
  json["entries"] = Json::array();
  for (const Entry entry : error.entries) {
    json["entries"].push_back(
        to_json(table, entry, table.streams[entry.stream].on_path(error.code_path)[entry.place]));
  }
  json["nearest_legal"] =
      error.nearest_legal ? to_json(table, error.nearest_legal->entry, error.nearest_legal->index) : Json();
  return json;
}

std::string to_text(const Table& table, const Error& error) {
  std::string text = fmt::format("{}, code path {}: {}\n", name(error.rule), error.code_path, error.message);
  if (const auto& move = error.nearest_legal) {
    text += fmt::format("  the nearest legal index for {}[{}] is {}\n",
                        excerpt(table.streams[move->entry.stream].name), move->entry.place, move->index);
  } else if (!error.entries.empty()) {
    text +=
        "  no single move was found to mend it: add a wait or barrier, lower a count, or mend the others "
        "first\n";
  }
  return text;
}

}  // namespace

bool check_schedule_file(const std::filesystem::path& path, Json& json, std::string& text) {
  const Table table = read_table(JsonField::read(path));
  const std::vector<Error> errors = validate(table);
  json["valid"] = errors.empty();
  json["rules"] = Json::array();
  for (const Rule rule : table.rules) json["rules"].push_back(name(rule));
  json["errors"] = Json::array();
  for (const Error& error : errors) {
    json["errors"].push_back(to_json(table, error));
    text += to_text(table, error);
  }
  text += fmt::format("{}: {} under {} of the {} rules\n", path.string(),
                      errors.empty() ? "valid" : "invalid", table.rules.size(), kRuleNames.size());
  return errors.empty();
}

}  // namespace heddle::schedule::custom
