// Holds a table to the rules of docs/custom-schedules.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "schedule/custom/timeline.h"
#include "support/json.h"

namespace heddle::schedule::custom {

// Puts one entry at another index, and with it those of its stream that would otherwise be out of order.
struct Move {
  Entry entry;
  int index = 0;
};

struct Error {
  Rule rule = Rule::shape;
  int code_path = 0;
  std::string message;
  std::vector<Entry> entries;  // the one at fault first; none if a whole stream or field is
  std::optional<Move> nearest_legal;
};

// The errors under the table's rules, the first 256 at most, without `nearest_legal`.
std::vector<Error> find_errors(const Table& table);

// Adds to each error the shortest move, of an entry that it names, that ends it and causes no other.
std::vector<Error> validate(const Table& table);

void apply(Table& table, int code_path, Move move);

// `heddle check --schedule FILE`: fills in both reports and returns whether the table is valid. Throws an
// InputError for a malformed file.
bool check_schedule_file(const std::filesystem::path& path, Json& json, std::string& text);

}  // namespace heddle::schedule::custom
