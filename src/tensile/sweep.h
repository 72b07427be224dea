// Reads a sweep's solutions: the product of its parameters' values, expanded one solution at a time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "parameters/settings.h"

namespace heddle::tensile {

struct Node;

inline constexpr std::uint64_t kMaxSolutions = 1'000'000'000'000;  // in one sweep

// Both throw an InputError that names the node's line.
const Parameter& read_parameter_name(const Node& key);
Setting read_setting(const Parameter& parameter, const Node& node);

class SolutionSpace {
 public:
  // Adds a list of `name: [values]`. A name that was given before loses its earlier values. `unused` gets
  // the entries that this list itself replaces, and the unknown names that are switched off.
  void read_parameters(const Node& list, std::string_view what, std::vector<std::string>& unused);
  // Adds `name: value` pairs that hold for every solution.
  void read_constants(const Node& map, std::string_view what);
  void add_constant(const Setting& setting) { put_axis({{setting}}); }
  void read_custom_kernels(const Node& list);
  // Must be called after the readers above. Throws an InputError at `sweep` if there are too many solutions.
  void finish(const Node& sweep);

  [[nodiscard]] std::uint64_t count() const { return product_ + custom_kernels_.size(); }
  // The first name varies fastest, then the groups; hand-written kernels come last.
  [[nodiscard]] Settings at(std::uint64_t index) const;
  // Every value that a solution may have, in the file's order. These and count() identify the sweep.
  [[nodiscard]] std::vector<Setting> all_settings() const;

 private:
  using Choice = std::vector<Setting>;  // parameters that move together
  using Axis = std::vector<Choice>;

  void put_axis(Axis axis);

  std::vector<Axis> axes_;
  std::vector<Axis> groups_;
  std::vector<Setting> custom_kernels_;
  std::uint64_t product_ = 0;
};

}  // namespace heddle::tensile
