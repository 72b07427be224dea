// heddle export, and TensileLibLogicToYaml: the same with the arguments of TensileLite's tool.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "amd/target/target.h"
#include "amd/workflows/source_tree.h"
#include "cli/sweep_command.h"
#include "support/outputs.h"
#include "support/text.h"

namespace heddle::amd {
namespace {

// Several solutions get their indices behind the stem of `output`.
cli::Status export_solutions(const std::string& file, const std::vector<tensile::LogicChoice>& choices,
                             const std::filesystem::path& output, const std::string& rocm, Json& json,
                             std::string& text) {
  if (!output.has_filename()) throw InputError("the config needs the name of a file");
  const tensile::Logic logic = tensile::read_logic(file);
  const Release& release =
      rocm.empty() ? release_of(LibraryDefaults(file, logic.arch).loader) : release_named(rocm);
  const bool is_for_hipblaslt = !logic.refusal && is_supported(logic.arch);
  Outputs outputs;
  outputs.protect(file);
  for (const tensile::LogicChoice& choice : choices) {
    const std::vector<std::size_t> positions = choice.positions_in(logic);
    if (positions.size() > 1) throw InputError("these sizes have different winners; export one at a time");
    const int index = logic.solutions[positions.front()].index;
    std::filesystem::path path = output;
    if (choices.size() > 1)
      path.replace_filename(
          fmt::format("{}_{}{}", output.stem().string(), index, output.extension().string()));
    const std::vector<Shape> sizes = tensile::sizes_of(logic, positions.front(), choice);
    outputs.write(path, tensile::config_text(logic, positions, tensile::exact_sizes(logic, sizes),
                                             is_for_hipblaslt ? release.launcher_name() : ""));
    json["configs"].push_back({{"config", path.string()}, {"logic_index", index}});
    text += fmt::format("Solution {}, with {}, written to {}\n", index, cli::counted(sizes.size(), "size"),
                        path.string());
  }
  outputs.commit();
  return cli::Status::done;
}

class Export final : public cli::Command {
 public:
  std::vector<cli::Option> options() override {
    return {
        {"LOGIC", &logic_, "A logic file", true},
        cli::solution_option(choice_),
        cli::winner_option(choice_),
        {"-o,--output", &output_, "The config to write", true},
        {"--rocm", &rocm_, "The release whose library has the kernel (default: as for `heddle library`)"}};
  }

  cli::Status run(Json& json, std::string& text) override {
    return export_solutions(logic_, {choice_}, output_, rocm_, json, text);
  }

 private:
  std::string logic_;
  std::string output_;
  std::string rocm_;
  tensile::LogicChoice choice_;
};

class TensileLibLogicToYaml final : public cli::Command {
 public:
  std::vector<cli::Option> options() override {
    return {
        {"ARGUMENTS", &words_, "The logic file, the index and the config, as older revisions take them"},
        {"-i,--input", &logic_, "A logic file"},
        {"-d,--indices", &indices_, "The solutions' indices, such as 0,3,4"},
        {"-o,--output", &output_, "The config to write; of several, each gets its index in its name"},
        {"-s,--skipMI", &skips_instruction_, "Refused: every kernel needs its MatrixInstruction"},
    };
  }

  cli::Status run(Json& json, std::string& text) override {
    if (skips_instruction_)
      throw InputError("--skipMI is not supported: every kernel needs its MatrixInstruction");
    if (words_.size() != ((logic_ + indices_ + output_).empty() ? 3 : 0))
      throw InputError("give --input, --indices and --output, or those three without their flags");
    if (words_.empty()) words_ = {logic_, indices_, output_};
    std::vector<tensile::LogicChoice> choices;
    std::istringstream list(words_[1]);
    for (std::string word; std::getline(list, word, ',');)
      choices.push_back({number_in<int>(trimmed(word)).value_or(-1)});
    if (choices.empty() || std::ranges::count(choices, -1, &tensile::LogicChoice::solution) > 0)
      throw InputError("--indices takes numbers such as 0,3,4, not '{}'", excerpt(words_[1]));
    return export_solutions(words_[0], choices, words_[2], "", json, text);
  }

 private:
  std::vector<std::string> words_;
  std::string logic_;
  std::string indices_;
  std::string output_;
  bool skips_instruction_ = false;
};

const cli::Registered<Export> export_command("export", "Write one solution of a logic file as a config");
const cli::Registered<TensileLibLogicToYaml> logic_to_yaml_command(
    "TensileLibLogicToYaml", "Export solutions, with the command line of TensileLite's tool");

}  // namespace
}  // namespace heddle::amd
