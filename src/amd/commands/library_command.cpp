#include "amd/commands/library_command.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <sstream>

#include "amd/library/logic_inputs.h"
#include "amd/library/validate.h"
#include "cli/progress.h"
#include "cli/sweep_command.h"
#include "support/msgpack.h"
#include "support/spelling.h"
#include "support/text.h"
#include "workflows/reports.h"

namespace heddle::amd {
namespace {

constexpr std::size_t kFailuresShown = 10;

// Reads a list such as "gfx942:xnack-;gfx950". An empty result means all targets.
std::set<std::string> architectures_in(std::string list) {
  if (list.find('[') != std::string::npos)
    throw InputError("'{}': Heddle takes whole targets; choose cards with --logic-filter", excerpt(list));
  for (char& c : list) c = c == ',' || c == ';' || c == '_' ? ' ' : ascii_lower(c);
  std::set<std::string> names;
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    if (word == "all") return {};
    if (!word.starts_with(hipblaslt::kTargetPrefix))
      throw InputError("'{}' is not an AMD architecture{}", excerpt(word), did_you_mean(word, kArchNames));
    names.insert(library_target_named(word).value());
  }
  return names;
}

std::string conflicts_text(const std::vector<hipblaslt::SizeConflict>& conflicts) {
  std::string text;
  for (std::size_t i = 0; i < std::min(conflicts.size(), kFailuresShown); ++i) {
    const auto& [type, sizes, winner, loser, rule] = conflicts[i];
    text += fmt::format("Conflict: [{}] of {} goes to {} and not to {}: {}.\n", fmt::join(sizes, ", "), type,
                        winner, loser, rule);
  }
  if (conflicts.size() > kFailuresShown)
    text += fmt::format("--json lists all {} conflicts.\n", conflicts.size());
  return text;
}

std::string folder_text(const LibrarySummary& built, bool allows_partial) {
  std::string text;
  for (const std::string& lack : built.missing) text += fmt::format("Missing: {}\n", lack);
  if (built.places.empty()) return text + "No solution is left, and nothing was written.\n";
  if (built.files.empty()) {
    return text + fmt::format("{} is as it was. With --allow-partial a partial library may take its place.\n",
                              built.folder.string());
  }
  if (built.kept_solutions != 0)
    text += fmt::format("Kept {} of earlier runs.\n", cli::counted(built.kept_solutions, "solution"));
  for (const std::string& file : built.removed_logic)
    text += fmt::format("Removed the solutions of {}\n", file);
  for (const std::string& file : built.removed) text += fmt::format("Removed {}\n", file);
  if (!built.missing.empty() && !allows_partial)
    text += "The library is partial. --allow-partial accepts that.\n";
  return text + fmt::format("Written to {}\n", built.folder.string());
}

}  // namespace

std::string describe_tree(const SourceTree& tree, const Release& release) {
  const auto version = tree.version();
  return fmt::format("{} is hipBLASLt{}; the library is for --rocm {}.\n", tree.root().string(),
                     version ? fmt::format(" {}", fmt::join(*version, ".")) : "", release.name);
}

void LibraryArguments::add_tree_options(std::vector<cli::Option>& all) {
  all.insert(
      all.end(),
      {{"--logic-filter", &options_.filter, "Take only the files that match, such as 'gfx942/Equality/*'"},
       {"--hipblaslt", &tree_folder_, "The source tree to build for (default: the one around LOGIC_DIR)"},
       {"--custom-kernels", &custom_kernels_,
        "The folder of the hand-written .s files that solutions name (default: that tree's)"},
       {"--rocm", &rocm_, kRocmHelp},
       {"--loader", &loader_year_,
        "The hipBLASLt to write for: 2024 (the default for gfx942) or 2026 (for the others)"}});
}

void LibraryArguments::add_argument_layout_option(std::vector<cli::Option>& all) {
  all.push_back(
      {"--kern-args-version", &options_.kern_args_version,
       "The layout of the kernels' arguments: 2 (the default) or 3, which needs the loader of 2026"});
}

bool LibraryArguments::has_tree_options() const {
  const LibraryOptions usual;
  return !(tree_folder_ + custom_kernels_ + rocm_).empty() || loader_year_ != 0 ||
         options_.filter != usual.filter || options_.kern_args_version != usual.kern_args_version;
}

void LibraryCommand::add_logic_options(std::vector<cli::Option>& all) {
  add_tree_options(all);
  all.push_back(
      {"--allow-partial", &options_.allow_partial,
       "Succeed though a target, a file or the winners of some sizes are missing from the library"});
  all.push_back({"-j,--jobs", &options_.threads, "Threads (default: one a core)"});
}

void LibraryCommand::add_build_options(std::vector<cli::Option>& all) {
  add_logic_options(all);
  all.push_back(
      {"--check", &options_.check, "Run every generated kernel in the emulator on two ragged sizes"});
  add_argument_layout_option(all);
}

void LibraryArguments::take_from_tree(Json& json, std::string& text) {
  if (custom_kernels_.empty()) options_.custom_kernels = tree_->custom_kernels();
  options_.target_folders = options_.target_folders || tree_->has_target_folders();
  json["hipblaslt"] = tree_->root().string();
  try {
    if (!options_.loader) {
      options_.loader = tree_->release().launcher;
      options_.only_known_targets = true;
    }
    text += describe_tree(*tree_, release_of(*options_.loader));
  } catch (const InputError& error) {
    if (!tree_folder_.empty()) throw;
    text += fmt::format("{}\n", error.what());  // the logic files may be meant for another hipBLASLt
  }
}

void LibraryArguments::finish_options(Json& json, std::string& text) {
  if (options_.threads != -1)
    cli::check_threads(options_.threads);  // hipBLASLt's build says -1 for all cores
  if (options_.kern_args_version != 2 && options_.kern_args_version != 3)
    throw InputError("--kern-args-version must be 2 or 3, not {}", options_.kern_args_version);
  if (loader_year_ != 0 && loader_year_ != 2024 && loader_year_ != 2026)
    throw InputError("--loader must be 2024 or 2026, not {}", loader_year_);
  if (loader_year_ != 0 && !rocm_.empty()) throw InputError("give --rocm or --loader, not both");
  if (loader_year_ != 0)
    options_.loader = loader_year_ == 2024 ? Launcher::hipblaslt_2024 : Launcher::hipblaslt_2026;
  if (!rocm_.empty()) options_.loader = release_named(rocm_).launcher;
  options_.only_known_targets = !rocm_.empty();
  if (!custom_kernels_.empty() && !std::filesystem::is_directory(custom_kernels_))
    throw InputError("--custom-kernels: there is no folder {}", custom_kernels_);
  options_.logic = logic_;
  options_.output = output_;
  options_.custom_kernels = custom_kernels_;
  options_.architectures = architectures_in(architectures_);
  tree_ = tree_folder_.empty() ? SourceTree::around(logic_) : SourceTree(tree_folder_);
  if (tree_) take_from_tree(json, text);
  if (!options_.loader) return;
  const Release& release = release_of(*options_.loader);
  json["rocm"] = release.name;
  if (options_.kern_args_version == 3 && release.kern_args_version < 3)
    throw InputError("the loader of {} cannot pack --kern-args-version 3", release.name);
}

void LibraryCommand::count(const LibraryOutcome& outcome) {
  ++solutions_;
  cli::show_progress(excerpt(std::filesystem::path(outcome.origin.place).filename().string(), 60),
                     outcome.position + 1, outcome.of);
  if (outcome.rejection) {
    ++rejected_;
    Reason& reason =
        reasons_[fmt::format("{}: {}", name(outcome.rejection->kind()), outcome.rejection->what())];
    if (reason.count++ == 0) reason.first = outcome.origin.place;
    if (!as_json) return;
    Json item = to_json(RejectedSolution{&outcome.origin, outcome.built.given, *outcome.rejection});
    item["logic_index"] = outcome.entry.logic_index;
    long_lists["rejected"].add(serialised(item));
  }
}

void LibraryCommand::note(const LibraryOutcome& outcome) {
  const auto add = [&](const char* list, const Json& item) { long_lists[list].add(serialised(item)); };
  count(outcome);
  if (outcome.rejection) return;
  reused_ += outcome.reused ? 1 : 0;
  if (const std::string& fault = outcome.built.lint.fault; !fault.empty()) {
    const std::string line =
        fmt::format("{} is hand-written, and kept, but fails lint: {}\n", outcome.entry.kernel, fault);
    if (failures_.find(line) == std::string::npos) failures_ += line;
  }
  const bool was_run = std::ranges::any_of(outcome.checks, std::not_fn(&CheckResult::not_applicable));
  const auto has_findings = [](const CheckResult& result) { return !result.report.findings.empty(); };
  checked_ += was_run || outcome.is_wrong() ? 1 : 0;
  wrong_ += outcome.is_wrong() ? 1 : 0;
  if ((outcome.is_wrong() || std::ranges::any_of(outcome.checks, has_findings)) &&
      faulty_++ < kFailuresShown) {
    failures_ += fmt::format("{}: {}", outcome.origin.place, to_text(outcome.built));
    for (const CheckResult& result : outcome.checks) failures_ += to_text(result);
  }
  if (!as_json) return;
  for (const CheckResult& result : outcome.checks) add("results", to_json(result, outcome.entry.kernel));
  if (outcome.is_wrong()) return;
  if (options_.check && !was_run) add("unchecked", outcome.entry.kernel);
  Json item = to_json(outcome.built, {outcome.assembly, {}});
  item["logic_index"] = outcome.entry.logic_index;
  kernels_.push_back(to_msgpack(item));
}

void LibraryCommand::list_kernels(const LibrarySummary& built) {
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const LibraryPlace& place = built.places.at(i);
    if (place.index < 0) continue;
    Json item = Json::from_msgpack(kernels_[i]);
    item["code_object"] = place.code_object.string();
    item["index"] = place.index;
    long_lists["kernels"].add(serialised(item));
  }
}

std::string LibraryCommand::findings(const LibrarySummary& summary, Json& json) const {
  json["logic_files"] = summary.logic_files;
  json["solutions"] = solutions_;
  json["unknown_keys"] = summary.unknown_keys;
  json["missing"] = summary.missing;
  json["notes"] = summary.notes;
  std::string text = failures_;
  for (const auto& [why, reason] : reasons_)
    text += fmt::format("{}: {} {}\n", reason.first, cli::counted(reason.count, "solution"), why);
  if (!summary.unknown_keys.empty())
    text += fmt::format("Unknown keys, which had no effect: {}\n",
                        excerpt(fmt::to_string(fmt::join(summary.unknown_keys, ", ")), 2000));
  for (const std::string& note : summary.notes) text += note + '\n';
  return text;
}

std::string LibraryCommand::summary(const LibrarySummary& built) const {
  std::string text = conflicts_text(built.conflicts);
  const std::uint64_t kept = solutions_ - rejected_ - wrong_;
  text += fmt::format("{} in {}: {} in the library ({} reuse a kernel), {} rejected.\n",
                      cli::counted(solutions_, "solution"), cli::counted(built.logic_files, "logic file"),
                      kept, reused_, rejected_);
  if (options_.check) {
    text += fmt::format("{} checked in the emulator: {}.\n", cli::counted(checked_, "kernel"),
                        wrong_ == 0 ? "all right" : fmt::format("{} wrong, and left out", wrong_));
    if (faulty_ > wrong_)
      text += fmt::format("{} kept, with findings.\n", cli::counted(faulty_ - wrong_, "hand-written kernel"));
    if (kept + wrong_ > checked_)
      text += fmt::format("{} not checked.\n", cli::counted(kept + wrong_ - checked_, "hand-written kernel"));
  }
  if (built.dropped_sizes != 0)
    text += fmt::format("{} left out, having lost the winner.\n", cli::counted(built.dropped_sizes, "size"));
  return text + folder_text(built, options_.allow_partial);
}

cli::Status LibraryCommand::build(Json& json, std::string& text) {
  if (output_.empty()) throw InputError("the output needs the name of a folder");
  for (const char* list : {"kernels", "rejected"}) long_lists[list];
  for (const char* list : {"results", "unchecked"}) {
    if (options_.check) long_lists[list];
  }
  const LibrarySummary built =
      build_library(options_, [this](const LibraryOutcome& outcome) { note(outcome); });
  cli::clear_progress();
  list_kernels(built);
  json["library"] = built.folder.string();
  json["files"] = built.files;
  text += findings(built, json);
  json["reused"] = reused_;
  json["dropped_sizes"] = built.dropped_sizes;
  json["conflicts"] = Json::array();
  for (const auto& [type, sizes, winner, loser, rule] : built.conflicts) {
    json["conflicts"].push_back(
        {{"type", type}, {"size", sizes}, {"winner", winner}, {"loser", loser}, {"rule", rule}});
  }
  json["kept"] = built.kept_solutions;
  json["removed"] = built.removed;
  json["removed_logic"] = built.removed_logic;
  if (options_.check) json["valid"] = wrong_ == 0 && !built.places.empty();
  text += summary(built);
  const bool is_partial = !built.missing.empty() && !options_.allow_partial;
  return wrong_ != 0 || is_partial || built.files.empty() ? cli::Status::wrong : cli::Status::done;
}

cli::Status LibraryCommand::validate(bool only_hand_written, Json& json, std::string& text) {
  long_lists["rejected"];
  const LibrarySummary checked =
      validate_logic(options_, only_hand_written, [this](const LibraryOutcome& outcome) { count(outcome); });
  cli::clear_progress();
  text += findings(checked, json);
  for (const std::string& fault : checked.missing) text += fault + '\n';
  text += fmt::format("{} in {}: {} rejected.\n", cli::counted(solutions_, "solution"),
                      cli::counted(checked.logic_files, "logic file"), rejected_);
  return checked.missing.empty() || options_.allow_partial ? cli::Status::done : cli::Status::wrong;
}

}  // namespace heddle::amd
