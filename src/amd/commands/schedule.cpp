// heddle schedule: the subtile scheduler's state after a pass, and a kernel's loops as instructions or as a
// table.
#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "amd/schedule/subtile/input_json.h"
#include "amd/schedule/subtile/view.h"
#include "amd/workflows/kernel_loop.h"
#include "amd/workflows/kernel_shape.h"
#include "amd/workflows/schedule_file.h"
#include "cli/sweep_command.h"
#include "support/error.h"
#include "support/text.h"
#include "tensile/settings_text.h"
#include "workflows/config_inputs.h"
#include "workflows/one_kernel.h"

namespace heddle::amd {

namespace {

using schedule::Stage;

class Schedule : public cli::Command {
 public:
  std::vector<cli::Option> options() override {
    return {
        {"FILE", &file_,
         "The scheduler's input as JSON, or a config or logic file whose name ends in .yaml or .yml"},
        cli::solution_option(choice_),
        cli::winner_option(choice_),
        {"--after", &after_, "The last pass to run, in place of the file's"},
        {"--stages", &stages_, "Print the state after every pass up to that one"},
        {"--pause", &pause_, "Like --stages, waiting for Enter after each"},
        {"--dependency-order", &dependency_order_, "List a slot's operations in dependency order"},
        {"--macro-tile", &shape_.macro_tile, "MxN: start from a kernel's shape, instead of a FILE"},
        {"--dtype", &shape_.type,
         "Of a shape: bf16 (default), f16, fp8, mxfp8, mxfp4, or a pair such as fp8,mxfp4"},
        {"--depth-u", &shape_.depth_u, "Of a shape (default: rows of 128 bytes)"},
        {"--wave-group", &shape_.wave_group, "Of a shape: MxN (default 2x2)"},
        {"--pgr", &shape_.pgr, "Of a shape: 0, 1 or 2 (default)"},
        {"--partition", &shape_.partition,
         "Of a shape: MxN wave tiles (default: the first that fits the registers)"},
        {"--arch", &shape_.arch, "The target of a shape; overrides a config's"},
        {"--kernel", &which_, "Of a config: its number, from 1, or a part of its name (default: the first)"},
        {"--set", &overrides_,
         "Parameters that replace the kernel's, as in \"StaggerU: 0, SourceSwap: True\""},
        {"--search", &search_, "Search for a better order of the kernel's main loop"},
        {"--table", &table_, "Order the kernel's main loop by this schedule file"},
        {"--instructions", &parts_,
         "List the kernel's instructions: all, or any of preloop,main,ngll,nll,tail"},
        {"--model", &model_, "Time the kernel's main loop in the cycle model, at several latencies"},
        {"--export", &export_, "Write the order of the kernel's main loop to this schedule file"},
    };
  }

  cli::Status run(Json& json, std::string& text) override {
    if (file_.empty() == shape_.macro_tile.empty()) throw InputError("give either a FILE or --macro-tile");
    const std::string extension = std::filesystem::path(file_).extension().string();
    const bool is_config = same_letters(extension, ".yaml") || same_letters(extension, ".yml");
    refuse_idle_options(is_config);
    if (!export_.empty()) outputs_.expect(export_);
    const Settings changes = overrides();
    if (const ParameterValue* table = changes.find("MainLoopScheduleFile"))
      outputs_.protect(std::get<std::string>(*table));
    try {
      if (is_config) {
        const tensile::Config config = read_configs({&file_, 1}, shape_.arch, choice_);
        protect_configs(outputs_, {&file_, 1}, config);
        show_kernel(one_kernel(config, which_, changes), json, text);
      } else if (file_.empty()) {
        show_kernel(shaped_kernel(shape_, changes), json, text);
      } else {
        show(schedule::read_request(JsonField::read(file_)), json, text);
      }
    } catch (const Rejection& rejection) {
      throw InputError("{}{}", is_config || file_.empty() ? "" : file_ + ": ", rejection.what());
    }
    return cli::Status::done;
  }

 private:
  void refuse_idle_options(bool is_config) const {
    if (!file_.empty() && shape_ != KernelShape{.arch = is_config ? shape_.arch : ""}) {
      throw InputError("the options of a shape need --macro-tile; change a config's solution with --set");
    }
    if (!is_config && !which_.empty()) throw InputError("--kernel needs a config");
    if (!is_config && (choice_.solution != -1 || !choice_.sizes.empty()))
      throw InputError("--solution and --size need a logic file");
    if (search_ && !table_.empty()) throw InputError("give either --search or --table");
    const bool wants_kernel = search_ || model_ || !(overrides_ + table_ + parts_ + export_).empty();
    if (!file_.empty() && !is_config && wants_kernel) {
      throw InputError("{} describes only a wave's tiles; for a kernel, give a config or --macro-tile",
                       file_);
    }
  }

  [[nodiscard]] Settings overrides() const {
    Settings settings = overrides_.empty() ? Settings{} : tensile::parse_settings(overrides_);
    if (search_ || !table_.empty()) {
      settings.put("UseCustomMainLoopSchedule", 1);
      settings.put("MainLoopScheduleFile", table_);
    }
    return settings;
  }

  void show_kernel(const BuiltKernel& built, Json& json, std::string& text) {
    const Kernel& kernel = Kernel::of(*built.kernel);
    const std::optional<schedule::Input> input = scheduler_input(built);
    json["kernel"] = kernel.name;
    json["macro_tile"] = kernel.macro_tile;
    text += fmt::format("{}\n  {}, tile {}, {} VGPRs, {} AGPRs\n\n", kernel.name, name(kernel.arch),
                        fmt::join(kernel.macro_tile, "x"), built.code.vgprs, built.code.agprs);
    const bool wants_passes = !after_.empty() || stages_ || pause_ || dependency_order_;
    const bool wants_usual = parts_.empty() && export_.empty() && !model_;
    if (wants_passes && !input)
      throw InputError(
          "the classic pipeline has no slots; use --instructions or --export, or set UseSubtileImpl");
    if (wants_usual && !input) parts_ = "main";
    if (input) schedule::write_input(*input, json["input"]);
    if (input && (wants_passes || wants_usual)) show({*input}, json, text);
    if (!parts_.empty()) list_instructions(built, json, text);
    if (model_) show_estimates(built, json, text);
    if (export_.empty()) return;
    outputs_.write(export_, export_schedule(built));
    outputs_.commit();
    json["schedule"] = export_;
    text += fmt::format("Written to {}\n", export_);
  }

  void list_instructions(const BuiltKernel& built, Json& json, std::string& text) const {
    const auto listings = loop_listings(built);
    std::istringstream names(parts_ == "all" ? fmt::to_string(fmt::join(kLoopParts, ",")) : parts_);
    for (std::string part; std::getline(names >> std::ws, part, ',');) {
      const std::size_t number = chosen(part, "--instructions", kLoopParts);
      json["instructions"][kLoopParts[number]] = listings[number];
      text += listings[number].empty() ? fmt::format("; this kernel has no {}\n\n", kLoopParts[number])
                                       : fmt::format("{}\n\n", fmt::join(listings[number], "\n"));
    }
  }

  static void show_estimates(const BuiltKernel& built, Json& json, std::string& text) {
    text += "Model estimates for the main loop\n  memory latency  LDS latency  cycles   busy\n";
    for (const auto& [memory, lds, cycles, busy] : estimate_loop(built)) {
      json["model"].push_back({{"memory_latency_scale", memory},
                               {"lds_latency_scale", lds},
                               {"cycles", cycles},
                               {"matrix_busy", busy}});
      text += fmt::format("  {:>13.1f}x {:>11.1f}x {:>7.0f} {:>6.3f}\n", memory, lds, cycles, busy);
    }
  }

  static std::size_t chosen(const std::string& word, const char* option,
                            std::span<const std::string_view> names) {
    return JsonField::parse(serialised(Json(excerpt(word))), option).choice(names);
  }

  void show(schedule::Request request, Json& json, std::string& text) const {
    if (!after_.empty()) request.after = static_cast<Stage>(chosen(after_, "--after", schedule::kStageNames));
    const auto listing =
        dependency_order_ ? schedule::Listing::dependency_order : schedule::Listing::as_placed;
    const schedule::State last = schedule::run_passes(request.input, request.after);
    schedule::write_json(last, json);
    for (int index = 0; (stages_ || pause_) && index < static_cast<int>(request.after); ++index) {
      const schedule::State state = schedule::run_passes(request.input, static_cast<Stage>(index));
      schedule::write_json(state, json["earlier_stages"][name(state.stage)]);
      text += to_text(state, listing) + '\n';
      if (pause_) wait_for_enter(std::exchange(text, ""));
    }
    text += to_text(last, listing);
  }

  // Standard output is kept for the report, which may be JSON.
  static void wait_for_enter(const std::string& text) {
    std::cerr << text << "Press Enter for the next pass. " << std::flush;
    std::string line;
    std::getline(std::cin, line);
    std::cerr << '\n';
  }

  Outputs outputs_;
  std::string file_;
  std::string after_;
  KernelShape shape_;
  std::string which_;
  tensile::LogicChoice choice_;
  std::string overrides_;
  std::string table_;
  std::string parts_;
  std::string export_;
  bool search_ = false;
  bool model_ = false;
  bool stages_ = false;
  bool pause_ = false;
  bool dependency_order_ = false;
};

const cli::Registered<Schedule> schedule_command("schedule",
                                                 "Show how a main loop is pipelined, or export its order");

}  // namespace
}  // namespace heddle::amd
