// heddle library: builds hipBLASLt's run-time library.
#include "amd/commands/library_command.h"

namespace heddle::amd {
namespace {

class Library final : public LibraryCommand {
 public:
  std::vector<cli::Option> options() override {
    std::vector<cli::Option> all = {
        {"LOGIC_DIR", &logic_, "A folder of library-logic files, or one such file", true},
        {"-o,--output", &output_, "The library goes into the folder `library` in this one", true},
        {"--arch", &architectures_, "Take only the files for these targets, such as gfx942,gfx950"},
        {"--no-lazy-loading", &eager_, "Write all solutions into the root .dat file"},
        {"--target-folders", &options_.target_folders, "Give each target a folder in `library`"},
        {"--keep-assembly", &options_.keep_assembly, "Also write each kernel's .s file"},
    };
    add_build_options(all);
    return all;
  }

  cli::Status run(Json& json, std::string& text) override {
    options_.lazy = !eager_;
    finish_options(json, text);
    return build(json, text);
  }

 private:
  bool eager_ = false;
};

const cli::Registered<Library> library_command("library",
                                               "Build hipBLASLt's run-time library from logic files");

}  // namespace
}  // namespace heddle::amd
