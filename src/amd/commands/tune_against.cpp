// The options of `heddle tune --against`.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>

#include "amd/commands/library_command.h"
#include "amd/library/logic_inputs.h"
#include "amd/library/shipped_library.h"
#include "amd/target/target.h"
#include "cli/tune_command.h"
#include "tensile/logic_head.h"

namespace heddle::amd {
namespace {

constexpr double kUsualGainPercent = 2;

class TuneAgainst final : public cli::AgainstOptions, LibraryArguments {
 public:
  std::vector<cli::Option> options() override {
    std::vector<cli::Option> all = {
        {"--against", &logic_,
         "A tree of logic files: keep only the winners that beat its picks, built as its library would be"},
        {"--min-gain", &gain_percent_,
         "The percent by which a winner must be faster than the pick (default 2)"}};
    add_tree_options(all);
    add_argument_layout_option(all);
    return all;
  }

  [[nodiscard]] bool asks_for_any_activation(Arch arch) const override { return is_supported(arch); }

  tune::BaselineOf open(Arch arch, const tune::TuneOptions& run, Outputs& outputs, Json& json,
                        std::string& text) override {
    if (logic_.empty()) {
      if (!std::isnan(gain_percent_) || has_tree_options())
        throw InputError("--min-gain and the options of a library go with --against");
      return nullptr;
    }
    if (!is_supported(arch))
      throw InputError("--against is for hipBLASLt's targets, and not for {}", name(arch));
    if (gain_percent_ < 0 || std::isinf(gain_percent_))
      throw InputError("--min-gain must be a percentage from 0 up, not {}", gain_percent_);
    options_.threads = run.threads;
    architectures_ = name(arch);
    finish_options(json, text);
    if (const auto reason = options_.why_not_built(architectures_))
      throw InputError("there can be no library for {}: {}", architectures_, *reason);
    check_tree(run.folder, outputs);
    library_.emplace(options_, 1 + (std::isnan(gain_percent_) ? kUsualGainPercent : gain_percent_) / 100);
    return [this](const Request& call, const tensile::LogicHeader& header) {
      return library_->baseline_of(call, header);
    };
  }

 private:
  void check_tree(const std::filesystem::path& output, Outputs& outputs) const {
    const LibraryInputs inputs(options_);
    if (inputs.holds(std::filesystem::weakly_canonical(std::filesystem::absolute(output))))
      throw InputError("{} lies inside {}, whose picks its winners would change; choose a folder outside",
                       output.string(), logic_);
    const std::vector<std::filesystem::path> files = inputs.files();
    for (const std::filesystem::path& file : files) outputs.protect(file);
    const auto is_for_target = [&](const std::filesystem::path& file) {
      return library_target_named(tensile::peek_logic_target(file).value_or("")) == architectures_;
    };
    if (std::ranges::none_of(files, is_for_target))
      throw InputError("{} has no logic file for {}", logic_, architectures_);
  }

  double gain_percent_ = NAN;
  std::optional<ShippedLibrary> library_;
};

const cli::RegisteredAgainst<TuneAgainst> tune_against;

}  // namespace
}  // namespace heddle::amd
