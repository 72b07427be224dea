// A CSV of shapes to tune, as people and spreadsheets save one (docs/tuning.md).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workflows/selection.h"

namespace heddle::tune {

inline constexpr std::size_t kMaxShapeListBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMaxListedShapes = 100'000;

// Columns that the list lacks, and cells that are empty, take their values from `defaults`. Anything wrong is
// an InputError that names the file and the line.
std::vector<Problem> parse_shape_list(std::string_view text, const std::string& file, Arch arch,
                                      const PlainProduct& defaults);

}  // namespace heddle::tune
