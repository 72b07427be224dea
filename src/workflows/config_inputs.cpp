#include "workflows/config_inputs.h"

#include "parameters/table.h"

namespace heddle {

void protect_configs(Outputs& outputs, std::span<const std::string> paths, const tensile::Config& config) {
  for (const std::string& path : paths) outputs.protect(path);
  for (const tensile::Sweep& sweep : config.sweeps) {
    for (const auto& [parameter, value] : sweep.solutions.all_settings()) {
      if (parameter->name == "MainLoopScheduleFile") outputs.protect(std::get<std::string>(value));
      if (parameter->name == "CustomKernelName" && !sweep.custom_kernels.empty())
        outputs.protect(sweep.custom_kernels / (std::get<std::string>(value) + ".s"));
    }
  }
}

}  // namespace heddle
