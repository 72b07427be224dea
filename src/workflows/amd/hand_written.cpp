#include "workflows/amd/hand_written.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "amd/object/link.h"
#include "emulator/loader/machine_code.h"
#include "support/error.h"
#include "support/json.h"
#include "support/math.h"
#include "tensile/custom_kernel.h"
#include "tensile/logic.h"

namespace heddle {
namespace {

class HandWrittenKernel final : public runtime::Kernel {
 public:
  HandWrittenKernel(Arch target, const ProblemType& problem_type, const std::string& symbol,
                    const tensile::CustomKernel& source, const Settings& given) {
    arch = target;
    type = problem_type;
    name = symbol;
    read_tile(source, given);
    assemble(source);
  }

  [[nodiscard]] runtime::KernelCode generate(const runtime::GenerateOptions& /*options*/) const override {
    return code_;
  }

  [[nodiscard]] std::optional<std::string> why_not_applicable(const runtime::Call& /*call*/) const override {
    return "Heddle does not launch hand-written kernels; heddle emulate runs them";
  }

 private:
  void read_tile(const tensile::CustomKernel& source, const Settings& given) {
    solution = tensile::stored_solution(given);
    solution.wavefront_size = amd_target(arch).lanes;
    const std::vector<int>& mi = solution.matrix_instruction;
    if (mi.size() != 9 || solution.depth_u <= 0)
      reject_unsupported("{}: Heddle needs DepthU and all nine entries of MatrixInstruction to describe it",
                         source.file);
    const std::int64_t m = std::int64_t{mi[0]} * mi[4] * mi[5] * mi[7];
    const std::int64_t n = std::int64_t{mi[1]} * (mi[3] / mi[4]) * mi[6] * mi[8];
    const std::int64_t lanes = std::int64_t{mi[7]} * mi[8] * solution.work_group[2] * solution.wavefront_size;
    if (lanes > kMaxWorkgroupThreads || n == 0 || std::max(m, n) > kMaxTileRows)
      reject_invalid("{}: MatrixInstruction describes no possible workgroup", source.file);
    macro_tile = {static_cast<int>(m), static_cast<int>(n), solution.depth_u};
    threads = static_cast<int>(lanes);
  }

  void assemble(const tensile::CustomKernel& source) {
    const AmdTarget& target = amd_target(arch);
    const std::string object = emulator::assemble(source.assembly, source.file);
    amd::KernelParts parts;
    try {
      parts = amd::extract_kernel(target, object, name);
    } catch (const Rejection& rejection) {
      throw Rejection(rejection.kind(), fmt::format("{}: {}", source.file, rejection.what()));
    }
    std::ostringstream linked;
    amd::link(linked, target, 1, [&](std::size_t) { return parts; });
    const Json metadata = Json::from_msgpack(parts.metadata);
    const int agprs = metadata.value(".agpr_count", 0);
    lds_bytes = metadata.value(".group_segment_fixed_size", 0);
    code_ = {source.assembly,
             std::move(linked).str(),
             solution,
             metadata.value(".vgpr_count", 0) - agprs,
             agprs,
             metadata.value(".sgpr_count", 0),
             static_cast<int>(parts.code.size())};
  }

  static constexpr int kMaxTileRows = 1 << 16;
  runtime::KernelCode code_;
};

}  // namespace

bool names_hand_written(const Settings& given) {
  const ParameterValue* name = given.find("CustomKernelName");
  return name != nullptr && !std::get<std::string>(*name).empty();
}

std::unique_ptr<runtime::Kernel> plan_hand_written(Arch arch, const ProblemType& type,
                                                   const std::filesystem::path& folder, Settings& given) {
  const auto name = std::get<std::string>(*given.find("CustomKernelName"));
  try {
    const tensile::CustomKernel source = tensile::read_custom_kernel(folder, name);
    for (const Setting& setting : source.config) given.put(setting);
    return std::make_unique<HandWrittenKernel>(arch, type, name, source, given);
  } catch (const InputError& error) {
    throw Rejection(Rejection::Kind::invalid, error.what());
  }
}

}  // namespace heddle
