// heddle swap: makes a hipBLASLt source tree build its GEMM kernels with Heddle.
#include "amd/library/swap.h"

#include <nlohmann/json.hpp>

#include "amd/commands/library_command.h"
#include "cli/program.h"
#include "support/error.h"
#include "support/own_binary.h"

namespace heddle::amd {
namespace {

class Swap final : public cli::Command {
 public:
  std::vector<cli::Option> options() override {
    return {
        {"HIPBLASLT_DIR", &folder_, "The source tree of hipBLASLt, or of rocm-libraries", true},
        {"--rocm", &rocm_, kRocmHelp},
        {"--allow-partial", &allow_partial_,
         "Let the build succeed though a target, a file or the winners of some sizes are missing"},
        {"--check", &check_, "Let the build run every generated kernel in the emulator"},
        {"--undo", &undo_, "Give the tree its own generator back"},
    };
  }

  cli::Status run(Json& json, std::string& text) override {
    const SourceTree tree(folder_);
    if (undo_ && (allow_partial_ || check_ || !rocm_.empty()))
      throw InputError("--undo takes no other option");
    if (!undo_) {
      const Release& release = rocm_.empty() ? tree.release() : release_named(rocm_);
      json["rocm"] = release.name;
      text += describe_tree(tree, release);
    }
    const std::vector<std::filesystem::path> scripts = undo_ ? restore_generator(tree) : swap(tree);
    json["hipblaslt"] = tree.root().string();
    json["scripts"] = Json::array();
    for (const std::filesystem::path& script : scripts) {
      json["scripts"].push_back(script.string());
      text += fmt::format("{} runs {}.\n", script.string(), undo_ ? "TensileLite again" : "Heddle");
    }
    text += scripts.empty() ? "The tree does not use Heddle.\n"
                            : "Configure hipBLASLt in a new build folder: an earlier one has copies of these "
                              "scripts, and a library that counts as up to date.\n";
    return cli::Status::done;
  }

 private:
  [[nodiscard]] std::vector<std::filesystem::path> swap(const SourceTree& tree) const {
    SwapCommand command{.program = own_command(cli::python_interpreter()),
                        .flags = {"--hipblaslt=" + tree.root().string()}};
    if (!rocm_.empty()) command.flags.push_back("--rocm=" + rocm_);
    if (allow_partial_) command.flags.emplace_back("--allow-partial");
    if (check_) command.build_flags.emplace_back("--check");
    return swap_generator(tree, command);
  }

  std::string folder_;
  std::string rocm_;
  bool allow_partial_ = false;
  bool check_ = false;
  bool undo_ = false;
};

const cli::Registered<Swap> swap_command("swap",
                                         "Make hipBLASLt's own build use Heddle for its GEMM kernels");

}  // namespace
}  // namespace heddle::amd
