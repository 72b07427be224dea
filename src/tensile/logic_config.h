// Takes solutions out of a logic file as a config (docs/reference/logic-files.md).
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensile/config.h"

namespace heddle::tensile {

// Which solutions of a logic file a command takes.
struct LogicChoice {
  int solution = -1;                    // a SolutionIndex
  std::vector<std::string> sizes = {};  // without one, the winners of these sizes
  bool sizes_suit_configs = false;      // the command has another use for them, if the file is a config

  // Their positions in the file. Throws an InputError if there is none.
  [[nodiscard]] std::vector<std::size_t> positions_in(const Logic& logic) const;
};

// The sizes of the choice, or else those that the solution has won, or else one of a few tiles.
std::vector<Shape> sizes_of(const Logic& logic, std::size_t position, const LogicChoice& choice);

// A config with one sweep of these solutions. `problem_sizes` is its list of that name. With a
// `launcher`, its generated kernels are those of a library for that loader.
std::string config_text(const Logic& logic, std::span<const std::size_t> positions, const Json& problem_sizes,
                        std::string_view launcher = {});
Json exact_sizes(const Logic& logic, std::span<const Shape> sizes);

// One sweep for each chosen solution. It is what reading that solution's config_text() gives.
Config config_of(const Logic& logic, const LogicChoice& choice, std::optional<Arch> arch,
                 std::string_view launcher = {});

}  // namespace heddle::tensile
