// Edits anyone's logic file, a list or a map, and changes no line that it need not. Solutions are added at
// the end and never removed, so all keep their indices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/json.h"
#include "tensile/logic.h"

namespace heddle::tensile {

class LogicEdit {
 public:
  // Throws an InputError.
  explicit LogicEdit(const std::filesystem::path& path);

  // The file as it was read. Its solutions and rows keep their positions.
  [[nodiscard]] const Logic& logic() const { return logic_; }
  // The keys of a solution, with those that it leaves to the file's DefaultSolution.
  [[nodiscard]] Json solution(std::size_t position) const;

  // Returns the solution's SolutionIndex here. One with the same parameters is not added again.
  int take_solution(const LogicEdit& from, std::size_t position);
  // Gives a solution those of `keys` that it lacks. Returns whether there were any.
  bool complete_solution(std::size_t position, const Json& keys);
  // Whether the solution with this SolutionIndex is that one of `other`.
  [[nodiscard]] bool is_same(int index, const LogicEdit& other, std::size_t position) const;

  struct Listing {
    std::size_t row;
    int winner;  // a SolutionIndex
    double gflops;
  };
  // Of the rows that list a size, the one that the loader takes: the fastest.
  [[nodiscard]] std::optional<Listing> listing_of(const LogicRow& size) const;
  // Makes a solution the winner of a size, in every row that lists it.
  void put_row(const LogicRow& size, int winner, double gflops);
  void set_library_type(LibraryType type);

  [[nodiscard]] std::size_t solution_count() const { return solutions_.size(); }
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] bool is_same_at(std::size_t own_position, const LogicEdit& other, std::size_t position) const;
  int append_solution(const LogicEdit& from, std::size_t position);

  std::string text_;
  Json root_;
  Logic logic_;
  Json solutions_;
  Json rows_;
  std::optional<LibraryType> new_type_;
  std::vector<LogicSolution> all_;                              // one for each of solutions_
  std::multimap<std::vector<std::int64_t>, Listing> listings_;  // by LogicRow::key()
  std::map<std::pair<std::string, std::size_t>, int> taken_;    // indices, by the other's file and position
};

}  // namespace heddle::tensile
