// Converts between settings and a back end's solution type, which has a typed field for each parameter that
// it honours. Such a type lists its pipelines in kPipelines, and says with pipeline() which one it asks for.
#pragma once

#include <string_view>

#include "parameters/settings.h"
#include "parameters/table.h"

namespace heddle {

// Throws a Rejection that names the setting, unless its value asks for nothing.
void refuse(const Setting& setting, const Pipeline& pipeline);

// The settings come from respelled().
template <typename Solution>
Solution with_respelled_fields(Solution base, const Settings& settings) {
  for (const auto& [parameter, value] : settings) {
    if (const auto& set = parameter->on(base.pipeline()).set) set(&base, value);
  }
  return base;
}

// `base` with every setting that it has a field for, whatever its pipeline makes of that.
template <typename Solution>
Solution with_every_field(const Solution& base, const Settings& given) {
  return with_respelled_fields(base, respelled(given));
}

// `base` with the settings that its pipeline honours. A refused one throws a Rejection that names it.
template <typename Solution>
Solution make_solution(const Settings& given, const Solution& base = {}) {
  const Settings settings = respelled(given);
  Solution solution = with_respelled_fields(base, settings);
  const Pipeline& pipeline = solution.pipeline();
  for (const Setting& setting : settings) {
    const Treatment& treatment = setting.parameter->on(pipeline);
    if (treatment.support == Support::refused) refuse(setting, pipeline);
    if (treatment.support != Support::honoured && treatment.set)
      treatment.set(&solution, treatment.get(&base));
  }
  return solution;
}

enum class Defaults : std::uint8_t { included, left_out };

// The parameters that the solution's pipeline honours. make_solution() turns them back into the solution.
template <typename Solution>
Settings honoured_settings(const Solution& solution, Defaults defaults = Defaults::included) {
  std::vector<Setting> settings;
  for (const Parameter& parameter : parameter_table().rows()) {
    const Treatment& treatment = parameter.on(solution.pipeline());
    if (treatment.support != Support::honoured) continue;
    if (defaults == Defaults::included || !treatment.is_default(&solution))
      settings.push_back({&parameter, treatment.get(&solution)});
  }
  return Settings(std::move(settings));
}

template <typename Solution>
bool differs_from_default(std::string_view name, const Solution& solution) {
  return !parameter_table().named(name).on(solution.pipeline()).is_default(&solution);
}

}  // namespace heddle
