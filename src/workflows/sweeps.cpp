#include "workflows/sweeps.h"

#include <algorithm>
#include <random>
#include <unordered_map>
#include <unordered_set>

#include "backend/backend.h"
#include "backend/hand_written.h"
#include "parameters/remedy.h"
#include "support/files.h"
#include "support/parallel.h"
#include "tensile/logic_head.h"

namespace heddle {
namespace {

// Work is done in batches of this many items a thread, and reported between them.
constexpr std::size_t kPlansPerBatch = 256;
constexpr std::size_t kKernelsPerBatch = 16;
// Up to this many plans are kept for generating; the others are made again.
constexpr std::size_t kKeptPlans = 256;
// Advice on a rejection costs a few trial builds, so a larger run, which has many rejections, gives none.
constexpr std::uint64_t kMostAdvisedSolutions = 64;

// Where part `part` starts, when `count` items are cut into `parts` nearly equal parts.
std::uint64_t part_start(std::uint64_t count, std::uint64_t parts, std::uint64_t part) {
  return count / parts * part + count % parts * part / parts;
}

class Walk {
 public:
  Walk(std::span<const tensile::Sweep> sweeps, const SweepOptions& options,
       const std::function<void(const RejectedSolution&)>& rejected)
      : sweeps_(sweeps), options_(options), rejected_(rejected), threads_(thread_count(options.threads)) {
    for (const tensile::Sweep& sweep : sweeps) {
      starts_.push_back(counts_.solutions);
      counts_.solutions += sweep.solutions.count();
    }
    const std::uint64_t pool = std::max(kSamplePool, 50 * std::min(options.sample, kMaxPlannedSolutions));
    counts_.examined = options.sample == 0 ? counts_.solutions : std::min(counts_.solutions, pool);
    if (counts_.examined > kMaxPlannedSolutions) {
      throw InputError(
          "{}: the sweeps hold {} solutions, past the limit of {} for one run; narrow them, or pass --sample",
          std::ranges::max_element(sweeps, {}, [](const auto& sweep) { return sweep.solutions.count(); })
              ->place,
          counts_.solutions, kMaxPlannedSolutions);
    }
  }

  // Finds the solutions that can be planned and are new.
  void examine() {
    std::unordered_set<std::size_t> seen;
    std::vector<Attempt> batch;
    for (std::uint64_t first = 0; first < counts_.examined; first += batch.size()) {
      report_progress("planning", first, counts_.examined);
      batch.clear();
      batch.resize(std::min<std::uint64_t>(kPlansPerBatch * threads_, counts_.examined - first));
      parallel_for(batch.size(), threads_,
                   [&](std::size_t i) { batch[i] = planned(examined_index(first + i)); });
      for (Attempt& attempt : batch) {
        if (attempt.rejection) {
          report_rejection(attempt);
          continue;
        }
        const std::size_t sweep = options_.repeat_across_sweeps ? attempt.built.sweep - sweeps_.data() : 0;
        if (!seen.insert(std::hash<std::string>{}(attempt.built.kernel->name) + sweep).second) {
          ++counts_.duplicates;
          continue;
        }
        valid_.push_back(attempt.index);
        if (kept_.size() < kKeptPlans) kept_.push_back(std::move(attempt));
      }
    }
  }

  // Cuts the valid solutions into as many parts as kernels are wanted, and builds one from each.
  void build(const KernelWork& work) {
    const std::uint64_t parts =
        options_.sample == 0 ? valid_.size() : std::min<std::uint64_t>(options_.sample, valid_.size());
    const int inner_threads =
        std::max<int>(1, threads_ / static_cast<int>(std::max<std::uint64_t>(parts, 1)));
    std::vector<Outcome> batch;
    for (std::uint64_t first = 0; first < parts; first += batch.size()) {
      report_progress("kernels", first, parts);
      batch.clear();
      batch.resize(std::min<std::uint64_t>(kKernelsPerBatch * threads_, parts - first));
      parallel_for(batch.size(), threads_, [&](std::size_t i) {
        batch[i] = build_one(part_start(valid_.size(), parts, first + i),
                             part_start(valid_.size(), parts, first + i + 1), work, inner_threads);
      });
      for (const Outcome& outcome : batch) {
        for (const Attempt& attempt : outcome.failures) report_rejection(attempt);
        if (!outcome.finish) continue;
        ++counts_.kernels;
        outcome.finish();
      }
    }
  }

  [[nodiscard]] SweepCounts counts() const {
    SweepCounts counts = counts_;
    for (const tensile::Sweep& sweep : sweeps_) {
      if (const auto found = rejections_.find(&sweep);
          found != rejections_.end() && found->second == sweep.solutions.count())
        counts.barren.push_back(sweep.place);
    }
    return counts;
  }

 private:
  struct Attempt {
    std::uint64_t index = 0;  // among the solutions of all sweeps
    BuiltKernel built;
    std::optional<Rejection> rejection;
  };
  struct Outcome {
    std::vector<Attempt> failures;
    std::function<void()> finish;
  };

  // A fixed stride through a product would hold its fastest parameters still, so each step is jittered.
  [[nodiscard]] std::uint64_t examined_index(std::uint64_t serial) const {
    if (counts_.examined == counts_.solutions) return serial;
    const std::uint64_t first = part_start(counts_.solutions, counts_.examined, serial);
    const std::uint64_t end = part_start(counts_.solutions, counts_.examined, serial + 1);
    return first + std::mt19937_64(serial)() % (end - first);
  }

  [[nodiscard]] Attempt planned(std::uint64_t index) const {
    const std::size_t number = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    const tensile::Sweep& sweep = sweeps_[number];
    Attempt attempt{index, {&sweep, sweep.solutions.at(index - starts_[number])}};
    guarded(attempt, [&](BuiltKernel& built) {
      if (!sweep.refusal) {
        built.kernel = backend_for(sweep.arch)
                           .plan_hand_written(sweep.arch, sweep.type, sweep.custom_kernels, built.given);
      }
      if (!built.kernel) built.kernel = plan_solution(sweep, built.given);
    });
    return attempt;
  }

  // The generator can still reject a solution, and then the next of the part stands in.
  Outcome build_one(std::size_t first, std::size_t end, const KernelWork& work, int threads) {
    Outcome outcome;
    for (std::size_t i = first; i < end && !outcome.finish; ++i) {
      Attempt attempt = i < kept_.size() ? std::move(kept_[i]) : planned(valid_[i]);
      guarded(attempt, [&](BuiltKernel& built) {
        generate(built, options_.generator);
        outcome.finish = work(built, threads);
      });
      if (attempt.rejection)
        outcome.failures.push_back(
            {attempt.index, {attempt.built.sweep, attempt.built.given}, attempt.rejection});
    }
    return outcome;
  }

  void generate(BuiltKernel& built, const GenerateOptions& generator) const {
    built.code = built.kernel->generate(generator);
    if (options_.lints) built.run_lint();
  }

  // Keeps a rejection, and says of any other error which solution met it.
  void guarded(Attempt& attempt, const std::function<void(BuiltKernel&)>& step) const {
    try {
      step(attempt.built);
    } catch (const Rejection& rejection) {
      const auto build = [&](const Settings& changed) {
        BuiltKernel other{attempt.built.sweep, changed, plan_solution(*attempt.built.sweep, changed)};
        generate(other, {});
      };
      attempt.rejection = counts_.solutions <= kMostAdvisedSolutions
                              ? with_advice(rejection, attempt.built.given, build)
                              : rejection;
    } catch (const std::exception& error) {
      throw InputError("{} (for the solution {{{}}} of {})", error.what(), to_string(attempt.built.given),
                       attempt.built.sweep->place);
    }
  }

  void report_rejection(const Attempt& attempt) {
    ++counts_.rejected;
    ++rejections_[attempt.built.sweep];
    rejected_({attempt.built.sweep, attempt.built.given, *attempt.rejection});
  }

  void report_progress(std::string_view stage, std::uint64_t done, std::uint64_t total) const {
    if (options_.progress) options_.progress(stage, done, total);
  }

  std::span<const tensile::Sweep> sweeps_;
  const SweepOptions& options_;
  const std::function<void(const RejectedSolution&)>& rejected_;
  int threads_;
  SweepCounts counts_;
  std::unordered_map<const tensile::Sweep*, std::uint64_t> rejections_;
  std::vector<std::uint64_t> starts_;  // the index of each sweep's first solution
  std::vector<std::uint64_t> valid_;
  std::vector<Attempt> kept_;  // the first of `valid_`
};

}  // namespace

void BuiltKernel::run_lint() {
  lint = kernel->lint(code);
  if (!names_hand_written(given)) lint.require_clean();
}

std::unique_ptr<Kernel> plan_solution(const tensile::Sweep& sweep, const Settings& given) {
  if (sweep.refusal) throw Rejection(*sweep.refusal);
  auto kernel = plan_kernel(sweep.arch, sweep.type, given);
  if (sweep.max_lds_bytes && backend_for(sweep.arch).facts.obeys_max_lds &&
      kernel->lds_bytes > *sweep.max_lds_bytes) {
    reject_invalid("the kernel needs {} bytes of LDS, and the file's MaxLDS allows {}", kernel->lds_bytes,
                   *sweep.max_lds_bytes);
  }
  return kernel;
}

SweepCounts for_each_kernel(std::span<const tensile::Sweep> sweeps, const SweepOptions& options,
                            const KernelWork& work,
                            const std::function<void(const RejectedSolution&)>& rejected) {
  Walk walk(sweeps, options, rejected);
  walk.examine();
  walk.build(work);
  return walk.counts();
}

namespace {

// Solutions of a logic file, as its library has them.
tensile::Config library_config(const std::string& path, const tensile::LogicChoice& choice,
                               std::optional<Arch> target) {
  const tensile::Logic logic = tensile::read_logic(path);
  const Arch arch = target.value_or(logic.arch);
  Backend::LibraryContext library;
  try {
    library = backend_for(arch).library_context(arch, path);
  } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): planning says that the build lacks the target
  }
  tensile::Config config = tensile::config_of(logic, choice, target, library.launcher);
  for (tensile::Sweep& sweep : config.sweeps) sweep.custom_kernels = library.custom_kernels;
  return config;
}

}  // namespace

tensile::Config read_configs(std::span<const std::string> paths, std::string_view arch,
                             const tensile::LogicChoice& choice,
                             const std::filesystem::path& custom_kernels) {
  const std::optional<Arch> target = arch.empty() ? std::nullopt : std::optional(parse_arch(arch));
  tensile::Config all;
  for (const std::string& path : paths) {
    const bool is_logic = tensile::is_logic_file(path);
    if (!is_logic && (choice.solution != -1 || (!choice.sizes.empty() && !choice.sizes_suit_configs)))
      throw InputError("{} is not a logic file, from which {} would choose", path,
                       choice.solution != -1 ? "--solution" : "--size");
    tensile::Config config =
        is_logic ? library_config(path, choice, target)
                 : tensile::parse_config(read_file(path, tensile::kMaxConfigBytes), path, target);
    std::ranges::move(config.sweeps, std::back_inserter(all.sweeps));
    std::ranges::move(config.unused, std::back_inserter(all.unused));
  }
  for (tensile::Sweep& sweep : all.sweeps) {
    if (!custom_kernels.empty()) sweep.custom_kernels = custom_kernels;
  }
  std::ranges::sort(all.unused);
  all.unused.erase(std::unique(all.unused.begin(), all.unused.end()), all.unused.end());
  return all;
}

}  // namespace heddle
