#include "cli/tune_command.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/progress.h"
#include "cli/sweep_command.h"
#include "support/files.h"
#include "support/text.h"
#include "workflows/tune/shape_list.h"

namespace heddle::cli {
namespace {

constexpr double kMaxBudgetSeconds = 1e8;

bool is_shape_list(const std::filesystem::path& file) {
  return std::ranges::any_of(std::array{".csv", ".tsv", ".txt"}, [&](const char* ending) {
    return same_letters(file.extension().string(), ending);
  });
}

void list_outputs(const tune::OutputFiles& files, Json& json, std::string& text) {
  json["records"] = files.records.string();
  json["csv"] = files.table.string();
  json["report"] = files.report.string();
  json["logic"] = std::vector<std::string>(files.logic.begin(), files.logic.end());
  text += fmt::format("Written: {}, {}, {} and {}.\n", files.records.string(), files.table.string(),
                      files.report.string(), counted(files.logic.size(), "logic file"));
}

}  // namespace

std::vector<Option> TuneCommand::tuning_options() {
  return {
      {"--arch", &arch_, "gfx942, gfx950, gfx1250 or sm_90a; overrides the file's target"},
      {"--budget", &budget_, "Seconds for the whole run (default: 10 a size)"},
      {"--exhaustive", &options_.is_exhaustive, "Time every contender, however long that takes"},
      {"--estimate", &estimates_, "Rank by the cost model even if there is a GPU"},
      {"--compute-units", &compute_units_, "For the cost model (default: the target's usual number)"},
      {"--restart", &options_.is_fresh, "Tune again the sizes that the folder already has"},
      {"--install", &installs_, "Also add the winners to the records that all your processes use"},
      {"-d,--device", &gpu_ordinal_, "The number of the GPU (default 0)"},
      {"-j,--jobs", &options_.threads, "Threads (default: one a core)"},
  };
}

Arch TuneCommand::listed_arch() const {
  if (arch_.empty()) throw InputError("no target is named: pass --arch (gfx942, gfx950, gfx1250 or sm_90a)");
  return parse_arch(arch_);
}

std::vector<Problem> TuneCommand::listed_problems(Arch arch, const std::vector<Shape>& sizes) const {
  std::vector<Problem> problems;
  if (!file_.empty())
    problems = tune::parse_shape_list(read_file(file_, tune::kMaxShapeListBytes), file_, arch, product_);
  for (const Shape& size : sizes) problems.push_back({product_.type(arch), size});
  if (problems.empty()) throw InputError("name a config or a CSV of shapes, or pass --size");
  for (Problem& problem : problems) {
    if (is_row_major_) std::swap(problem.shape.m, problem.shape.n);
  }
  return problems;
}

std::unique_ptr<runtime::Device> TuneCommand::open_gpu(Arch arch, std::string& text) const {
  if (estimates_ || options_.only_merges) return nullptr;
  try {
    return runtime::open_gpu(arch, gpu_ordinal_);
  } catch (const NoDevice& absent) {
    if (gpu_ordinal_ != 0) throw;
    text += fmt::format("Ranking by the cost model, since {}\n", absent.what());
    return nullptr;
  }
}

Status TuneCommand::tune(const tune::OutputFolders& folders, Json& json, std::string& text) {
  const auto start = std::chrono::steady_clock::now();
  if (budget_ <= 0 || budget_ > kMaxBudgetSeconds)
    throw InputError("--budget must be above 0 and at most {} seconds, not {}", kMaxBudgetSeconds, budget_);
  if (!std::isnan(budget_)) options_.budget_seconds = budget_;
  if (options_.folder.empty()) throw InputError("the output folder needs a name");
  check_threads(options_.threads);
  check_compute_units(compute_units_);
  options_.progress = show_progress;
  std::vector<Shape> sizes;
  std::ranges::transform(sizes_, std::back_inserter(sizes), parse_size);

  const bool is_config = !file_.empty() && !is_shape_list(file_);
  if (is_config && (is_row_major_ || product_ != PlainProduct{})) {
    throw InputError(
        "--row-major, --dtype, --out-dtype and --transpose are for lists of shapes; a config has a "
        "ProblemType");
  }
  const tensile::Config config = is_config ? read_configs({&file_, 1}, arch_) : tensile::Config{};
  if (is_config && config.sweeps.empty()) throw InputError("{}: the config has no sweep", file_);
  const Arch arch = is_config ? config.sweeps.front().arch : listed_arch();
  const tune::SearchSpace space =
      is_config ? tune::space_of(config, sizes, compute_units_,
                                 {.threads = options_.threads, .progress = show_progress})
                : tune::space_of(listed_problems(arch, sizes), arch, compute_units_);
  const auto gpu = open_gpu(arch, text);
  const std::vector<tune::TunedSize> tuned = tune_all(space, gpu.get(), start, options_);
  clear_progress();

  describe(tuned, json, text);
  if (space.counts.examined < space.counts.solutions) {
    text += fmt::format("Of the {} solutions, {} were examined, evenly spaced.\n", space.counts.solutions,
                        space.counts.examined);
  }
  if (is_config) {
    json["solutions"] = space.counts.solutions;
    json["examined"] = space.counts.examined;
  }
  text += fmt::format("{} of {} won, {} from an earlier run.\n", json["winners"].size(),
                      counted(tuned.size(), "size"),
                      std::ranges::count(tuned, true, &tune::TunedSize::is_resumed));
  if (!json["unfinished"].empty())
    text +=
        fmt::format("{} not tuned yet: run again to go on.\n", counted(json["unfinished"].size(), "size"));
  // Shards may share a folder, so only the merge writes what covers all sizes.
  if (options_.shards == 1) list_outputs(write_outputs(tuned, folders), json, text);
  if (installs_) text += fmt::format("Installed in {}.\n", install_records(tuned).string());
  const bool lacks_shards = options_.only_merges && !json["unfinished"].empty();
  return json["unsolved"].empty() && json["faults"].empty() && !lacks_shards ? Status::done : Status::wrong;
}

}  // namespace heddle::cli
