// heddle mutate: which of a kernel's waits, barriers and hazard gaps the emulator would miss.
#include "cli/sweep_command.h"

#if HEDDLE_AMD
#include <algorithm>
#include <nlohmann/json.hpp>

#include "workflows/amd/mutants.h"

namespace heddle::cli {
namespace {

class Mutate final : public SweepCommand {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = sweep_options();
    all.push_back(
        {"-o,--output", &folder_, "Also write the kernels, whose lines the report names, to this folder"});
    return all;
  }

  Status run(Json& json, std::string& text) override {
    long_lists["mutants"];
    const SweepCounts counts = sweep(read(), false, json, text, [](BuiltKernel& built, int threads) {
      return report(built.kernel->name, test_mutants(*built.kernel, built.code, threads));
    });
    return counts.kernels == 0 ? Status::wrong : Status::done;
  }

 private:
  static Piece report(const std::string& kernel, const std::vector<Mutant>& mutants) {
    Piece piece;
    piece.text =
        fmt::format("  {} of {} caught\n", std::ranges::count(mutants, Mutant::Fate::caught, &Mutant::fate),
                    counted(mutants.size(), "mutant"));
    for (const Mutant& mutant : mutants) {
      piece.add("mutants", {{"kernel", kernel},
                            {"line", mutant.line},
                            {"original", mutant.original},
                            {"replacement", mutant.replacement},
                            {"in_main_loop", mutant.is_in_main_loop},
                            {"fate", name(mutant.fate)},
                            {"caught_as", mutant.caught_as}});
      if (mutant.fate == Mutant::Fate::caught) continue;
      piece.text += fmt::format("  {}: line {}{}: {} {}\n", name(mutant.fate), mutant.line,
                                mutant.is_in_main_loop ? " (main loop)" : "", mutant.original,
                                mutant.replacement.empty() ? "deleted" : "as " + mutant.replacement);
    }
    return piece;
  }
};

const Registered<Mutate> mutate_command(
    "mutate", "Weaken each wait, barrier and nop of AMD kernels, and check each result");

}  // namespace
}  // namespace heddle::cli
#endif
