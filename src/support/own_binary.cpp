#include "support/own_binary.h"

#include <dlfcn.h>
#include <link.h>

namespace heddle {

OwnBinary own_binary() {
  Dl_info symbol{};
  void* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &symbol, &object, RTLD_DL_LINKMAP);
  // The dynamic linker has no name for the program.
  if (object == nullptr || *static_cast<link_map*>(object)->l_name == '\0') return {"/proc/self/exe", true};
  return {static_cast<link_map*>(object)->l_name, false};
}

}  // namespace heddle
