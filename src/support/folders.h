// Where Heddle keeps things for a user.
#pragma once

#include <filesystem>

namespace heddle {

// $HEDDLE_CACHE_DIR, or heddle/ in the XDG cache folder. Empty for a user without a home.
std::filesystem::path cache_folder();
// heddle/ in the XDG data folder. Empty for a user without a home.
std::filesystem::path data_folder();

}  // namespace heddle
