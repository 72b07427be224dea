// heddle check: generates the kernels of configs, or reads edited ones, runs them and compares with the
// reference.
#include "workflows/check/check.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "backend/backend.h"
#include "cli/sweep_command.h"
#include "support/files.h"
#include "support/text.h"
#include "workflows/check/trials.h"
#include "workflows/edited_kernel.h"
#include "workflows/reports.h"

namespace heddle::cli {
namespace {

constexpr std::int64_t kNotGiven = -1;

std::optional<std::int64_t> given(std::int64_t value, std::string_view what) {
  constexpr std::int64_t kMost = 0xffff'ffff;
  if (value == kNotGiven) return std::nullopt;
  if (value < 0 || value > kMost) throw InputError("{} must be from 0 to {}, not {}", what, kMost, value);
  return value;
}

std::optional<double> given(double value, std::string_view what) {
  if (std::isinf(value)) throw InputError("{} must be finite", what);
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

bool is_huge(const Shape& shape) {
  return static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k * shape.batch) > 0x1p34;
}

struct StrideFlags {
  std::int64_t leading = kNotGiven;
  std::int64_t batch = kNotGiven;

  [[nodiscard]] StrideChoice choice() const {
    return {given(leading, "a leading dimension"), given(batch, "a batch stride")};
  }
};

class Check final : public SweepCommand {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = sweep_options();
    all.insert(
        all.end(),
        {
            {"--size", &sizes_, "MxNxK or MxNxKxBATCH, instead of the files' sizes; repeatable"},
            {"-o,--output", &folder_, "Also write the kernels to this folder"},
            {"--gpu", &on_gpu_, "Run kernels on the GPU even if their target has an emulator"},
            {"--alpha", &alpha_, "Default: neither 0 nor 1"},
            {"--beta", &beta_, "Default: neither 0 nor 1"},
            {"--pad", &padding_, "Elements added to each leading dimension that is not given"},
            {"--null", &null_, "Pass null for A and B if alpha or K is 0, and for C if beta is"},
            {"--launch", &work_split_,
             "NAME=VALUE: a GlobalSplitU, StaggerU, WorkGroupMapping or StreamK grid parameter to pass at "
             "launch; "
             "repeatable"},
            {"--activation", &activations_,
             "The activation to choose at launch, instead of the files'; repeatable"},
            {"--bias-type", &bias_types_, "The bias type to choose at launch, such as bf16; repeatable"},
            {"--factor-axis", &factor_axes_,
             "m or n, for a bias or alpha vector that may run along either; repeatable"},
            {"--workspace", &workspace_, "The most bytes of workspace that a launch may take"},
            {"--tiles", &tiles_,
             "Check about this many tiles of a size (default: all, or a sample of a large size)"},
            {"--quick", &quick_, "Run only the sizes asked for, without the trials on real data"},
            {"--seed", &seed_, "Other than 0: other data, and workgroups in a shuffled order"},
            {"--original", &original_,
             "The .s that FILE.s was edited from (default: what its config generates)"},
            {"--save", &save_folder_,
             "Write the first launch that fails to this folder, for `heddle emulate`"},
        });
    for (const auto& [matrix, flags] : {std::pair('a', &a_), {'b', &b_}, {'c', &c_}, {'d', &d_}}) {
      const auto upper = ascii_upper(matrix);
      all.push_back({fmt::format("--ld{}", matrix), &flags->leading,
                     fmt::format("The leading dimension of {}, raised if too small", upper)});
      all.push_back({fmt::format("--stride-{}", matrix), &flags->batch,
                     fmt::format("The batch stride of {}, raised if too small", upper)});
    }
    return all;
  }

  Status run(Json& json, std::string& text) override {
    const CheckOptions options = check_options();
    std::vector<Shape> shapes;
    std::ranges::transform(sizes_, std::back_inserter(shapes), parse_size);
    choice_.sizes = sizes_;
    choice_.sizes_suit_configs = true;
    const tensile::Config config = read_with_assemblies();
    for (const tensile::Sweep& sweep : config.sweeps) {
      if (shapes.empty() && sweep.sizes.count() == 0 && !assemblies_.contains(sweep.place))
        throw InputError("{}: the sweep has no ProblemSizes; add some, or pass --size", sweep.place);
    }
    if (!original_.empty() && assemblies_.empty()) throw InputError("--original needs a .s file to check");
    if (!save_folder_.empty() || !original_.empty()) prepare_debugging(config);
    json["valid"] = false;
    for (const char* list : {"results", "not_applicable"}) long_lists[list];
    const SweepCounts counts =
        sweep(config, shapes.empty() || !assemblies_.empty(), json, text,
              [&](BuiltKernel& built, int threads) { return check_sizes(built, shapes, options, threads); });
    const bool valid = tally_.passed != 0 && tally_.failed == 0 && tally_.never_run == 0;
    json["valid"] = valid;
    text += verdict(counts);
    if (!save_folder_.empty()) json["saved"] = saved_.empty() ? Json() : Json(saved_);
    if (!saved_.empty()) text += fmt::format("The first launch that failed is {}\n", saved_);
    return valid ? Status::done : Status::wrong;
  }

 private:
  struct Tally {
    std::uint64_t passed = 0;
    std::uint64_t failed = 0;
    std::uint64_t not_applicable = 0;
    std::uint64_t never_run = 0;  // kernels
  };

  // The configs, and a sweep for each file of assembly among them.
  tensile::Config read_with_assemblies() {
    std::vector<std::string> files;
    std::ranges::copy_if(configs_, std::back_inserter(files), is_assembly_file);
    if (files.empty()) return read();
    if (!folder_.empty())
      throw InputError("-o writes generated kernels, and {} is written already", files[0]);
    std::erase_if(configs_, is_assembly_file);
    tensile::Config config = configs_.empty() ? tensile::Config{} : read();
    for (const std::string& file : files) {
      assemblies_[config.sweeps.emplace_back(sweep_of_assembly(file, arch_)).place] = file;
    }
    return config;
  }

  void prepare_debugging(const tensile::Config& config) {
    for (const tensile::Sweep& sweep : config.sweeps) {
      if (on_gpu_ || !backend_for(sweep.arch).facts.has_emulator)
        throw InputError("--save and --original need the emulator, and {} would run on a GPU", sweep.place);
    }
    for (const std::string& file : configs_) launch_files_.protect(file);
    for (const auto& [place, file] : assemblies_) launch_files_.protect(file);
    if (!save_folder_.empty()) launch_files_.expect(std::filesystem::path(save_folder_) / "launch.json");
  }

  [[nodiscard]] CheckOptions check_options() const {
    CheckOptions options{.alpha = given(alpha_, "--alpha"),
                         .beta = given(beta_, "--beta"),
                         .operands = {a_.choice(), b_.choice()},
                         .c = c_.choice(),
                         .d = d_.choice(),
                         .null_unread = null_};
    options.padding = given(padding_, "--pad");
    options.workspace_limit = given(workspace_, "--workspace").value_or(options.workspace_limit);
    options.tiles = given(tiles_, "--tiles").value_or(0);
    options.trials = !quick_;
    options.seed = given(seed_, "--seed").value_or(0);
    for (const std::string& assignment : work_split_) options.work_split.put(parse_work_split(assignment));
    std::ranges::transform(activations_, std::back_inserter(options.activations), activation_named);
    for (const std::string& name : bias_types_) {
      const auto type = data_type_named(name);
      if (!type)
        throw InputError("--bias-type takes a name such as f32, f16 or bf16, not '{}'", excerpt(name));
      options.bias_types.push_back(*type);
    }
    for (const std::string& axis : factor_axes_) {
      if (!same_letters(axis, "m") && !same_letters(axis, "n"))
        throw InputError("--factor-axis takes m or n, not '{}'", excerpt(axis));
      options.factor_axes.push_back(same_letters(axis, "m") ? VectorAxis::m : VectorAxis::n);
    }
    return options;
  }

  Piece check_sizes(BuiltKernel& built, std::vector<Shape> shapes, CheckOptions options, int threads) {
    const tensile::Sweep& sweep = *built.sweep;
    options.threads = threads;
    const std::string edited = assemblies_.contains(sweep.place) ? assemblies_.at(sweep.place) : "";
    KernelCode original;
    if (!edited.empty()) {
      original = built.code;
      if (!original_.empty()) built.kernel->adopt(read_file(original_), original_, original);
      options.original = &original;
      built.kernel->adopt(read_file(edited), edited, built.code);
      const Shape tile = one_tile_size(*built.kernel);
      if (shapes.empty())
        shapes = {fitted_size(*built.kernel, {.m = tile.m + 7, .n = tile.n + 5, .k = tile.k})};
    }
    if (!save_folder_.empty()) {
      options.save = [&](const SavedLaunch& launch) {
        const std::scoped_lock lock(saving_);
        if (saved_.empty())
          saved_ = write_launch(launch, save_folder_, built.code, edited, options.original, launch_files_)
                       .string();
      };
    }
    // The file asks for so many elements of its own sizes, and a size that replaces them may be far larger.
    if (std::ranges::none_of(shapes, is_huge)) options.elements = sweep.elements_to_validate;
    if (options.bias_types.empty()) options.bias_types = sweep.bias_types;
    if (options.activations.empty()) options.activations = sweep.activations;
    if (options.factor_axes.empty()) options.factor_axes = sweep.factor_axes;
    const Backend& backend = backend_for(sweep.arch);
    const auto device =
        backend.facts.has_emulator && !on_gpu_ ? backend.open_emulator() : backend.open_gpu(sweep.arch, 0);
    Piece piece;
    Tally tally;
    const auto record = [&](const CheckResult& result) {
      ++(result.not_applicable ? tally.not_applicable : result.valid() ? tally.passed : tally.failed);
      if (as_json) {
        piece.add(result.not_applicable ? "not_applicable" : "results", to_json(result, built.kernel->name));
      } else {
        piece.text += to_text(result);
      }
    };
    KernelCheck check(*device, *built.kernel, built.code, options);
    const auto size = [&](std::size_t i) { return shapes.empty() ? sweep.sizes.at(i) : shapes[i]; };
    for (std::size_t i = 0; i < (shapes.empty() ? sweep.sizes.count() : shapes.size()); ++i)
      record(check.at(size(i)));
    if (tally.passed + tally.failed == 0) {
      if (const CheckResult result = check.near(size(0)); !result.not_applicable) {
        record(result);
      } else {
        ++tally.never_run;
      }
    }
    piece.then = [this, tally] {
      tally_.passed += tally.passed;
      tally_.failed += tally.failed;
      tally_.never_run += tally.never_run;
      tally_.not_applicable += tally.not_applicable;
    };
    return piece;
  }

  [[nodiscard]] std::string verdict(const SweepCounts& counts) const {
    if (counts.kernels == 0) return "No solution is left.\n";
    std::string skipped =
        tally_.not_applicable == 0 ? "" : fmt::format(", {} not applicable", tally_.not_applicable);
    if (tally_.never_run != 0) skipped += fmt::format("; {} NEVER RUN", counted(tally_.never_run, "kernel"));
    return fmt::format("{} passed, {} failed{}.\n", counted(tally_.passed, "check"), tally_.failed, skipped);
  }

  std::vector<std::string> sizes_;
  double alpha_ = NAN;
  double beta_ = NAN;
  StrideFlags a_;
  StrideFlags b_;
  StrideFlags c_;
  StrideFlags d_;
  std::int64_t padding_ = kNotGiven;
  bool null_ = false;
  bool quick_ = false;
  bool on_gpu_ = false;
  std::vector<std::string> work_split_;
  std::vector<std::string> activations_;
  std::vector<std::string> bias_types_;
  std::vector<std::string> factor_axes_;
  std::int64_t workspace_ = kNotGiven;
  std::int64_t tiles_ = kNotGiven;
  std::int64_t seed_ = kNotGiven;
  std::map<std::string, std::string> assemblies_;  // the file, by its sweep's place
  Tally tally_;
  std::string original_;
  std::string save_folder_;
  std::mutex saving_;
  Outputs launch_files_;
  std::string saved_;  // the launch file
};

const Registered<Check> check_command("check", "Generate kernels, run them and compare with the reference");

}  // namespace
}  // namespace heddle::cli
