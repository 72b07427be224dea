// The build reads a few logic files at a time and puts their kernels into the store. At the end it merges
// them with what earlier runs left, and only then does anything in the library's folder change.
#include "amd/library/build.h"

#include <algorithm>
#include <map>

#include "amd/library/folder.h"
#include "amd/library/hipblaslt/launches.h"
#include "amd/library/hipblaslt/tree.h"
#include "amd/library/scale_layout.h"
#include "amd/library/solutions.h"
#include "amd/plan/release.h"
#include "support/parallel.h"
#include "support/text.h"

namespace heddle::amd {
namespace {

namespace fs = std::filesystem;

using hipblaslt::LibrarySource;
using hipblaslt::ServedType;
using tensile::Logic;

bool runs_helpers(const LibrarySource& source) {
  return std::ranges::any_of(source.solutions, &hipblaslt::StoredSolution::needs_helpers);
}

class LibraryBuild {
 public:
  LibraryBuild(const LibraryOptions& options, const OutcomeReport& report)
      : options_(options),
        report_(report),
        threads_(thread_count(options.threads)),
        inputs_(options),
        files_(inputs_.files()),
        folder_(options, inputs_, outputs_),
        store_(options.output / ".heddle-kernels"),
        builder_(options, threads_, store_, outputs_),
        summary_{folder_.path()} {}

  LibrarySummary run() {
    for (const fs::path& file : files_) outputs_.protect(file);
    std::set<std::string> lacked =
        inputs_.read(files_, summary_, [&](Logic logic) { take(std::move(logic)); });
    add_block_scaled();
    share_tuned_sizes();
    note_missing_targets(std::move(lacked));
    summary_.places.resize(builder_.built());
    if (!summary_.places.empty()) finish();
    return std::move(summary_);
  }

 private:
  void take(Logic logic) {
    if (!logic.solutions.empty()) named_targets_.insert(logic.architecture);
    if (logic.refusal) return add(logic);
    open_target(logic.arch);
    if (logic.tuned) tuned_[inputs_.absolute_name(logic.file)] = logic;
    if (options_.served_by(logic).has_block_scales()) {
      block_scaled_.push_back(std::move(logic));
    } else {
      add(logic);
    }
  }

  // Loads the target's solutions that stay from earlier runs. They get their helper kernels' names first.
  void open_target(Arch arch) {
    if (!targets_.insert(arch).second) return;
    for (LibrarySource& source : folder_.kept_sources(arch, true)) {
      source.lazy = options_.lazy;
      if (source.served.loader == options_.loader_for(arch) && runs_helpers(source))
        builder_.prepare_helpers(source.served);
      sources_.push_back(std::move(source));
    }
  }

  // All files for the same operands get one layout of block scales.
  void add_block_scaled() {
    std::vector<const Logic*> waiting;
    for (const Logic& logic : block_scaled_) waiting.push_back(&logic);
    while (!waiting.empty()) {
      const ServedType served = options_.served_by(*waiting.front());
      const auto rest = std::ranges::stable_partition(
          waiting, [&](const Logic* logic) { return options_.served_by(*logic).has_scales_of(served); });
      const std::span<const Logic* const> alike(waiting.begin(), rest.begin());
      const auto earlier = std::ranges::find_if(
          sources_, [&](const LibrarySource& source) { return source.served.has_scales_of(served); });
      const ScaleFormat layout = choose_scale_layout(
          alike, earlier == sources_.end() ? std::nullopt : std::optional(earlier->solutions[0].scales),
          options_);
      summary_.notes.push_back(fmt::format("Callers of {} on {} must pass block scales as {}.", served.name(),
                                           name(served.arch),
                                           kScaleFormatNames.at(static_cast<std::size_t>(layout))));
      for (const Logic* logic : alike) add(*logic, layout);
      waiting.erase(waiting.begin(), rest.begin());
    }
  }

  void add(const Logic& logic, ScaleFormat scales = ScaleFormat::automatic) {
    LibrarySource source = options_.source_of(logic);
    source.file = inputs_.absolute_name(logic.file);
    const Losses losses = builder_.build(logic, scales, sources_, source, report_);
    summary_.dropped_sizes += losses.sizes;
    if (source.solutions.empty() && !logic.solutions.empty()) {
      summary_.missing.push_back(fmt::format("{}: no solution is left. {}", logic.file, losses.cause));
    } else if (losses.sizes > 0) {
      summary_.missing.push_back(fmt::format("{}: {} of its {} sizes lost the winner. {}", logic.file,
                                             losses.sizes, logic.rows.size(), losses.cause));
    } else if (losses.has_wrong) {
      summary_.missing.push_back(fmt::format("{}: a kernel is wrong.", logic.file));
    }
    if (!source.solutions.empty()) sources_.push_back(std::move(source));
  }

  // Builds the winner of each tuned size for the problem types with a bias or another epilogue too.
  void share_tuned_sizes() {
    const std::size_t count = sources_.size();
    for (std::size_t from = 0; from < count; ++from) {
      for (std::size_t to = 0; to < count && sources_[from].tuned; ++to) {
        const LibrarySource& tuned = sources_[from];
        const LibrarySource& other = sources_[to];
        const auto is_done = [&](const LibrarySource& source) {
          return source.file == tuned.file && source.served == other.served;
        };
        if (!other.tuned && other.metric == tuned.metric && !(tuned.is_kept() && other.is_kept()) &&
            hipblaslt::may_share_winners(tuned.served, other.served) &&
            other.served.loader == options_.loader_for(other.served.arch) &&
            std::ranges::none_of(sources_, is_done))
          share_winners(tuned, other.served);
      }
    }
  }

  void share_winners(const LibrarySource& tuned, const ServedType& served) {
    const auto note = [&](const std::string& cause) {
      summary_.notes.push_back(
          fmt::format("Not all winners of {} serve {}. {}", tuned.file, served.name(), cause));
    };
    try {
      if (!tuned_.contains(tuned.file)) tuned_[tuned.file] = tensile::read_logic(tuned.file);
    } catch (const InputError& error) {
      return note(error.what());
    }
    const Logic& logic = tuned_.at(tuned.file);
    if (logic.arch != served.arch || !options_.served_by(logic).has_product_of(served))
      return note("The file has changed");
    LibrarySource source{.served = served,
                         .card = tuned.card,
                         .kind = tuned.kind,
                         .tuned = true,
                         .lazy = tuned.lazy,
                         .file = tuned.file,
                         .is_foreign = tuned.is_foreign,
                         .metric = tuned.metric};
    const ScaleFormat scales = served.has_block_scales() ? tuned.solutions[0].scales : ScaleFormat::automatic;
    const Losses losses = builder_.build(logic, scales, sources_, source, [&](const LibraryOutcome& outcome) {
      if (!outcome.rejection) report_(outcome);
    });
    if (losses.has_wrong) summary_.missing.push_back(fmt::format("{}: a kernel is wrong.", tuned.file));
    if (losses.sizes > 0) note(losses.cause);
    if (!source.solutions.empty()) sources_.push_back(std::move(source));
  }

  void note_missing_targets(std::set<std::string> targets) {
    targets.insert(options_.architectures.begin(), options_.architectures.end());
    for (const std::string& target : targets) {
      if (named_targets_.contains(target)) continue;
      const std::string no_file = options_.logic.string() + " has no logic file for it";
      summary_.missing.push_back(
          fmt::format("{}: {}.", excerpt(target), options_.why_not_built(target).value_or(no_file)));
    }
  }

  // Throws an InputError if solutions that stay from an earlier run cannot share a library with the new ones.
  void require_agreement(const LibrarySource& kept) {
    const auto refuse = [&](const std::string& cause) {
      throw InputError(
          "{}: it has solutions of {}, which this run does not cover, and {}. Build them in the same run, or "
          "choose another folder",
          folder_.path().string(), kept.origin(), cause);
    };
    for (const LibrarySource& other : sources_) {
      if (other.served.arch != kept.served.arch || other.is_kept()) continue;
      if (other.served.loader != kept.served.loader) refuse("they are for the other loader");
      if (other.served.has_scales_of(kept.served) &&
          std::ranges::count(kept.solutions, other.solutions[0].scales, &hipblaslt::StoredSolution::scales) !=
              std::ssize(kept.solutions))
        refuse("they take block scales in another layout");
    }
    if (!runs_helpers(kept)) return;
    if (const auto why_none = builder_.prepare_helpers(kept.served))
      refuse("they need a helper kernel, but " + *why_none);
  }

  // The files of other targets stay as they are, unless their solutions are in a shared file, which must be
  // written again. Returns the indices of the solutions whose files stay.
  std::set<int> join_other_targets() {
    std::set<int> indices;
    for (const Arch arch : supported_archs()) {
      if (targets_.contains(arch)) continue;
      for (LibrarySource& source : folder_.kept_sources(arch, false)) {
        if (!options_.target_folders && hipblaslt::is_in_shared_file(source)) {
          targets_.insert(arch);
          sources_.push_back(std::move(source));
        } else {
          for (const hipblaslt::StoredSolution& solution : source.solutions) indices.insert(solution.index);
        }
      }
    }
    return indices;
  }

  // Users save the indices of the solutions that they like, so those that stay keep theirs.
  void number_solutions(std::set<int> taken) {
    for (const LibrarySource& source : sources_) {
      for (const hipblaslt::StoredSolution& solution : source.solutions) {
        if (solution.index >= 0) taken.insert(solution.index);
      }
    }
    summary_.kept_solutions = taken.size();
    int next = 0;
    for (LibrarySource& source : sources_) {
      for (hipblaslt::StoredSolution& solution : source.solutions) {
        while (taken.contains(next)) ++next;
        if (solution.index < 0) solution.index = next++;
      }
    }
  }

  void finish() {
    summary_.conflicts = hipblaslt::settle_conflicts(sources_);
    hipblaslt::drop_superseded(sources_);
    number_solutions(join_other_targets());
    const std::vector<hipblaslt::LibraryPart> parts = hipblaslt::arrange_parts(sources_);
    KernelNames kernels;
    for (const hipblaslt::LibraryPart& part : parts) {
      for (const hipblaslt::StoredSolution* solution : part.solutions()) {
        kernels[part.arch()].insert(solution->kernel);
        if (solution->serial >= 0)
          summary_.places[solution->serial] = {solution->index,
                                               folder_.path_of(part.arch()) / (part.stem + ".co")};
      }
    }
    if (summary_.missing.empty() || options_.allow_partial || !folder_.has_library()) write(parts, kernels);
  }

  void write(std::span<const hipblaslt::LibraryPart> parts, KernelNames& kernels) {
    KernelNames helpers;
    for (const Arch arch : targets_) {
      helpers.try_emplace(arch);
      summary_.removed_logic.merge(folder_.logic_files(arch));
    }
    summary_.removed_logic.erase("");
    for (const LibrarySource& source : sources_) {
      if (source.is_kept()) require_agreement(source);
    }
    for (const LibrarySource& source : sources_) {
      summary_.removed_logic.erase(source.file);
      if (builder_.prepare_helpers(source.served)) continue;
      for (const hipblaslt::HelperKernel& helper : hipblaslt::helper_kernels(source.served))
        helpers[source.served.arch].insert(helper.name);
    }
    summary_.files = folder_.replace(parts, helpers, store_, threads_);
    for (auto& [arch, names] : helpers) {  // while the folder is still locked
      names.merge(kernels[arch]);
      store_.prune(arch, names);
    }
    for (const fs::path& file : outputs_.commit()) summary_.removed.push_back(file.filename());
  }

  const LibraryOptions& options_;
  const OutcomeReport& report_;
  int threads_;
  LibraryInputs inputs_;
  std::vector<fs::path> files_;
  Outputs outputs_;
  LibraryFolder folder_;
  KernelStore store_;
  SolutionBuilder builder_;
  LibrarySummary summary_;

  std::set<std::string> named_targets_;  // the targets of the logic files that have solutions
  std::set<Arch> targets_;               // the targets whose files are written
  std::vector<LibrarySource> sources_;   // of those targets; none is without solutions
  std::vector<Logic> block_scaled_;      // held back until all files that share their scales are known
  std::map<std::string, Logic> tuned_;   // by absolute name
};

}  // namespace

std::optional<std::string> LibraryOptions::why_not_built(const std::string& target) const {
  const std::optional<Arch> arch = arch_named(target);
  if (!arch) return "Heddle has no generator for it";
  if (only_known_targets && is_supported(*arch) && !release_of(loader_for(*arch)).knows(*arch))
    return fmt::format("the loader of {} does not know it", release_of(loader_for(*arch)).name);
  return std::nullopt;
}

Launcher LibraryOptions::loader_for(Arch arch) const {
  return loader.value_or(usual_loader(arch, kern_args_version));
}

ServedType LibraryOptions::served_by(const Logic& logic) const {
  return hipblaslt::served_type(logic, loader_for(logic.arch));
}

LibrarySource LibraryOptions::source_of(const Logic& logic) const {
  return {.served = served_by(logic),
          .card = hipblaslt::card_of(logic, loader_for(logic.arch)),
          .kind = logic.library_type,
          .tuned = logic.tuned && (logic.library_type == tensile::LibraryType::equality ||
                                   logic.library_type == tensile::LibraryType::grid_based),
          .lazy = lazy,
          .file = logic.file,
          .metric = logic.metric};
}

LibrarySummary build_library(const LibraryOptions& options, const OutcomeReport& report) {
  return LibraryBuild(options, report).run();
}

}  // namespace heddle::amd
