// The kernels of a library build, a file each. They wait here until they are linked, which keeps a build's
// memory flat, and the next build takes those that it still needs.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "amd/object/link.h"
#include "runtime/kernel.h"

namespace heddle {

// All but prune() are thread safe.
class KernelStore {
 public:
  explicit KernelStore(std::filesystem::path folder);

  // `code.code_object` holds the kernel.
  void put(Arch arch, const std::string& name, const runtime::KernelCode& code) const;
  // What generating gave, but for the assembly and the code object. Nothing if the kernel is absent or
  // damaged, or if another build of Heddle made it.
  [[nodiscard]] std::optional<runtime::KernelCode> find(const runtime::Kernel& kernel) const;
  [[nodiscard]] amd::KernelParts parts(Arch arch, const std::string& name) const;
  // Removes the target's other kernels.
  void prune(Arch arch, const std::set<std::string_view>& kept) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(Arch arch, const std::string& name) const;

  std::filesystem::path folder_;
  std::string generator_;
};

}  // namespace heddle
