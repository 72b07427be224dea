// Tells a solution that names a hand-written kernel from one that is to be generated.
#pragma once

#include <string>
#include <variant>

#include "parameters/settings.h"

namespace heddle {

inline bool names_hand_written(const Settings& given) {
  const ParameterValue* name = given.find("CustomKernelName");
  return name != nullptr && !std::get<std::string>(*name).empty();
}

}  // namespace heddle
