// The base of `heddle tune` and `Tensile`, which differ only in their arguments.
#pragma once

#include <cmath>
#include <functional>
#include <memory>

#include "cli/command.h"
#include "workflows/selection.h"
#include "workflows/shape_list/shape_list.h"
#include "workflows/tune/outputs.h"

namespace heddle::cli {

// The options with which `tune` names a shipped library, and the way into it. Only a vendor knows its format.
class AgainstOptions {
 public:
  virtual ~AgainstOptions() = default;
  virtual std::vector<Option> options() = 0;
  // Whether the target's library asks for a kernel that chooses its activation at launch, whichever a call
  // names.
  [[nodiscard]] virtual bool asks_for_any_activation(Arch arch) const = 0;
  // Returns null if no library is named. Throws an InputError.
  virtual tune::BaselineOf open(Arch arch, const tune::TuneOptions& run, Outputs& outputs, Json& json,
                                std::string& text) = 0;
};

// Null unless a vendor of this build has set it.
std::function<std::unique_ptr<AgainstOptions>()>& make_against_options();

template <typename T>
struct RegisteredAgainst {
  RegisteredAgainst() {
    make_against_options() = [] { return std::make_unique<T>(); };
  }
};

class TuneCommand : public Command {
 protected:
  // The options that both commands have.
  std::vector<Option> tuning_options();
  Status tune(const tune::OutputFolders& folders, Json& json, std::string& text);

  std::string file_;  // a config or a list of shapes; empty if there are only `sizes_`
  std::string arch_;
  std::vector<std::string> sizes_;
  PlainProduct product_;
  bool is_row_major_ = false;
  int gpu_ordinal_ = 0;
  std::optional<std::int64_t> elements_to_validate_;  // instead of the config's
  std::optional<double> alpha_, beta_;                // likewise
  tune::TuneOptions options_;
  std::unique_ptr<AgainstOptions> against_ = make_against_options() ? make_against_options()() : nullptr;

 private:
  [[nodiscard]] ShapeList listed_problems(Arch arch, const std::vector<Shape>& sizes) const;
  std::unique_ptr<Device> open_gpu(Arch arch, std::string& text) const;
  [[nodiscard]] tune::PlanningOptions planning_options(const Device* gpu,
                                                       tune::Clock::time_point start) const;
  void settle_validation(tensile::Config& config, bool has_gpu, std::vector<std::string>& notes) const;
  [[nodiscard]] bool is_shard() const { return options_.shards.value_or(1) > 1; }
  void publish(std::span<const tune::TunedSize> tuned, const tune::OutputFolders& folders, Outputs& outputs,
               Json& json, std::string& text) const;

  double budget_ = NAN;
  int compute_units_ = 0;
  bool estimates_ = false;
  bool installs_ = false;
};

}  // namespace heddle::cli
