// Reads lists of shapes to tune: tables as people save them, and the logs of hipBLASLt, AITER and PyTorch
// (docs/reference/size-lists.md). Any field that could change a problem is either honoured or refused.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tensile/config.h"
#include "workflows/selection.h"

namespace heddle {

inline constexpr std::size_t kMaxShapeListBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMaxListedShapes = 100'000;

struct ListedProblem : Problem {
  tensile::TimedScalars scalars = {};
};

struct ShapeList {
  std::vector<ListedProblem> problems;  // column-major
  std::vector<std::string> notes;       // sentences for the user: what was not read, and what was assumed
};

// Tells a list from a config by the extension of its name, or else by its contents.
bool is_shape_list(const std::filesystem::path& file);

// `defaults` fill in what a row leaves open, and `is_row_major` says that m and n are PyTorch's. Anything
// wrong is an InputError that names the file and the line.
ShapeList read_shape_list(const std::filesystem::path& file, Arch arch, const PlainProduct& defaults,
                          bool is_row_major);
ShapeList parse_shape_list(std::string_view saved, const std::string& file, Arch arch,
                           const PlainProduct& defaults, bool is_row_major);

}  // namespace heddle
