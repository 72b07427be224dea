#include "amd/selftest/selftest.h"

#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "amd/launch/hip_gpu.h"
#include "runtime/card_record.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/own_binary.h"
#include "support/process.h"
#include "support/spelling.h"
#include "support/text.h"
#include "support/version.h"

namespace heddle::amd::selftest {
namespace {

constexpr int kReportVersion = 1;
// These are in units of a part's time limit. PyTorch is slow to load, and the whole must take under five
// minutes even if every part hangs.
constexpr int kLimitsForTorch = 3;
constexpr int kLimitsForAll = 9;

using Seconds = std::chrono::duration<double>;

// Only what all cards of a model share: no serial number, and no place on the bus.
Json describe_card(hip::Gpu& gpu) {
  const hip::Properties& properties = gpu.properties();
  int version = 0;
  hip::check(hip::api().runtime_version(&version), "tell its version");
  Json json = result(Outcome::passed, fmt::format("{}, {} with {} compute units", properties.name.data(),
                                                  properties.arch.data(), gpu.compute_units()));
  json["model"] = properties.name.data();
  json["arch"] = name(gpu.arch());
  json["target"] = properties.arch.data();
  json["compute_units"] = gpu.compute_units();
  json["clock_mhz"] = properties.clock_khz / 1000;
  json["hip_version"] = version;
  json["target_is_overridden"] = !environment_variable("HSA_OVERRIDE_GFX_VERSION").empty();
  return json;
}

std::vector<std::string> command_for(const Part& part, const TestOptions& options) {
  const std::string ordinal = std::to_string(options.ordinal);
  if (!part.run) return {options.python, "-m", "heddle._against_torch", ordinal};
  std::vector<std::string> words = own_command(options.python);
  words.insert(words.end(), {"selftest", "--gpu", ordinal, "--in-process", std::string(part.name)});
  return words;
}

// The result is the last line of the output, since a driver may print there too. What it prints may name
// paths, so none of it goes into the report.
Json run_apart(const Part& part, const TestOptions& options, Seconds limit) {
  const auto [output, status] = run_process(command_for(part, options), limit);
  if (!status) return result(Outcome::timed_out, fmt::format("it was stopped after {:.1f} s", limit.count()));
  if (WIFSIGNALED(*status))
    return result(Outcome::crashed, fmt::format("it ended by signal {}", WTERMSIG(*status)));
  Json json = Json::parse(output.substr(output.rfind('\n', output.size() - 2) + 1), nullptr, false);
  if (json.is_object() && json["outcome"].is_string() && json["message"].is_string()) return json;
  return result(Outcome::crashed, fmt::format("it ended with status {} and no result", WEXITSTATUS(*status)));
}

// The result of a part that is not to be started, or else null. `earlier` are the results so far.
Json reason_to_omit(const Part& part, const TestOptions& options, const Json& earlier, Seconds left) {
  if (!earlier.empty() && !is_good(earlier.front()))
    return result(Outcome::not_run, "the card did not answer");
  if (!part.run && options.python.empty())
    return result(Outcome::skipped, "it needs the `heddle` command of the Python package");
  if (!part.run && !std::ranges::all_of(earlier, is_good))
    return result(Outcome::skipped, "another part has not passed");
  return left.count() > 0 ? Json() : result(Outcome::not_run, "the test's time was up");
}

}  // namespace

const std::vector<Part>& all_parts() {
  static const std::vector<Part> parts = [] {
    std::vector<Part> all = {{"card", "card", "The HIP runtime has a GPU that Heddle knows", describe_card}};
    for (const auto& more : {assumption_parts(), solution_parts()})
      all.insert(all.end(), more.begin(), more.end());
    all.push_back(
        {"pytorch", "pytorch", "Heddle is right on PyTorch's tensors, and is timed against it", {}});
    return all;
  }();
  return parts;
}

const Part& part_named(std::string_view name) {
  const auto found = std::ranges::find(all_parts(), name, &Part::name);
  if (found != all_parts().end()) return *found;
  std::vector<std::string_view> names;
  for (const Part& part : all_parts()) names.push_back(part.name);
  throw InputError("the self-test has no part '{}'{}", excerpt(name), did_you_mean(name, names));
}

Json run_here(const Part& part, int ordinal) {
  if (!part.run) throw InputError("Python runs that part: python -m heddle._against_torch {}", ordinal);
  try {
    return part.run(hip::Gpu::get(ordinal));
  } catch (const std::exception& error) {
    return result(Outcome::failed, error.what());
  }
}

Json run_all(const TestOptions& options) {
  std::vector<const Part*> chosen;
  for (const std::string& name : options.only) part_named(name);
  for (const Part& part : all_parts()) {
    if (chosen.empty() || options.only.empty() || std::ranges::count(options.only, part.name) > 0)
      chosen.push_back(&part);
  }
  const Seconds limit(options.part_seconds);
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return Seconds(std::chrono::steady_clock::now() - start); };
  Json results = Json::array();
  for (const Part* part : chosen) {
    options.progress(*part, results.size(), chosen.size());
    const Seconds before = elapsed();
    const Seconds left = kLimitsForAll * limit - before;
    Json found = reason_to_omit(*part, options, results, left);
    if (found.is_null())
      found = run_apart(*part, options, std::min(left, part->run ? limit : kLimitsForTorch * limit));
    if (results.empty() && found["outcome"] == "failed")
      throw NoDevice("{}", found["message"].get<std::string>());
    Json& entry = results.emplace_back(Json{{"name", part->name}, {"kind", part->kind}});
    entry.update(found);
    entry["seconds"] = std::round(100 * (elapsed() - before).count()) / 100;
  }
  return {{"format", "heddle-selftest"},
          {"version", kReportVersion},
          {"heddle", version_and_commit()},
          {"valid", std::ranges::all_of(results, is_good)},
          {"is_whole", chosen.size() == all_parts().size()},
          {"parts", results}};
}

void keep_record(const Json& report) {
  const Json& card = report["parts"].front();
  const Json& last = report["parts"].back();
  const bool passed = report["valid"];
  if (!is_good(card) || (passed && report["is_whole"] == false)) return;
  const bool is_timed = last["kind"] == "pytorch" && last["outcome"] == "passed";
  write_card_record(parse_arch(card["arch"].get<std::string>()), card["compute_units"],
                    {passed, is_timed ? std::make_shared<Json>(last) : nullptr});
}

}  // namespace heddle::amd::selftest
