#include "cli/tune_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "backend/backend.h"
#include "cli/progress.h"
#include "cli/sweep_command.h"
#include "tensile/logic_head.h"
#include "workflows/config_inputs.h"
#include "workflows/sweeps.h"

namespace heddle::cli {
namespace {

constexpr double kMaxBudgetSeconds = 1e8;

void list_outputs(const tune::OutputFiles& files, Json& json, std::string& text) {
  json["records"] = files.records.string();
  json["csv"] = files.table.string();
  json["report"] = files.report.string();
  json["logic"] = std::vector<std::string>(files.logic.begin(), files.logic.end());
  text += fmt::format("Written: {}, {}, {} and {}.\n", files.records.string(), files.table.string(),
                      files.report.string(), counted(files.logic.size(), "logic file"));
}

void summarise(const tune::SearchSpace& space, std::span<const tune::TunedSize> tuned, bool estimates,
               Json& json, std::string& text) {
  if (space.examined < space.solutions)
    text += fmt::format("Of the {} solutions, {} were examined, evenly spaced.\n", space.solutions,
                        space.examined);
  const std::size_t left_alone = json["left_alone"].size();
  text += fmt::format("{} of {} won, {}{} from an earlier run.\n", json["winners"].size(),
                      counted(tuned.size(), "size"),
                      left_alone != 0 ? fmt::format("{} left alone, ", left_alone) : "",
                      std::ranges::count(tuned, true, &tune::TunedSize::is_resumed));
  const auto is_measured = [](const tune::TunedSize& size) {
    return size.outcome && size.outcome->is_measured();
  };
  if (estimates && std::ranges::any_of(tuned, is_measured))
    text += "A measured size keeps its winner: an estimate never replaces a measurement.\n";
  const auto overrules_measurement = [](const tune::TunedSize& size) {
    return size.is_won() && !size.outcome->is_measured() && size.outcome->shipped &&
           size.outcome->shipped->was_measured;
  };
  if (const auto count = std::ranges::count_if(tuned, overrules_measurement); count != 0) {
    text += fmt::format(
        "For {}, an estimate beat a pick that was measured on hardware: tune on the card before you ship.\n",
        counted(count, "size"));
  }
  if (!json["unfinished"].empty())
    text +=
        fmt::format("{} not tuned yet: run again to go on.\n", counted(json["unfinished"].size(), "size"));
}

}  // namespace

std::function<std::unique_ptr<AgainstOptions>()>& make_against_options() {
  static std::function<std::unique_ptr<AgainstOptions>()> make;
  return make;
}

std::vector<Option> TuneCommand::tuning_options() {
  return {
      {"--arch", &arch_, arch_choices() + "; overrides the file's target"},
      {"--budget", &budget_, "Seconds for the whole run (default: 10 a size)"},
      {"--exhaustive", &options_.is_exhaustive, "Time or model every candidate, however long that takes"},
      {"--estimate", &estimates_, "Rank by models even if there is a GPU"},
      {"--compute-units", &compute_units_,
       "Of the card to tune for (default: the GPU's, or the target's usual number)"},
      {"--restart", &options_.is_fresh,
       "Tune again the sizes that the folder already has; each keeps its winner until then"},
      {"--install", &installs_, "Also add the winners to the records that all your processes use"},
      {"-d,--device", &gpu_ordinal_, "The number of the GPU (default 0)"},
      {"-j,--jobs", &options_.threads, "Threads (default: one a core)"},
  };
}

ShapeList TuneCommand::listed_problems(Arch arch, const std::vector<Shape>& sizes) const {
  ShapeList list = file_.empty() ? ShapeList{} : read_shape_list(file_, arch, product_, is_row_major_);
  for (Shape size : sizes) {
    if (is_row_major_) std::swap(size.m, size.n);
    list.problems.push_back({{product_.type(arch), size}});
  }
  if (list.problems.empty()) throw InputError("name a config or a CSV of shapes, or pass --size");
  return list;
}

std::unique_ptr<Device> TuneCommand::open_gpu(Arch arch, std::string& text) const {
  if (estimates_ || options_.only_merges) return nullptr;
  try {
    auto gpu = backend_for(arch).open_gpu(arch, gpu_ordinal_);
    const int units = gpu->properties()->compute_units;
    if (compute_units_ == 0 || compute_units_ == units) return gpu;
    text +=
        fmt::format("Ranking by models, since the GPU has {} compute units, not {}\n", units, compute_units_);
    return nullptr;
  } catch (const NoDevice& absent) {
    if (gpu_ordinal_ != 0) throw;
    text += fmt::format("Ranking by models, since {}\n", absent.what());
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
  options_.names_card = compute_units_ != 0;
  std::vector<Shape> sizes;
  std::ranges::transform(sizes_, std::back_inserter(sizes), parse_size);

  const bool is_config = !file_.empty() && !is_shape_list(file_);
  if (is_config && (is_row_major_ || product_ != PlainProduct{})) {
    throw InputError(
        "--row-major, --dtype, --out-dtype and --transpose are for lists of shapes; a config has a "
        "ProblemType");
  }
  if (is_config && tensile::is_logic_file(file_)) {
    throw InputError(
        "{} is a logic file: tune a list of sizes --against its folder, `heddle export` a solution as a "
        "config, or run TensileRetuneLibrary",
        file_);
  }
  tensile::Config config = is_config ? read_configs({&file_, 1}, arch_) : tensile::Config{};
  if (is_config && config.sweeps.empty()) throw InputError("{}: the config has no sweep", file_);
  if (!is_config && arch_.empty()) throw InputError("no target is named: pass --arch ({})", arch_choices());
  const Arch arch = is_config ? config.sweeps.front().arch : parse_arch(arch_);
  const ShapeList list = is_config ? ShapeList{} : listed_problems(arch, sizes);

  // Whatever would stop the results from being written is found before the work.
  Outputs outputs;
  protect_configs(outputs, {&file_, 1}, config);
  const tune::OutputFiles planned(folders);
  if (!is_shard()) {
    for (const auto& path : {planned.records, planned.table, planned.report}) outputs.expect(path);
  }
  if (installs_) {
    outputs.expect(tune::install_folder() / kRecordsFile);
    tune::records_in(tune::install_folder());
  }
  const std::vector<TuningRecord> earlier = tune::records_in(folders.data);

  const auto gpu = open_gpu(arch, text);
  std::vector<std::string> notes = list.notes;
  settle_validation(config, gpu != nullptr, notes);
  for (tensile::Sweep& sweep : config.sweeps)
    sweep.scalars = {alpha_.value_or(sweep.scalars.alpha), beta_.value_or(sweep.scalars.beta)};
  tune::PlanningOptions planning = planning_options(gpu.get(), start);
  if (against_) {
    planning.baseline_of = against_->open(arch, options_, outputs, json, text);
    planning.opens_activations = !planning.baseline_of && against_->asks_for_any_activation(arch);
  }
  const tune::SearchSpace space = is_config ? tune::space_of(config, sizes, earlier, planning)
                                            : tune::space_of(list.problems, arch, earlier, planning);
  const std::vector<tune::TunedSize> tuned = tune_all(space, earlier, gpu.get(), start, options_);
  clear_progress();

  describe(tuned, json, text);
  if (is_config) {
    json["solutions"] = space.solutions;
    json["examined"] = space.examined;
    json["unused_keys"] = config.unused;
  }
  notes.insert(notes.end(), space.notes.begin(), space.notes.end());
  json["notes"] = notes;
  for (const std::string& note : notes) text += note + "\n";
  if (!config.unused.empty())
    text += fmt::format("These keys have no effect on Heddle: {}.\n", fmt::join(config.unused, ", "));
  summarise(space, tuned, gpu == nullptr && !options_.only_merges, json, text);
  const bool lacks_shards = tune::is_failed_merge(tuned, options_);
  if (lacks_shards || std::ranges::none_of(tuned, &tune::TunedSize::is_decided)) {
    if (!is_shard()) text += "Nothing was written.\n";
  } else {
    publish(tuned, folders, outputs, json, text);
  }
  return json["unsolved"].empty() && json["faults"].empty() && !lacks_shards ? Status::done : Status::wrong;
}

// With no GPU, a budget overrides NumElementsToValidate: the emulator can take hours over a large size.
void TuneCommand::settle_validation(tensile::Config& config, bool has_gpu,
                                    std::vector<std::string>& notes) const {
  bool is_superseded = false;
  for (tensile::Sweep& sweep : config.sweeps) {
    std::int64_t& elements = sweep.elements_to_validate;
    elements = elements_to_validate_.value_or(elements);
    if (!has_gpu && options_.budget_seconds && std::exchange(elements, 0) != 0) is_superseded = true;
  }
  if (is_superseded)
    notes.emplace_back(
        "With no GPU, --budget supersedes NumElementsToValidate: winners are checked on a few tiles.");
}

// Planning a config's solutions may take half of a budget.
tune::PlanningOptions TuneCommand::planning_options(const Device* gpu, tune::Clock::time_point start) const {
  tune::PlanningOptions planning{
      .compute_units = gpu != nullptr ? gpu->properties()->compute_units : compute_units_,
      .gpu = gpu != nullptr ? gpu->properties() : nullptr,
      .threads = options_.threads,
      .progress = show_progress};
  if (options_.budget_seconds && !options_.is_exhaustive) {
    planning.enough = tune::after(start, *options_.budget_seconds / 2);
    planning.deadline = tune::after(start, *options_.budget_seconds);
  }
  return planning;
}

void TuneCommand::publish(std::span<const tune::TunedSize> tuned, const tune::OutputFolders& folders,
                          Outputs& outputs, Json& json, std::string& text) const {
  // Every run locks the installed records first, so that no two wait for each other.
  if (installs_) tune::stage_records(tuned, tune::install_folder(), outputs);
  // Shards may share a folder, so only the merge writes what covers all sizes.
  if (!is_shard()) list_outputs(stage_outputs(tuned, folders, outputs), json, text);
  json["removed"] = Json::array();
  for (const std::filesystem::path& path : outputs.commit()) {
    json["removed"].push_back(path.string());
    text += fmt::format("Removed {}, which has no size left.\n", path.string());
  }
  if (installs_) text += fmt::format("Installed in {}.\n", (tune::install_folder() / kRecordsFile).string());
}

}  // namespace heddle::cli
