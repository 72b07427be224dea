#include "workflows/edited_kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "backend/backend.h"
#include "backend/hand_written.h"
#include "support/files.h"
#include "support/line_ends.h"
#include "support/text.h"
#include "tensile/problem_type.h"
#include "tensile/yaml_json.h"

namespace heddle {
namespace {

constexpr std::string_view kConfigMark = "; config: ";

}  // namespace

std::string config_comment(const BuiltKernel& built) {
  if (built.code.code_object.empty() || names_hand_written(built.given)) return "";
  Json fork = Json::array();
  const Json given = to_json(built.given);
  for (const auto& [parameter, value] : given.items()) {
    // The assembly already holds the main loop's order, and the schedule file may no longer exist.
    if (parameter == "MainLoopScheduleFile" || parameter == "UseCustomMainLoopSchedule") continue;
    fork.emplace_back()[parameter].push_back(value);
  }
  const Json problem =
      Json::array({tensile::stored_problem_type(built.kernel->type), {{"ForkParameters", fork}}});
  const Json config = {{"GlobalParameters", {{"Architecture", name(built.kernel->arch)}}},
                       {"BenchmarkProblems", Json::array({problem})}};
  return fmt::format("{}{}\n", kConfigMark, tensile::yaml_line(config));
}

bool is_assembly_file(const std::filesystem::path& file) {
  return same_letters(file.extension().string(), ".s");
}

tensile::Sweep sweep_of_assembly(const std::filesystem::path& file, std::string_view arch) {
  const std::string assembly = with_line_feeds(read_file(file));
  const std::size_t mark = assembly.rfind(kConfigMark);
  if (mark == std::string::npos) {
    throw InputError(
        "{}: no line starts with '{}', in plain spaces, as the last of a GEMM kernel from "
        "`heddle generate` does; `heddle emulate` runs any other kernel",
        file.string(), kConfigMark);
  }
  const std::size_t start = mark + kConfigMark.size();
  if (assembly.find('\x1b', start) != std::string::npos)
    throw InputError("{}: it has a terminal's colour codes; remove them", file.string());
  // Leading empty lines make an error name the line of the assembly.
  const std::string text =
      std::string(std::ranges::count(std::string_view(assembly).substr(0, start), '\n'), '\n') +
      assembly.substr(start, assembly.find('\n', start) - start);
  tensile::Config config = tensile::parse_config(text, file.string(), std::nullopt);
  if (config.sweeps.size() != 1 || config.sweeps.front().solutions.count() != 1 ||
      !same_letters(file.extension().string(), backend_for(config.sweeps.front().arch).facts.assembly_suffix))
    throw InputError("{}: its config must hold one solution, for a GPU that has such assembly",
                     file.string());
  tensile::Sweep& sweep = config.sweeps.front();
  if (!arch.empty() && parse_arch(arch) != sweep.arch)
    throw InputError("{}: it is written for {}, and --arch cannot change that", sweep.place,
                     name(sweep.arch));
  return std::move(sweep);
}

std::filesystem::path write_launch(const SavedLaunch& saved, const std::filesystem::path& folder,
                                   const KernelCode& code, const std::filesystem::path& edited,
                                   const KernelCode* original, Outputs& outputs) {
  Json launch = {{"version", 1}};
  const auto add = [&](const char* key, const char* file, const KernelCode& kernel) {
    launch[key] = file;
    outputs.write(folder / file, kernel.assembly);
  };
  if (edited.empty()) {
    add("code", "kernel.s", code);
  } else {
    launch["code"] = relative(absolute(edited), absolute(folder)).string();
  }
  if (original != nullptr) add("original", "original.s", *original);
  launch.update(*saved.launch);
  for (const auto& [name, contents] : saved.files) outputs.write(folder / name, contents);
  outputs.write(folder / "launch.json", serialised(launch, 1) + '\n');
  outputs.commit();
  return folder / "launch.json";
}

}  // namespace heddle
