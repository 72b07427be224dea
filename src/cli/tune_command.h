// What `heddle tune` and `Tensile` share: all but their arguments.
#pragma once

#include <cmath>

#include "cli/command.h"
#include "workflows/selection.h"
#include "workflows/tune/outputs.h"

namespace heddle::cli {

class TuneCommand : public Command {
 protected:
  // Those that both commands have.
  std::vector<Option> tuning_options();
  Status tune(const tune::OutputFolders& folders, Json& json, std::string& text);

  std::string file_;  // a config or a CSV; empty if there are only `sizes_`
  std::string arch_;
  std::vector<std::string> sizes_;
  PlainProduct product_;
  bool is_row_major_ = false;
  int gpu_ordinal_ = 0;
  tune::TuneOptions options_;

 private:
  [[nodiscard]] std::vector<Problem> listed_problems(Arch arch, const std::vector<Shape>& sizes) const;
  [[nodiscard]] Arch listed_arch() const;
  std::unique_ptr<runtime::Device> open_gpu(Arch arch, std::string& text) const;

  double budget_ = NAN;
  int compute_units_ = 0;
  bool estimates_ = false;
  bool installs_ = false;
};

}  // namespace heddle::cli
