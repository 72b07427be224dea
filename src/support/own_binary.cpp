#include "support/own_binary.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include "support/hash.h"

namespace heddle {

OwnBinary own_binary() {
  Dl_info symbol{};
  void* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &symbol, &object, RTLD_DL_LINKMAP);
  // The dynamic linker has no name for the program.
  if (object == nullptr || *static_cast<link_map*>(object)->l_name == '\0') return {"/proc/self/exe", true};
  return {static_cast<link_map*>(object)->l_name, false};
}

const std::string& build_identity() {
  static const std::string identity = [] {
    struct stat file{};
    if (stat(own_binary().path.c_str(), &file) != 0) return std::string();
    const std::string stamp =
        fmt::format("{} {} {}.{}", HEDDLE_VERSION, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    return fmt::format("{:016x}", stable_hash(stamp));
  }();
  return identity;
}

}  // namespace heddle
