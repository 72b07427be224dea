// TensileLogic: checks logic files, behind the command line that hipBLASLt's build uses.
#include <array>

#include "amd/commands/idle_flags.h"
#include "amd/commands/library_command.h"

namespace heddle::amd {
namespace {

// The known bugs are those of TensileLite's own checks, and one library serves both revisions of gfx1250.
constexpr auto kIdleLogicFlags = std::to_array<IdleFlag>({{"--known-bugs", true},
                                                          {"--use-bundled-known-bugs"},
                                                          {"--strict-known-bugs"},
                                                          {"--require-gfx1250v0-overlay"},
                                                          {"--cxx-compiler", true},
                                                          {"-v,--verbose", true}});

class TensileLogic final : public LibraryCommand {
 public:
  std::vector<cli::Option> options() override {
    std::vector<cli::Option> all = {
        {"LOGIC_DIR", &logic_, "A folder of library-logic files, or one such file", true},
        {"--architecture", &architectures_, "Take only the files for these targets, such as 'gfx942;gfx950'"},
        {"--check-all", &all_, "Plan every solution (the default)"},
        {"--check-only-custom-kernels", &only_hand_written_, "Assemble the hand-written kernels only"},
    };
    add_logic_options(all);
    idle_.add_options(all);
    return all;
  }

  cli::Status run(Json& json, std::string& text) override {
    if (all_ && only_hand_written_)
      throw InputError("--check-all and --check-only-custom-kernels contradict each other");
    idle_.report(json, text);
    finish_options(json, text);
    options_.experimental = false;
    if (tree_) options_.format = "yaml";
    return validate(only_hand_written_, json, text);
  }

 private:
  bool all_ = false;
  bool only_hand_written_ = false;
  IdleFlags idle_{kIdleLogicFlags};
};

const cli::Registered<TensileLogic> tensile_logic_command(
    "TensileLogic", "Check logic files without building them, with TensileLite's arguments");

}  // namespace
}  // namespace heddle::amd
