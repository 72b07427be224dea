// Parses the command line, runs one command, and turns its outcome into output and an exit status.
#include "cli/program.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "support/error.h"
#include "support/spelling.h"
#include "support/text.h"
#include "support/version.h"

namespace heddle::cli {

std::vector<CommandEntry>& commands() {
  static std::vector<CommandEntry> entries;
  return entries;
}

std::vector<Mode>& modes() {
  static std::vector<Mode> all;
  return all;
}

std::string& python_interpreter() {
  static std::string path;
  return path;
}

namespace {

void declare(CLI::App& app, const Option& option) {
  const auto add = [&]<typename T>(T* value) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.names, *value, option.help);
    } else if constexpr (std::is_arithmetic_v<T>) {
      // CLI11's own conversion follows the locale.
      const auto read = [value](const CLI::results_t& words) {
        const std::string_view word = words.front();
        const std::optional<T> number = number_in<T>(word.substr(word.starts_with('+') ? 1 : 0));
        *value = number.value_or(*value);
        return number.has_value();
      };
      return app.add_option(option.names, CLI::callback_t(read), option.help)
          ->type_name(std::is_integral_v<T> ? "INT" : "FLOAT");
    } else {
      return app.add_option(option.names, *value, option.help);
    }
  };
  CLI::Option* added = std::visit(add, option.value)->required(option.required);
  // A repeatable flag takes one value each time, so that positional arguments may follow it.
  if (option.names.starts_with('-')) added->allow_extra_args(option.is_greedy);
}

void print(std::ostream& out, const Json& json, const std::map<std::string, LongList>& long_lists = {}) {
  const std::string object = serialised(json, 1);
  if (long_lists.empty() || json.empty()) {
    out << object << '\n';
    return;
  }
  out << object.substr(0, object.rfind('\n'));
  for (const auto& [key, list] : long_lists) {
    out << ",\n \"" << key << "\": ";
    list.print(out);
  }
  out << "\n}\n";
}

Status run(const std::vector<std::string>& words, bool as_json, std::ostream& out) {
  CLI::App app("Generates, checks and explains GPU matrix-multiply kernels.", "heddle");
  app.set_version_flag("--version", version_and_commit());
  app.require_subcommand(1);
  std::vector<CommandEntry> entries = commands();
  std::ranges::sort(entries, {}, &CommandEntry::name);
  std::map<std::string, std::unique_ptr<Command>> by_name;
  std::map<const Mode*, std::string> mode_values;
  for (const CommandEntry& entry : entries) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
    by_name[entry.name] = entry.make();
    if (std::ranges::count(words, entry.name) == 0) continue;  // declaring every flag takes a millisecond
    for (const Option& option : by_name[entry.name]->options()) declare(*subcommand, option);
    for (const Mode& mode : modes()) {
      if (mode.command == entry.name) declare(*subcommand, {mode.flag, &mode_values[&mode], mode.help});
    }
    subcommand->add_flag("--json")->description("Print one JSON object instead of text");
  }
  if (!words.empty() && !words.front().starts_with('-') && !by_name.contains(words.front())) {
    std::vector<std::string_view> names;
    for (const CommandEntry& entry : entries) names.push_back(entry.name);
    throw InputError("unknown command {}{}", excerpt(words.front()), did_you_mean(words.front(), names));
  }
  try {
    if (words.empty()) throw CLI::CallForHelp();
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& help) {
    app.exit(help, out);
    return words.empty() ? Status::bad_input : Status::done;
  }
  Json json = Json::object();
  std::string text;
  Command& command = *by_name.at(app.get_subcommands().front()->get_name());
  command.as_json = as_json;
  const auto mode =
      std::ranges::find_if(mode_values, [](const auto& given) { return !given.second.empty(); });
  const Status status = mode == mode_values.end() ? command.run(json, text)
                                                  : mode->first->run(mode->second, command, json, text);
  if (as_json) {
    print(out, json, command.long_lists);
  } else {
    out << text;
  }
  if (!out.flush()) throw std::runtime_error("cannot write the report to standard output");
  return status;
}

}  // namespace

int run_program(const std::vector<std::string>& words, std::ostream& out) {
  // Known before parsing, so that a mistake in the arguments is reported as JSON too.
  const bool as_json = std::ranges::count(words, "--json") > 0;
  try {
    return static_cast<int>(run(words, as_json, out));
  } catch (const std::exception& error) {
    end_if_signalled();
    if (as_json) print(out, {{"error", true}, {"message", error.what()}});
    if (!as_json || !out.flush()) std::cerr << "heddle: " << error.what() << '\n';
    return static_cast<int>(Status::bad_input);
  }
}

}  // namespace heddle::cli
