#include "support/own_binary.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/hash.h"

namespace heddle {
namespace {

const char* own_binary() {
  Dl_info symbol{};
  void* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &symbol, &object, RTLD_DL_LINKMAP);
  // The dynamic linker has no name for the program.
  if (object == nullptr || *static_cast<link_map*>(object)->l_name == '\0') return "/proc/self/exe";
  return static_cast<link_map*>(object)->l_name;
}

}  // namespace

std::vector<std::string> own_command(const std::string& python) {
  if (python.empty()) return {std::filesystem::canonical(own_binary()).string()};
  return {python, "-m", "heddle"};
}

const std::string& build_identity() {
  static const std::string identity = [] {
    struct stat file{};
    if (stat(own_binary(), &file) != 0) return std::string();
    const std::string stamp =
        fmt::format("{} {} {}.{}", HEDDLE_VERSION, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    return fmt::format("{:016x}", stable_hash(stamp));
  }();
  return identity;
}

}  // namespace heddle
