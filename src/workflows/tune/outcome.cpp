#include "workflows/tune/outcome.h"

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/files.h"
#include "support/json_field.h"

namespace heddle::tune {
namespace {

constexpr int kOutcomeVersion = 1;

Outcome outcome_in(const JsonField& root) {
  if (root["version"].integer() != kOutcomeVersion) root["version"].fail("another version");
  Outcome outcome{.kernel = root["kernel"].string(),
                  .cost = root["cost"].number(),
                  .is_verified = root["verified"].boolean(),
                  .reason = root["reason"].string(),
                  .contenders = root["contenders"].integer()};
  if (const auto winner = root.find("winner")) outcome.winner = select::read_record(*winner);
  for (const JsonField& trial : root["trials"].list()) {
    outcome.trials.push_back(
        {trial["kernel"].string(), trial["cost"].number(), trial["microseconds"].number()});
  }
  for (const JsonField& fault : root["faults"].list()) outcome.faults.push_back(fault.string());
  return outcome;
}

}  // namespace

void save_outcome(const std::filesystem::path& path, const Outcome& outcome) {
  Json json;
  json["format"] = "heddle-tuned-size";
  json["version"] = kOutcomeVersion;
  if (outcome.winner) json["winner"] = to_json(*outcome.winner);
  json["kernel"] = outcome.kernel;
  json["cost"] = outcome.cost;
  json["verified"] = outcome.is_verified;
  json["reason"] = outcome.reason;
  json["contenders"] = outcome.contenders;
  json["faults"] = outcome.faults;
  json["trials"] = Json::array();
  for (const Trial& trial : outcome.trials) {
    Json& item = json["trials"].emplace_back();
    item["kernel"] = trial.kernel;
    item["cost"] = trial.cost;
    item["microseconds"] = trial.microseconds;
  }
  write_file(path, json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

std::optional<Outcome> load_outcome(const std::filesystem::path& path) {
  try {
    return outcome_in(JsonField::read(path));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace heddle::tune
