#include "cli/sweep_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/progress.h"
#include "support/text.h"
#include "workflows/config_inputs.h"
#include "workflows/reports.h"

namespace heddle::cli {
namespace {

constexpr int kMaxThreads = 1024;
constexpr std::size_t kReasonsKept = 1000;
constexpr std::size_t kReasonsShown = 10;

}  // namespace

Option solution_option(tensile::LogicChoice& choice) {
  return {"--solution", &choice.solution, "Of a logic file: take the solution with this SolutionIndex"};
}

Option winner_option(tensile::LogicChoice& choice) {
  return {"--size", &choice.sizes, "Of a logic file: take the winner of this size, MxNxK or MxNxKxBATCH"};
}

void check_threads(int threads) {
  if (threads < 0 || threads > kMaxThreads)
    throw InputError("-j must be from 1 to {}, not {}", kMaxThreads, threads);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<Option> SweepCommand::sweep_options() {
  return {
      {"CONFIG", &configs_, "TensileLite benchmark configs, or logic files"},
      solution_option(choice_),
      {"--arch", &arch_, arch_choices() + "; overrides the files' target"},
      {"--sample", &sample_, "Take at most this many valid solutions, evenly spaced through the sweeps"},
      {"-j,--jobs", &threads_, "Threads (default: one a core)"},
      {"--custom-kernels", &custom_kernels_,
       "The folder of the hand-written .s files that solutions name (default: that of the source tree around "
       "a logic file)"},
      {"--full-waits", &generator_.full_waits, "For debugging: wait right behind every memory instruction"},
      {"--no-interleave", &generator_.no_interleave,
       "For debugging: put nothing between matrix instructions"},
      {"--print-after-passes", &print_after_passes_,
       "For debugging: print the code after each pass, on standard error"},
  };
}

tensile::Config SweepCommand::read() const {
  if (configs_.empty()) throw InputError("name at least one CONFIG");
  return read_configs(configs_, arch_, choice_, custom_kernels_);
}

SweepOptions SweepCommand::make_options() const {
  if (sample_ == 0 || sample_ < -1) throw InputError("--sample must be at least 1, not {}", sample_);
  check_threads(threads_);
  SweepOptions options{.sample = static_cast<std::uint64_t>(std::max<std::int64_t>(sample_, 0)),
                       .threads = threads_,
                       .generator = generator_};
  options.progress = show_progress;
  if (print_after_passes_) {
    options.threads = 1;
    options.generator.after_pass = [](std::string_view pass, const std::string& listing) {
      std::cerr << "; after " << pass << '\n' << listing;
    };
  }
  return options;
}

SweepCounts SweepCommand::sweep(const tensile::Config& config, bool repeat_across_sweeps, Json& json,
                                std::string& text,
                                const std::function<Piece(BuiltKernel& built, int threads)>& work) {
  SweepOptions options = make_options();
  options.repeat_across_sweeps = repeat_across_sweeps;
  options.lints = !folder_.empty();
  for (const char* list : {"kernels", "rejected"}) long_lists[list];
  Outputs outputs;
  protect_configs(outputs, configs_, config);
  const auto work_then_report = [&](BuiltKernel& built, int threads) {
    const KernelFiles files = folder_.empty() ? KernelFiles{} : write_kernel(built, folder_, outputs);
    Piece piece = work(built, threads);
    if (as_json) piece.add("kernels", to_json(built, files));
    piece.text.insert(0, to_text(built));
    return [this, piece = std::move(piece)] {
      clear_progress();
      if (!as_json) std::cout << piece.text << std::flush;
      for (const auto& [list, item] : piece.items) long_lists[list].add(item);
      if (piece.then) piece.then();
    };
  };
  const SweepCounts counts = for_each_kernel(config.sweeps, options, work_then_report,
                                             [this](const RejectedSolution& rejected) { note(rejected); });
  clear_progress();
  if (!folder_.empty() && counts.kernels != 0) {
    outputs.lock(folder_);  // so that a kernel's assembly and code object are of one run
    outputs.commit();
  }
  json["solutions"] = counts.solutions;
  json["examined"] = counts.examined;
  json["duplicates"] = counts.duplicates;
  json["barren_sweeps"] = counts.barren;
  json["unused_keys"] = config.unused;
  if (!config.unused.empty())
    text += fmt::format("These keys have no effect on Heddle: {}.\n",
                        excerpt(fmt::to_string(fmt::join(config.unused, ", ")), 2000));
  text += summary(counts);
  return counts;
}

void SweepCommand::note(const RejectedSolution& rejected) {
  if (as_json) {
    long_lists["rejected"].add(serialised(to_json(rejected)));
    return;
  }
  const std::string key = fmt::format("{}: {}", name(rejected.rejection.kind()), rejected.rejection.what());
  if (reasons_.size() == kReasonsKept && !reasons_.contains(key)) return;
  Reason& reason = reasons_[key];
  if (reason.count++ == 0) reason.first = rejected.sweep->place;
}

std::string SweepCommand::summary(const SweepCounts& counts) const {
  std::vector<std::pair<std::string, Reason>> commonest(reasons_.begin(), reasons_.end());
  std::ranges::stable_sort(commonest, std::greater{}, [](const auto& entry) { return entry.second.count; });
  commonest.resize(std::min(commonest.size(), kReasonsShown));
  std::string text;
  std::uint64_t unshown = counts.rejected;
  for (const auto& [why, reason] : commonest) {
    text += fmt::format("{}: {} {}\n", reason.first, counted(reason.count, "solution"), why);
    unshown -= reason.count;
  }
  if (unshown != 0)
    text += fmt::format("{} more rejected for other reasons; --json lists them all\n", unshown);
  for (std::size_t i = 0; i < counts.barren.size() && counts.kernels != 0; ++i)
    text += fmt::format("{}: this sweep yields no kernel\n", counts.barren[i]);
  text += counted(counts.solutions, "solution");
  if (counts.examined < counts.solutions) text += fmt::format(", {} of them examined", counts.examined);
  return text + fmt::format(": {}, {} rejected, {}.\n", counted(counts.kernels, "kernel"), counts.rejected,
                            counted(counts.duplicates, "duplicate"));
}

}  // namespace heddle::cli
