// What a command of the `heddle` program is. Each file in this folder defines one and registers it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "cli/long_list.h"
#include "support/json.h"

namespace heddle::cli {

// One argument, described as data so that only program.cpp compiles the parser.
struct Option {
  std::string names;  // "-o,--output", or a bare word for a positional argument
  std::variant<bool*, int*, std::int64_t*, double*, std::string*, std::vector<std::string>*> value;
  std::string help;
  bool required = false;
  bool is_greedy = false;  // a flag that takes all the words that follow it
};

enum class Status { done = 0, wrong = 1, bad_input = 2 };

class Command {
 public:
  virtual ~Command() = default;

  // The arguments, bound to the command's members. Every command also takes --json.
  virtual std::vector<Option> options() = 0;

  // Fills in both reports; the program prints the one asked for. Bad input is thrown as an InputError.
  virtual Status run(Json& json, std::string& text) = 0;

  // For a command whose report grows with its input. It prints its text as it goes, unless `as_json`.
  bool as_json = false;
  std::map<std::string, LongList> long_lists;  // further members of the JSON object
};

struct CommandEntry {
  std::string name;
  std::string summary;
  std::function<std::unique_ptr<Command>()> make;
};

std::vector<CommandEntry>& commands();

// A constant of this type at namespace scope adds a command to the program.
template <typename T>
struct Registered {
  Registered(const char* name, const char* summary) {
    commands().push_back({name, summary, [] { return std::make_unique<T>(); }});
  }
};

}  // namespace heddle::cli
