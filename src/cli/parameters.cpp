// heddle parameters: prints the parameter table. Its text is docs/parameters.md.
#include "plan/parameters.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.h"

namespace heddle::cli {
namespace {

constexpr std::string_view kIntroduction = R"(# Parameters

Every solution parameter that a [config](configs.md) may name. `heddle parameters` prints this page from the
table in `src/plan/`. A default of -1 means that Heddle derives the value; a kernel's `parameters` show it.

Each pipeline treats a parameter in one of three ways:

- **honoured**: the value shapes the kernel. One that cannot be built is rejected, with the reason.
- **superseded**: it cannot change the result, and Heddle makes that choice itself. A kernel lists these.
- **refused**: the solution is rejected as `unsupported`, unless the value is the default or one in brackets.

A *spelling* stands for other parameters, and is treated as they are. `UseSubtileImpl` chooses between the two
AMD pipelines.
)";

std::string_view standing(const Parameter& parameter, Support support) {
  constexpr std::array<std::string_view, 3> kNames = {"honoured", "superseded", "refused"};
  return parameter.respell ? "spelling" : kNames.at(static_cast<int>(support));
}

std::string table_row(const Parameter& parameter) {
  std::string row = fmt::format("| {} | {} | {} | {} |", parameter.name, parameter.meaning,
                                parameter.domain.description(), to_string(parameter.fallback));
  for (const Support support : parameter.support) {
    row += fmt::format(" {}", standing(parameter, support));
    for (const ParameterValue& value : parameter.neutral)
      row += support == Support::refused ? " (" + to_string(value) + ")" : "";
    row += " |";
  }
  return row + "\n";
}

Json describe(const Parameter& parameter) {
  Json json;
  json["name"] = parameter.name;
  json["meaning"] = parameter.meaning;
  json["values"] = parameter.domain.description();
  json["default"] = std::visit([](const auto& value) { return Json(value); }, parameter.fallback);
  for (std::size_t i = 0; i < kPipelineNames.size(); ++i)
    json["pipelines"][std::string(kPipelineNames[i])] = standing(parameter, parameter.support[i]);
  return json;
}

class Parameters final : public Command {
 public:
  std::vector<Option> options() override { return {}; }

  Status run(Json& json, std::string& text) override {
    text = kIntroduction;
    std::string_view subject;
    for (const Parameter& parameter : parameter_table().rows()) {
      if (parameter.subject != subject) {
        subject = parameter.subject;
        text += fmt::format(
            "\n## {}\n\n| Name | Meaning | Values | Default | {} |\n| --- | --- | --- | --- | --- | --- | "
            "--- |\n",
            subject, fmt::join(kPipelineNames, " | "));
      }
      text += table_row(parameter);
      json["parameters"].push_back(describe(parameter));
    }
    return Status::done;
  }
};

const Registered<Parameters> parameters_command("parameters",
                                                "List every solution parameter and how Heddle treats it");

}  // namespace
}  // namespace heddle::cli
