// Parses the command line, runs one command, and turns its outcome into output and an exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command.h"

namespace heddle::cli {

std::vector<CommandEntry>& commands() {
  static std::vector<CommandEntry> entries;
  return entries;
}

namespace {

void declare(CLI::App& app, const Option& option) {
  const auto add = [&]<typename T>(T* value) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.names, *value, option.help);
    } else {
      return app.add_option(option.names, *value, option.help);
    }
  };
  CLI::Option* added = std::visit(add, option.value)->required(option.required);
  // A repeatable flag takes one value each time, so that positional arguments may follow it.
  if (option.names.starts_with('-')) added->allow_extra_args(false);
}

void print(const Json& json, const std::map<std::string, LongList>& long_lists = {}) {
  const std::string object = json.dump(1, ' ', false, Json::error_handler_t::replace);
  if (long_lists.empty() || json.empty()) {
    std::cout << object << '\n';
    return;
  }
  std::cout << object.substr(0, object.rfind('\n'));
  for (const auto& [key, list] : long_lists) {
    std::cout << ",\n \"" << key << "\": ";
    list.print(std::cout);
  }
  std::cout << "\n}\n";
}

Status run(int argc, char** argv, bool as_json) {
  CLI::App app("Generates, checks and explains GPU matrix-multiply kernels.", "heddle");
  app.set_version_flag("--version", HEDDLE_VERSION);
  app.require_subcommand(1);
  std::ranges::sort(commands(), {}, &CommandEntry::name);
  std::map<std::string, std::unique_ptr<Command>> by_name;
  for (const CommandEntry& entry : commands()) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
    by_name[entry.name] = entry.make();
    for (const Option& option : by_name[entry.name]->options()) declare(*subcommand, option);
    subcommand->add_flag("--json")->description("Print one JSON object instead of text");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return Status::done;
  }
  Json json = Json::object();
  std::string text;
  Command& command = *by_name.at(app.get_subcommands().front()->get_name());
  command.as_json = as_json;
  const Status status = command.run(json, text);
  if (as_json) {
    print(json, command.long_lists);
  } else {
    std::cout << text;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the report to standard output");
  return status;
}

}  // namespace
}  // namespace heddle::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only printing the error can throw
  using namespace heddle::cli;
  // Known before parsing, so that a mistake in the arguments is reported as JSON too.
  const bool as_json = std::any_of(argv, argv + argc, [](std::string_view word) { return word == "--json"; });
  try {
    return static_cast<int>(run(argc, argv, as_json));
  } catch (const std::exception& error) {
    if (as_json) {
      print({{"error", true}, {"message", error.what()}});
    } else {
      std::cerr << "heddle: " << error.what() << '\n';
    }
    return static_cast<int>(Status::bad_input);
  }
}
