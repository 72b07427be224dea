#include "plan/settings.h"

#include "plan/parameters.h"
#include "support/error.h"
#include "support/text.h"

namespace heddle {
namespace {

// `given` in the parameters that other spellings stand for.
std::vector<Setting> respelled(const Settings& given) {
  Settings all = given;
  for (const auto& [parameter, value] : given) {
    if (parameter->respell) parameter->respell(value, all);
  }
  std::vector<Setting> plain(all.begin(), all.end());
  std::erase_if(plain, [](const Setting& setting) { return static_cast<bool>(setting.parameter->respell); });
  return plain;
}

bool is_neutral(const Setting& setting) {
  const Parameter& parameter = *setting.parameter;
  return setting.value == parameter.fallback || std::ranges::count(parameter.neutral, setting.value) > 0;
}

}  // namespace

Setting make_setting(std::string_view name, const ParameterValue& value) {
  const Parameter& parameter = parameter_table().named(name);
  return {&parameter, parameter.domain.admit(name, value)};
}

void Settings::put(const Setting& setting) {
  const auto found = std::ranges::find(settings_, setting.parameter, &Setting::parameter);
  if (found == settings_.end()) {
    settings_.push_back(setting);
  } else {
    *found = setting;
  }
}

const ParameterValue* Settings::find(std::string_view name) const {
  const auto found = std::ranges::find(settings_, &parameter_table().named(name), &Setting::parameter);
  return found == settings_.end() ? nullptr : &found->value;
}

Solution make_solution(Arch arch, const Settings& given, const Solution& base) {
  const std::vector<Setting> settings = respelled(given);
  Solution solution = base;
  for (const auto& [parameter, value] : settings) {
    if (parameter->set) parameter->set(solution, value);
  }
  const Pipeline pipeline = pipeline_of(arch, solution);
  for (const Setting& setting : settings) {
    const Parameter& parameter = *setting.parameter;
    const Support support = parameter.support_on(pipeline);
    if (support == Support::refused && !is_neutral(setting)) {
      reject_unsupported("{} {} is not supported by the {} pipeline; leave it out or use {}", parameter.name,
                         excerpt(to_string(setting.value)), kPipelineNames.at(static_cast<int>(pipeline)),
                         to_string(parameter.fallback));
    }
    if (support != Support::honoured && parameter.set) parameter.set(solution, parameter.get(base));
  }
  return solution;
}

Settings honoured_settings(Arch arch, const Solution& solution) {
  const Pipeline pipeline = pipeline_of(arch, solution);
  Settings settings;
  for (const Parameter& parameter : parameter_table().rows()) {
    if (parameter.support_on(pipeline) == Support::honoured)
      settings.put({&parameter, parameter.get(solution)});
  }
  return settings;
}

Settings without_defaults(const Settings& settings) {
  Settings chosen;
  for (const Setting& setting : settings) {
    if (setting.value != setting.parameter->fallback) chosen.put(setting);
  }
  return chosen;
}

std::vector<std::string> superseded_names(Arch arch, const Solution& solution, const Settings& given) {
  const Pipeline pipeline = pipeline_of(arch, solution);
  std::vector<std::string> names;
  for (const Setting& setting : respelled(given)) {
    if (setting.parameter->support_on(pipeline) == Support::superseded)
      names.push_back(setting.parameter->name);
  }
  return names;
}

std::string to_string(const Settings& settings) {
  std::string text;
  for (const auto& [parameter, value] : settings) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", parameter->name, excerpt(to_string(value)));
  }
  return text;
}

}  // namespace heddle
