#include "support/folders.h"

#include <cstdlib>

namespace heddle {
namespace {

std::filesystem::path variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path xdg_folder(const char* name, const char* in_home) {
  if (const auto folder = variable(name); !folder.empty()) return folder / "heddle";
  const auto home = variable("HOME");
  return home.empty() ? home : home / in_home / "heddle";
}

}  // namespace

std::filesystem::path cache_folder() {
  const auto folder = variable("HEDDLE_CACHE_DIR");
  return folder.empty() ? xdg_folder("XDG_CACHE_HOME", ".cache") : folder;
}

std::filesystem::path data_folder() { return xdg_folder("XDG_DATA_HOME", ".local/share"); }

}  // namespace heddle
