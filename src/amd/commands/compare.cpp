// heddle compare: two kernels side by side.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "amd/workflows/comparison.h"
#include "amd/workflows/source_tree.h"
#include "backend/hand_written.h"
#include "cli/command.h"
#include "support/files.h"
#include "support/text.h"
#include "tensile/logic_head.h"
#include "workflows/edited_kernel.h"
#include "workflows/one_kernel.h"

namespace heddle::amd {
namespace {

class Compare final : public cli::Command {
 public:
  std::vector<cli::Option> options() override {
    return {
        {"LEFT", &files_[0], "A config, a logic file, or assembly that `generate` wrote", true},
        {"RIGHT", &files_[1], "Likewise (default: the same file)"},
        {"--kernel", &kernels_,
         "Of a config: its number, from 1, or a part of its name; once for each config"},
        {"--solution", &solutions_, "Of a logic file: its SolutionIndex; once for each logic file"},
        {"--size", &size_,
         "MxNxK or MxNxKxBATCH of the call; without --solution a logic file gives its winner"},
        {"--beta", &call_.beta, "Of the call (default: 0)"},
        {"--arch", &arch_, "An AMD GPU; overrides the configs' target"},
        {"--custom-kernels", &custom_kernels_,
         "The folder of hand-written .s files (default: that of the source tree around the file)"},
    };
  }

  cli::Status run(Json& json, std::string& text) override {
    if (!std::isfinite(call_.beta)) throw InputError("--beta must be finite");
    if (!size_.empty()) call_.size = parse_size(size_);
    if (files_[1].empty()) {
      if (kernels_.size() + solutions_.size() != 2)
        throw InputError("name two files, or two kernels of one with --kernel or --solution twice");
      files_[1] = files_[0];
    }
    const auto logic_files = std::ranges::count_if(files_, is_logic_file);
    expect_count("--solution", solutions_, "logic files", logic_files);
    expect_count("--kernel", kernels_, "configs",
                 2 - logic_files - std::ranges::count_if(files_, is_assembly_file));
    try {
      json = compare_kernels({read_kernel(0), read_kernel(1)}, call_);
    } catch (const Rejection& rejection) {
      json["reason"] = rejection.what();
      text = fmt::format("{}\nNo solution is left.\n", rejection.what());
      return cli::Status::wrong;
    }
    text = comparison_text(json);
    const auto is_clean = [](const Json& kernel) { return kernel["findings"].empty(); };
    return std::ranges::all_of(json["kernels"], is_clean) ? cli::Status::done : cli::Status::wrong;
  }

 private:
  static bool is_logic_file(const std::string& file) {
    return !is_assembly_file(file) && tensile::is_logic_file(file);
  }

  static void expect_count(const char* flag, const std::vector<std::string>& given, const char* files,
                           std::int64_t count) {
    if (!given.empty() && std::ssize(given) != count)
      throw InputError("give {} once for each of the {}, which are {}, or not at all", flag, files, count);
  }

  // Takes the next of a flag's values, if it has any.
  static std::string next_of(std::vector<std::string>& values) {
    if (values.empty()) return "";
    std::string value = std::move(values.front());
    values.erase(values.begin());
    return value;
  }

  ComparedKernel read_kernel(std::size_t side) {
    const std::string& file = files_[side];
    tensile::Config& config = configs_[side];
    if (is_assembly_file(file)) {
      config.sweeps.push_back(sweep_of_assembly(file, arch_));
      BuiltKernel built = one_kernel(config, "");
      built.kernel->adopt(read_file(file), file, built.code);
      return {std::move(built), false};
    }
    const bool is_logic = is_logic_file(file);
    const auto tree = custom_kernels_.empty() ? SourceTree::around(file) : std::nullopt;
    config = read_configs({&file, 1}, arch_, is_logic ? next_choice() : tensile::LogicChoice{},
                          tree ? tree->custom_kernels().string() : custom_kernels_);
    BuiltKernel built =
        one_kernel(config, is_logic ? "" : next_of(kernels_), {}, /*takes_hand_written=*/true);
    const bool is_generated = !names_hand_written(built.given);
    return {std::move(built), is_generated};
  }

  tensile::LogicChoice next_choice() {
    if (solutions_.empty()) return {.sizes = size_.empty() ? std::vector<std::string>{} : std::vector{size_}};
    const std::string word = next_of(solutions_);
    const int index = number_in<int>(word).value_or(-1);
    if (index < 0) throw InputError("--solution takes a SolutionIndex, not '{}'", excerpt(word));
    return {.solution = index};
  }

  std::array<std::string, 2> files_;
  std::array<tensile::Config, 2> configs_;  // the kernels refer to them
  std::vector<std::string> kernels_;
  std::vector<std::string> solutions_;
  std::string size_;
  std::string arch_;
  std::string custom_kernels_;
  ExplainedCall call_;
};

const cli::Registered<Compare> compare_command(
    "compare", "Set two kernels' parameters, resources and cycles side by side");

}  // namespace
}  // namespace heddle::amd
