// Flips every parameter that `heddle parameters` calls honoured, on several kernels of each pipeline. The
// instructions, the descriptor or the launch must change on one of them at least. Where they do not, the
// kernel must list the parameter as superseded.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "amd/launch/dispatch.h"
#include "backend/backend.h"
#include "nvidia/pipeline/arguments.h"
#include "parameters/fields.h"
#include "parameters/settings.h"
#include "parameters/table.h"
#include "problem/plain_type.h"
#include "support/error.h"

namespace heddle {
namespace {

using List = std::vector<int>;
using Named = std::vector<std::pair<const char*, ParameterValue>>;

// By name, or by the name without the letter of its side. Those that a kernel has already are left out.
const std::map<std::string, std::vector<ParameterValue>>& flips() {
  static const std::map<std::string, std::vector<ParameterValue>> values = {
      {"MatrixInstruction", {List{16, 16, 32, 1, 1, 1, 2, 2, 2}}},
      {"WorkGroup", {List{16, 16, 2}, List{64, 2, 1}}},
      {"DepthU", {256}},
      {"ClusterDim", {List{1, 2}}},
      {"ClusterMulticast", {true}},
      {"SourceSwap", {true}},
      {"MIArchVgpr", {true}},
      {"VectorWidth", {2}},
      {"PartitionSize", {List{1}}},
      {"AssertFree0ElementMultiple", {8}},
      {"AssertFree1ElementMultiple", {8}},
      {"AssertSummationElementMultiple", {256}},
      {"GlobalReadVectorWidth", {2}},
      {"LocalReadVectorWidth", {2}},
      {"LdsPad", {32}},
      {"LdsBlockSizePerPad", {512}},
      {"WaveSeparateGlobalRead", {1}},
      {"NumLoadsCoalesced", {2}},
      {"DirectToVgpr", {true}},
      {"NonTemporal", {4}},
      {"NonTemporalMXS", {4}},
      {"LdsPadMXS", {16}},
      {"LdsBlockSizePerPadMXS", {64}},
      {"MXLoadInst", {"TDM"}},
      {"TDMIterateMode", {3}},
      {"SliceBySlice", {0, 1}},
      {"PartialBlockFirst", {false}},
      {"DirectToLds", {1}},
      {"TDMInst", {1}},
      {"TransposeLDS", {0}},
      {"LDSTrInst", {true}},
      {"1LDSBuffer", {1}},
      {"MXScaleFormat", {"NoSwizzle"}},
      {"DtlPlusLdsBuf", {1}},
      {"ConvertAfterDS", {true}},
      {"LdsPadMetadata", {12}},
      {"LdsBlockSizePerPadMetadata", {64}},
      {"TransposeLDSMetadata", {0}},
      {"WaveSeparateGlobalReadMetadata", {2}},
      {"NonTemporalMetadata", {4}},
      {"DirectToVgprSparseMetadata", {true}},
      {"DirectToLdsMetadata", {0}},
      {"UseSubtileImpl", {false, true}},
      {"ScheduleIterAlg", {0}},
      {"PrefetchGlobalRead", {0}},
      {"PrefetchLocalRead", {0}},
      {"PrefetchGL2", {1}},
      {"ClusterLocalRead", {0}},
      {"ScheduleGlobalRead", {0}},
      {"ScheduleLocalWrite", {0}},
      {"GlobalReadPerMfma", {8.0}},
      {"LocalWritePerMfma", {8.0}},
      {"ScheduleGROverBarrier", {0}},
      {"ExtraLatencyForLR", {-64}},
      {"ForceUnrollSubIter", {true}},
      {"InnerUnroll", {2}},
      {"SwapGlobalReadOrder", {1}},
      {"WorkGroupMapping", {2}},
      {"WorkGroupMappingXCC", {4}},
      {"WorkGroupMappingXCCGroup", {16}},
      {"SpaceFillingAlgo", {List{3}}},
      {"SFCWGM", {List{2, 4}}},
      {"StaggerU", {4}},
      {"StaggerUStride", {4096}},
      {"StaggerUMapping", {1}},
      {"GlobalSplitU", {2}},
      {"GlobalSplitUAlgorithm", {"SingleBuffer"}},
      {"GlobalSplitUCoalesced", {true}},
      {"GlobalSplitUWorkGroupMappingRoundRobin", {true}},
      {"StreamK", {1}},
      {"StreamKXCCMapping", {8}},
      {"StreamKForceDPOnly", {1}},
      {"StreamKAtomic", {1}},
      {"StreamKFixupTreeReduction", {1}},
      {"PrefetchAcrossPersistent", {1}},
      {"StreamKGrid", {7}},
      {"StreamKPieces", {2}},
      {"StreamKQueue", {false, true}},
      {"StoreVectorWidth", {1}},
      {"NonTemporalC", {4}},
      {"NonTemporalD", {4}},
      {"TemporalHint", {2}},
      {"NonVolatile", {1}},
      {"NonTemporalGate", {4}},
      {"ThreadTile", {List{2, 2}}},
      {"NonTemporalE", {4}},
      {"NonTemporalWS", {4}},
      {"StoreRemapVectorWidth", {2}},
      {"PreloadKernArgs", {false}},
      {"KernArgsVersion", {3}},
      {"Launcher", {"hipBLASLt2026"}},
      {"MaxOccupancy", {1, 32}},
      {"BlockTile", {List{64, 64}}},
      {"FitTiles", {true}},
      {"Consumers", {1}},
      {"PingPong", {true}},
      {"Stages", {3}},
      {"FirstLoads", {1}},
      {"BlocksPerSM", {2}},
      {"PromoteSums", {false}},
      {"LoadRoute", {"Repack"}},
      {"StoreRoute", {"Direct"}},
      {"StoreAlignment", {2}},
      {"StoreBuffers", {0}},
      {"DeferredStores", {0}},
      {"ClusterSplitU", {2}},
      {"SumParts", {2}},
      {"StreamKWaves", {1}},
      {"StreamKParts", {1}},
      {"PersistentBlocks", {7}},
      {"DependentLaunch", {false}},
      {"PrefetchSteps", {5}},
      {"LookAhead", {4}},
  };
  return values;
}

// A target has one WavefrontSize and rejects the other. A schedule needs a search, and
// tests/schedule/test_kernel_tables.py sees those two change the loop.
bool cannot_be_flipped_here(const std::string& name) {
  return name == "WavefrontSize" || name == "UseCustomMainLoopSchedule" || name == "MainLoopScheduleFile";
}

struct Start {
  Arch arch;
  ProblemType type;
  Settings settings;
};

Start start_of(Arch arch, ProblemType type, const Named& named) {
  Start start{arch, std::move(type), {}};
  for (const auto& [name, value] : named) start.settings.put(name, value);
  return start;
}

ProblemType type_of_inputs(DataType input, DataType output = DataType::bf16, bool k_contiguous = true) {
  return plain_type({input, input}, output, {k_contiguous, k_contiguous});
}

std::vector<Start> subtile_starts() {
  ProblemType with_e = type_of_inputs(DataType::bf16);
  with_e.epilogue.auxiliary = DataType::bf16;
  with_e.epilogue.gate_types = {DataType::bf16};
  ProblemType scaled = type_of_inputs(DataType::e2m1, DataType::f32);
  for (OperandType& operand : scaled.operands) operand.scale_block = amd::kScaleBlock;
  const List tile = {16, 16, 32, 1, 1, 2, 2, 2, 2};
  std::vector<Start> starts = {
      start_of(Arch::gfx950, with_e,
               {{"MatrixInstruction", tile}, {"WorkGroupMappingXCC", 8}, {"SpaceFillingAlgo", List{0, 2}}}),
      start_of(Arch::gfx1250, with_e, {{"MatrixInstruction", tile}}),
      start_of(Arch::gfx950, scaled,
               {{"MatrixInstruction", List{16, 16, 128, 1, 1, 2, 2, 1, 1}}, {"StreamK", 3}}),
      start_of(Arch::gfx950, type_of_inputs(DataType::bf16),
               {{"MatrixInstruction", tile}, {"DepthU", 64}, {"StreamK", 3}}),
      start_of(Arch::gfx950, type_of_inputs(DataType::bf16),
               {{"MatrixInstruction", tile}, {"StreamK", 5}, {"StreamKQueue", true}, {"StaggerU", 0}}),
      start_of(
          Arch::gfx1250, scaled,
          {{"MatrixInstruction", List{16, 16, 128, 1, 1, 2, 2, 1, 1}}, {"LdsPadMXSA", 8}, {"LdsPadMXSB", 8}}),
      start_of(Arch::gfx1250, type_of_inputs(DataType::bf16),
               {{"MatrixInstruction", tile}, {"ClusterDim", List{2, 1}}, {"GlobalSplitU", 0}})};
  for (Start& start : starts) start.settings.put("UseSubtileImpl", true);
  return starts;
}

std::vector<Start> classic_starts() {
  ProblemType sparse = type_of_inputs(DataType::bf16);
  sparse.operands[kA].sparse = true;
  ProblemType narrow = type_of_inputs(DataType::f16);
  narrow.operands[kA].stored = DataType::e4m3_fnuz;
  std::vector<Start> starts = subtile_starts();
  for (Start& start : starts) start.settings.put("UseSubtileImpl", false);
  starts.back().settings.put("TDMInst", 3);
  starts.push_back(start_of(Arch::gfx942, narrow,
                            {{"MatrixInstruction", List{16, 16, 16, 1, 1, 2, 4, 1, 2}}, {"1LDSBuffer", 1}}));
  starts.push_back(
      start_of(Arch::gfx950, type_of_inputs(DataType::bf16, DataType::bf16, false),
               {{"MatrixInstruction", List{16, 16, 32, 1, 1, 1, 1, 2, 1}}, {"ScheduleIterAlg", 0}}));
  starts.push_back(start_of(Arch::gfx942, type_of_inputs(DataType::f32, DataType::f32),
                            {{"WorkGroup", List{8, 8, 1}}, {"DepthU", 16}}));
  starts.push_back(start_of(Arch::gfx942, sparse,
                            {{"MatrixInstruction", List{16, 16, 32, 1, 1, 2, 1, 2, 1}},
                             {"DepthU", 128},
                             {"LdsPadMetadata", 4},
                             {"NonTemporalA", 1}}));
  starts.push_back(
      start_of(Arch::gfx1250, sparse, {{"MatrixInstruction", List{16, 16, 64, 1, 1, 1, 1, 1, 1}}}));
  starts.push_back(start_of(Arch::gfx950, sparse,
                            {{"MatrixInstruction", List{16, 16, 32, 1, 1, 2, 2, 1, 1}},
                             {"DepthU", 128},
                             {"DirectToLds", 1},
                             {"PrefetchGlobalRead", 2}}));
  starts.push_back(start_of(Arch::gfx950, type_of_inputs(DataType::bf16),
                            {{"MatrixInstruction", List{16, 16, 32, 1, 1, 8, 4, 2, 2}},
                             {"DepthU", 64},
                             {"DirectToLds", 1},
                             {"PrefetchGlobalRead", 2}}));
  return starts;
}

std::vector<Start> hopper_starts() {
  const List tile = {128, 64};
  return {start_of(Arch::sm_90a, type_of_inputs(DataType::bf16), {{"BlockTile", tile}}),
          start_of(Arch::sm_90a, type_of_inputs(DataType::e4m3),
                   {{"BlockTile", tile}, {"StreamK", 3}, {"StoreRoute", "Staged"}})};
}

std::string without_comments_or_metadata(const std::string& assembly, std::string_view comment) {
  std::istringstream lines(assembly.substr(0, assembly.find(".amdgpu_metadata")));
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    line.erase(std::min(line.find(comment), line.size()));
    line.erase(line.find_last_not_of(" \t") + 1);
    if (!line.empty()) kept += line + "\n";
  }
  return kept;
}

template <typename Words>
std::string bytes_of_words(const Words& words) {
  return {reinterpret_cast<const char*>(&words), sizeof words};
}

std::string launch_of(const Kernel& kernel) {
  const Call call{.shape = with_least_strides(kernel.type, {.m = 4096, .n = 2048, .k = 1024})};
  if (kernel.pipeline == &nvidia::kHopper) {
    const auto solution = make_solution<nvidia::Solution>(kernel.parameters());
    const nvidia::Plan plan = nvidia::make_plan(kernel.type, solution);
    const nvidia::Launch launch = make_launch(plan, solution, call.shape, nvidia::nominal_gpu());
    const nvidia::Arguments given = make_arguments(plan, solution, call.shape, launch);
    return fmt::format("{} {} {} {} {} {} {} {}", launch.blocks, given.load_policies, given.store_policy,
                       given.prefetch_steps, given.look_ahead, given.first_loads,
                       bytes_of_words(given.regions), bytes_of_words(given.split));
  }
  // The Assert parameters decide which shapes are launched at all.
  const Call ragged{.shape = with_least_strides(kernel.type, {.m = 33, .n = 33, .k = 40})};
  std::string text = kernel.why_not_applicable(ragged).value_or("");
  for (const amd::Dispatch& each : amd::Launches(amd::Kernel::of(kernel), call, 0).dispatches({}))
    text += fmt::format("{} {} {} {}", each.grid, each.threads, each.cluster, each.arguments);
  return text;
}

struct Built {
  Settings parameters;
  std::string effect;
  std::set<std::string> superseded;
};

Built built_from(const Start& start, const Settings& given) {
  const std::unique_ptr<Kernel> kernel = plan_kernel(start.arch, start.type, given);
  kernel->name = "kernel";
  const KernelCode code = kernel->generate({});
  Built built{
      code.parameters,
      without_comments_or_metadata(code.assembly, code.code_object.empty() ? "//" : ";") + launch_of(*kernel),
      {kernel->superseded.begin(), kernel->superseded.end()}};
  for (const std::string& name : superseded_names(*kernel->pipeline, code.parameters, given))
    built.superseded.insert(name);
  return built;
}

void flip_every_honoured_parameter(const Pipeline& pipeline, const std::vector<Start>& starts) {
  std::vector<Built> before;
  before.reserve(starts.size());
  for (const Start& start : starts) before.push_back(built_from(start, start.settings));
  for (const Parameter& row : parameter_table().rows()) {
    if (row.on(pipeline).standing() != Support::honoured || cannot_be_flipped_here(row.name)) continue;
    auto values = flips().find(row.name);
    if (values == flips().end() && std::string_view("ABMN").find(row.name.back()) != std::string_view::npos)
      values = flips().find(row.name.substr(0, row.name.size() - 1));
    for (const char* stem : {"TemporalHint", "NonVolatile"}) {
      if (row.name.starts_with(stem)) values = flips().find(stem);
    }
    ASSERT_NE(values, flips().end()) << row.name << " is honoured, and has no value to be flipped to";
    bool has_acted = false;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      for (const ParameterValue& value : values->second) {
        Settings given = starts[i].settings;
        given.put(row.name, value);
        if (*given.find(row.name) == *before[i].parameters.find(row.name)) continue;
        try {
          const Built after = built_from(starts[i], given);
          const bool acts = after.effect != before[i].effect;
          const bool is_listed = after.superseded.contains(row.name);
          EXPECT_TRUE(acts || is_listed)
              << row.name << " is ignored on " << name(starts[i].arch) << " in " << to_string(given);
          has_acted = has_acted || (acts && !is_listed);
        } catch (const Rejection&) {
          continue;  // which is no silence
        }
      }
    }
    EXPECT_TRUE(has_acted) << row.name << " is called honoured, and changes no kernel";
  }
}

TEST(HonouredParameter, ActsOnSubtileKernels) {
  flip_every_honoured_parameter(amd::kSubtile, subtile_starts());
}

TEST(HonouredParameter, ActsOnClassicKernels) {
  flip_every_honoured_parameter(amd::kClassic, classic_starts());
}

TEST(HonouredParameter, ActsOnHopperKernels) {
  flip_every_honoured_parameter(nvidia::kHopper, hopper_starts());
}

}  // namespace
}  // namespace heddle
