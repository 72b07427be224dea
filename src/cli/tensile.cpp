// Tensile: `heddle tune` with the arguments and the output folders of TensileLite's program of that name.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/tune_command.h"
#include "runtime/gemm.h"
#include "support/spelling.h"
#include "support/text.h"

namespace heddle::cli {
namespace {

// TensileLite tunes for the machine's own GPU. Returns the name of its target, or an empty name without one.
std::string local_arch(int ordinal) {
  try {
    return std::string(name(arch_of({"hip", ordinal})));
  } catch (const NoDevice&) {
    return "";
  }
}

class Tensile final : public TuneCommand {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = {
        {"CONFIG", &file_, "A benchmark config", true},
        {"OUTPUT", &folder_, "Gets 2_BenchmarkData and 3_LibraryLogic", true},
        {"--gpu-targets", &targets_, "The same as --arch"},
        {.names = "--global-parameters",
         .value = &globals_,
         .help = "NAME=VALUE ...; Architecture, NumElementsToValidate, DataInitTypeAlpha and "
                 "DataInitTypeBeta are honoured, and the others are superseded",
         .is_greedy = true},
        {"--use-cache", &uses_cache_, "Keep the sizes that the folder already has"},
        {"--logic-format", &logic_format_, "Only yaml"},
        {"--alternate-format", &has_alternate_format_, "Refused: give one config with its sizes"},
    };
    for (const char* flag :
         {"--prebuilt-client", "--code-object-version", "--library-format", "--cxx-compiler", "--c-compiler",
          "--assembler", "--offload-bundler", "--runtime-language"}) {
      all.push_back({flag, &superseded_[flag], "Superseded: Heddle builds no client and runs no compiler"});
    }
    all.push_back({"-v,--verbose", &is_verbose_, "Superseded: rejections always have their reasons"});
    std::ranges::move(tuning_options(), std::back_inserter(all));
    return all;
  }

  Status run(Json& json, std::string& text) override {
    if (has_alternate_format_)
      throw InputError("--alternate-format is not supported: give one config with its sizes");
    if (logic_format_ != "yaml")
      throw InputError("--logic-format {} is not supported: Heddle writes yaml", excerpt(logic_format_));
    std::vector<std::string> superseded;
    if (is_verbose_) superseded.emplace_back("--verbose");
    for (const auto& [flag, value] : superseded_) {
      if (!value.empty()) superseded.push_back(flag);
    }
    for (const std::string& assignment : globals_) read_global(assignment, superseded);
    if (arch_.empty()) arch_ = targets_.empty() ? local_arch(gpu_ordinal_) : targets_;
    json["superseded"] = superseded;
    if (!superseded.empty()) text += fmt::format("Superseded: {}\n", fmt::join(superseded, ", "));
    options_.is_fresh = options_.is_fresh || !uses_cache_;
    if (!folder_.empty()) options_.folder = std::filesystem::path(folder_) / "2_BenchmarkData";
    return tune({options_.folder, std::filesystem::path(folder_) / "3_LibraryLogic"}, json, text);
  }

 private:
  void read_global(const std::string& assignment, std::vector<std::string>& superseded) {
    const std::size_t sign = assignment.find('=');
    if (sign == std::string::npos)
      throw InputError("--global-parameters takes NAME=VALUE, not '{}'", excerpt(assignment));
    const std::string name = assignment.substr(0, sign);
    if (name == "ISA" || name == "MaxLDS")
      throw InputError("--global-parameters {} is not supported: set it in the config", name);
    if (name == "NumElementsToValidate") {
      elements_to_validate_ = number_in<std::int64_t>(std::string_view(assignment).substr(sign + 1));
      if (elements_to_validate_.value_or(-2) < -1)
        throw InputError("NumElementsToValidate takes -1 or a number of elements, not '{}'",
                         excerpt(assignment.substr(sign + 1)));
      return;
    }
    if (name == "DataInitTypeAlpha" || name == "DataInitTypeBeta") {
      const std::optional<unsigned> way = number_in<unsigned>(std::string_view(assignment).substr(sign + 1));
      if (!way) throw InputError("{} takes a number, not '{}'", name, excerpt(assignment.substr(sign + 1)));
      name == "DataInitTypeBeta" ? beta_ = tensile::TimedScalars::beta_for(*way)
                                 : alpha_ = tensile::TimedScalars::alpha_for(*way);
      return;
    }
    if (name != "Architecture") {
      constexpr std::array<std::string_view, 3> kMeant = {"Architecture", "NumElementsToValidate", "MaxLDS"};
      if (const std::string_view meant = misspelt_name(name, kMeant); !meant.empty())
        throw InputError("--global-parameters: unknown name {}; did you mean {}?", excerpt(name), meant);
      superseded.push_back(excerpt(name));
      return;
    }
    targets_ = assignment.substr(sign + 1);
    std::erase_if(targets_, [](char c) { return c == '"' || c == '\''; });  // the value is Python
  }

  std::string folder_;
  std::string targets_;
  std::vector<std::string> globals_;
  bool uses_cache_ = false;
  bool has_alternate_format_ = false;
  bool is_verbose_ = false;
  std::string logic_format_ = "yaml";
  std::map<std::string, std::string> superseded_;
};

const Registered<Tensile> tensile_command("Tensile", "Tune, with the command line of TensileLite's Tensile");

}  // namespace
}  // namespace heddle::cli
