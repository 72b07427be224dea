#include "runtime/kernel_cache.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/own_binary.h"

namespace heddle {
namespace {

std::string entry_of(const std::string& name, std::string_view code) {
  return fmt::format("heddle-kernel 1 {} {:016x}\n{}", name, stable_hash(code), code);
}

}  // namespace

std::string cached(const std::filesystem::path& entry_name, const std::function<std::string()>& make) {
  std::filesystem::path folder = environment_variable("HEDDLE_CACHE_DIR");
  if (folder.empty()) folder = xdg_folder("XDG_CACHE_HOME", ".cache");
  if (folder.empty()) return make();
  const std::filesystem::path path = folder / entry_name;
  const std::string name = path.filename();
  try {
    const std::string entry = read_file(path);
    std::string code = entry.substr(entry.find('\n') + 1);
    if (entry == entry_of(name, code)) return code;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): not there yet
  }
  std::string code = make();
  try {
    write_file(path, entry_of(name, code));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): read-only or full
  }
  return code;
}

// The generator is part of what a kernel is made from, so each build has its own folder.
std::string cached_code(const std::string& name, const std::function<std::string()>& make) {
  if (build_identity().empty()) return make();
  return cached(std::filesystem::path("kernels") / build_identity() / name, make);
}

}  // namespace heddle
