#include "amd/workflows/hand_written.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "amd/launch/launch.h"
#include "amd/plan/release.h"
#include "amd/plan/split.h"
#include "backend/call.h"
#include "parameters/fields.h"
#include "support/error.h"
#include "support/files.h"
#include "support/line_ends.h"
#include "support/math.h"
#include "support/text.h"
#include "tensile/sweep.h"
#include "tensile/yaml.h"

namespace heddle::amd {
namespace {

constexpr int kMaxTileRows = 1 << 16;

// hipBLASLt sorts its kernels into folders by their origin. Of several with one name, the first by path
// counts.
std::filesystem::path file_below(const std::filesystem::path& folder, const std::string& name) {
  std::error_code absent;
  if (exists(folder / name, absent)) return folder / name;
  std::set<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           folder, std::filesystem::directory_options::skip_permission_denied, absent)) {
    if (entry.path().filename() == name) found.insert(entry.path());
  }
  return found.empty() ? folder / name : *found.begin();
}

// Blanks the lines outside the YAML document, so that an error still names the line of the assembly.
std::string metadata_lines(const std::string& assembly) {
  std::istringstream lines(assembly);
  std::string yaml;
  bool inside = false;
  for (std::string line; std::getline(lines, line); yaml += '\n') {
    const bool ends = line.starts_with("...") || line.find(".end_amdgpu_metadata") != std::string::npos;
    if (inside && ends) break;
    if (inside) yaml += line;
    inside = inside || line.starts_with("---");
  }
  return yaml;
}

void read_config_pairs(const tensile::Node& map, Settings& settings) {
  for (const auto& [key, value] : map.map("custom.config")) {
    if (key->scalar == "InternalSupportParams") {
      read_config_pairs(*value, settings);
    } else if (key->scalar != "ProblemType") {
      settings.put(tensile::read_setting(tensile::read_parameter_name(*key), *value));
    }
  }
}

Solution described_solution(Arch arch, const CustomKernel& source, const Settings& given, Launcher launcher) {
  Solution solution = with_every_field(Solution{}, given);
  solution.launcher = launcher;
  solution.wavefront_size = target_of(arch).lanes;
  const std::vector<int>& mi = solution.matrix_instruction;
  if (mi.size() != 9 || solution.depth_u <= 0)
    reject_unsupported("{}: Heddle needs DepthU and all nine entries of MatrixInstruction to describe it",
                       source.file);
  const std::int64_t m = std::int64_t{mi[0]} * mi[4] * mi[5] * mi[7];
  const std::int64_t n = std::int64_t{mi[1]} * (mi[3] / mi[4]) * mi[6] * mi[8];
  const std::int64_t lanes = std::int64_t{mi[7]} * mi[8] * solution.work_group[2] * solution.wavefront_size;
  if (lanes > kMaxWorkgroupThreads || n == 0 || mi[0] % mi[1] != 0 || std::max(m, n) > kMaxTileRows)
    reject_invalid("{}: MatrixInstruction describes no possible workgroup", source.file);
  return solution;
}

// A hand-written kernel is launched as a generated kernel with the same parameters would be.
class HandWrittenKernel final : public Kernel {
 public:
  HandWrittenKernel(Arch target, const ProblemType& problem_type, const std::string& symbol,
                    const CustomKernel& source, const Settings& given, Launcher launcher)
      : Kernel(problem_type, plan_foreign_launch(target, problem_type,
                                                 described_solution(target, source, given, launcher))) {
    name = symbol;
    const auto supports = [&](std::string_view flag) {
      const ParameterValue* value = given.find(flag);
      return value == nullptr || std::get<bool>(*value);
    };
    support = {supports("SupportUserGSU"), supports("SupportCustomWGM"), supports("SupportCustomStaggerU"),
               supports("UseUniversalArgs")};
    code_ = assemble(source.assembly, source.file);
  }

  [[nodiscard]] KernelCode generate(const GenerateOptions& /*options*/) const override { return code_; }

  [[nodiscard]] std::optional<std::string> why_not_applicable(const Call& call) const override {
    if (!support.splits && call.work_split.find("GlobalSplitU") != nullptr)
      return "a kernel with SupportUserGSU False takes no GlobalSplitU at launch";
    if (type.epilogue.any_activation && !has_activation(call.arguments.activation))
      return fmt::format("a hand-written kernel need not have {}", heddle::name(call.arguments.activation));
    const auto is_dense = [&shape = call.shape](const Strides& strides) {
      return strides.leading == shape.m && (shape.batch == 1 || strides.batch == shape.m * shape.n);
    };
    if (!support.universal && sums_own_parts(solution) && work_split(plan(), call).splits > 1 &&
        !(is_dense(call.shape.c) && is_dense(call.shape.d)))
      return "it gives its workspace the strides of C and D, so they must have no padding";
    return Kernel::why_not_applicable(call);
  }

 private:
  // Those that its release can ask for. Outside a library, that is taken to be the release of 2024.
  [[nodiscard]] bool has_activation(Activation activation) const {
    if (activation == Activation::dgelu || activation == Activation::drelu) return type.epilogue.gradient;
    return activation <= release_of(std::max(solution.launcher, Launcher::hipblaslt_2024)).last_activation;
  }

  KernelCode code_;
};

}  // namespace

CustomKernel read_custom_kernel(const std::filesystem::path& folder, const std::string& name) {
  if (!std::ranges::all_of(name, [](char c) { return is_ascii_alnum(c) || c == '_'; }))
    reject_invalid("CustomKernelName {}: a kernel's name has only letters, digits and underscores",
                   excerpt(name));
  if (folder.empty())
    reject_unsupported("CustomKernelName {}: pass --custom-kernels, the folder that holds its .s file", name);
  CustomKernel kernel{file_below(folder, name + ".s").string()};
  if (std::error_code absent; !std::filesystem::exists(kernel.file, absent))
    reject_invalid("CustomKernelName: there is no {}", kernel.file);
  kernel.assembly = with_line_feeds(read_file(kernel.file));
  const tensile::Document metadata(metadata_lines(kernel.assembly), kernel.file);
  const tensile::Node* config = metadata.root().find("custom.config");
  if (config == nullptr) metadata.root().fail("the kernel's metadata has no custom.config");
  read_config_pairs(*config, kernel.config);
  if (kernel.config.find("KernArgsVersion") == nullptr)
    config->fail("custom.config must give KernArgsVersion, under InternalSupportParams");
  return kernel;
}

std::unique_ptr<Kernel> plan_hand_written(Arch arch, const ProblemType& type,
                                          const std::filesystem::path& folder, Settings& given,
                                          Launcher launcher) {
  const auto name = std::get<std::string>(*given.find("CustomKernelName"));
  try {
    const CustomKernel source = read_custom_kernel(folder, name);
    for (const Setting& setting : source.config) given.put(setting);
    return std::make_unique<HandWrittenKernel>(arch, type, name, source, given, launcher);
  } catch (const InputError& error) {
    throw Rejection(Rejection::Kind::invalid, error.what());
  }
}

}  // namespace heddle::amd
