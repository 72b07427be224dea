#include "tensile/write_logic.h"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <cctype>

#include "plan/kernel_name.h"
#include "plan/parameters.h"
#include "plan/settings.h"

namespace heddle::tensile {
namespace {

std::string schedule_of(const LogicHeader& header, Arch arch) {
  if (!header.schedule.empty()) return header.schedule;
  return std::string(arch == Arch::gfx942 ? "aquavanjaram" : name(arch));
}

std::string stored_type(DataType type) {
  return tensile_number(type) >= 0 ? std::to_string(tensile_number(type))
                                   : std::string(tensile_letters(type));
}

// A logic file spreads the nine entries over four keys.
std::string instruction_lines(const std::vector<int>& entries) {
  const auto& e = entries;
  return fmt::format(
      "    MatrixInstruction: [{0}, {1}, {2}, {3}]\n    MIBlock: [{0}, {1}, {2}, {3}, {4}, {5}]\n    "
      "MIWaveTile: [{6}, {7}]\n    MIWaveGroup: [{8}, {9}]\n",
      e[0], e[1], e[2], e[3], e[4], e[3] / e[4], e[5], e[6], e[7], e[8]);
}

}  // namespace

std::string yaml_scalar(const std::string& text) {
  YAML::Emitter emitter;
  const bool is_word =
      std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == ' '; });
  emitter << (is_word ? YAML::Auto : YAML::DoubleQuoted) << text;
  return emitter.c_str();
}

std::string stored_problem_type(const ProblemType& type) {
  const auto& [a, b] = type.operands;
  return fmt::format(
      "{{OperationType: GEMM, DataType: {}, DestDataType: {}, ComputeDataType: {}, F32XdlMathOp: {}, "
      "HighPrecisionAccumulate: {}, "
      "TransposeA: {}, TransposeB: {}, UseBeta: {}, Batched: {}}}",
      stored_type(a.stored), stored_type(type.output), stored_type(type.compute),
      stored_type(a.multiplied == DataType::xf32 ? a.multiplied : DataType::f32), bits(a.stored) < 32,
      a.k_contiguous, !b.k_contiguous, type.use_beta, type.batched);
}

std::string logic_file_name(const LogicHeader& header, Arch arch, const ProblemType& type) {
  constexpr std::size_t kLongestSchedule = 64;
  std::string schedule = schedule_of(header, arch).substr(0, kLongestSchedule);
  std::ranges::replace_if(schedule, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return fmt::format("{}_{}.yaml", schedule, problem_type_name(type));
}

void LogicWriter::add(const Shape& shape, const std::string& name, const Solution& solution,
                      const std::array<int, 3>& macro_tile, double gflops) {
  const auto [place, is_new] = indices_.emplace(name, indices_.size());
  const std::size_t index = place->second;
  if (is_new) {
    solutions_ += fmt::format(
        "{} - SolutionIndex: {}\n    SolutionNameMin: {}\n    MacroTile0: {}\n    MacroTile1: {}\n",
        index == 0 ? "-" : " ", index, name, macro_tile[0], macro_tile[1]);
    for (const auto& [parameter, value] : honoured_settings(arch_, solution)) {
      const bool is_spread =
          parameter->name == "MatrixInstruction" && solution.matrix_instruction.size() == 9;
      solutions_ += is_spread ? instruction_lines(solution.matrix_instruction)
                              : fmt::format("    {}: {}\n", parameter->name, to_string(value));
    }
  }
  const std::string batch = batched_ ? fmt::format("{}, ", shape.batch) : "";
  rows_ += fmt::format("{} - - [{}, {}, {}{}]\n    - [{}, {:.1f}]\n", rows_.empty() ? "-" : " ", shape.m,
                       shape.n, batch, shape.k, index, gflops);
  has_estimates_ = has_estimates_ || gflops == 0;
}

std::string LogicWriter::text() const {
  std::vector<std::string> devices;
  std::ranges::transform(header_.device_names, std::back_inserter(devices), yaml_scalar);
  if (devices.empty()) devices = {"fallback"};
  const bool has_table = header_.library_type == "Equality" || header_.library_type == "GridBased";
  const std::string table =
      has_table ? (batched_ ? "- [2, 3, 0, 1]\n" : "- [2, 0, 1]\n") + rows_ : "- null\n- null\n";
  return fmt::format(
      "{}- {{MinimumRequiredVersion: 4.33.0}}\n- {}\n- {}\n- [{}]\n- {}\n{}{}- null\n- null\n- "
      "DeviceEfficiency\n- {}\n",
      has_estimates_ ? "# A size with a speed of 0.0 was won by a model estimate, not by a measurement.\n"
                     : "",
      yaml_scalar(schedule_of(header_, arch_)), name(arch_), fmt::join(devices, ", "), header_.problem_type,
      solutions_, table, header_.library_type);
}

}  // namespace heddle::tensile
