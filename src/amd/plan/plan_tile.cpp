// Derives the Tile from MatrixInstruction, DepthU and the vector widths.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "amd/plan/stages.h"
#include "parameters/remedy.h"
#include "parameters/table.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kDefaultLineBits = 128 * 8;  // DepthU, when left to derive, makes a row one cache line

std::optional<MatrixInstruction> usable_lane_instruction(const Plan& plan) {
  const auto& [a, b] = plan.type.operands;
  if (plan.solution.use_subtile_impl || plan.scale_block() != 0 || a.sparse || b.sparse) return std::nullopt;
  return lane_instruction(plan.target->arch, {part_type(a.multiplied), part_type(b.multiplied)});
}

// Without a MatrixInstruction, WorkGroup and ThreadTile give the tile. That is spelt as an instruction of one
// block for each lane, so that all else is planned as usual.
void spell_thread_tile(Plan& plan) {
  Solution& solution = plan.solution;
  const auto [tiles_m, tiles_n] = std::exchange(solution.thread_tile, Solution{}.thread_tile);
  if (!solution.matrix_instruction.empty() || !usable_lane_instruction(plan)) {
    if (std::array{tiles_m, tiles_n} != solution.thread_tile) plan.superseded.emplace_back("ThreadTile");
    return;
  }
  const int lanes = plan.target->lanes;
  const auto [threads_m, threads_n, splits] = solution.work_group;
  if (threads_m * threads_n % lanes != 0)
    reject_unsupported("WorkGroup [{}, {}, {}]: its first two entries must make whole waves of {} lanes",
                       threads_m, threads_n, splits, lanes);
  const int lanes_m = std::gcd(threads_m, lanes);
  solution.matrix_instruction = {
      1, 1, 1, lanes, lanes_m, tiles_m, tiles_n, threads_m / lanes_m, threads_n * lanes_m / lanes};
}

MatrixInstruction find_instruction(const Plan& plan) {
  const std::vector<int>& asked = plan.solution.matrix_instruction;
  const auto& [a, b] = plan.type.operands;
  const bool scaled = a.scale_block != 0 || b.scale_block != 0;
  const PerSide<DataType> inputs = plan.solution.source_swap ? PerSide<DataType>{b.multiplied, a.multiplied}
                                                             : PerSide<DataType>{a.multiplied, b.multiplied};
  std::vector<MatrixInstruction> known = matrix_instructions(
      plan.target->arch, {part_type(inputs[kA]), part_type(inputs[kB])}, scaled, a.sparse || b.sparse);
  if (const auto of_lanes = usable_lane_instruction(plan); of_lanes && asked[0] == 1)
    known.push_back(*of_lanes);
  std::vector<std::string> shapes;
  for (const MatrixInstruction& found : known) {
    if (std::ranges::equal(std::array{found.edge, found.edge, found.k, found.blocks},
                           std::span(asked).first(4))) {
      return found;
    }
    shapes.push_back(fmt::format("[{0}, {0}, {1}, {2}]", found.edge, found.k, found.blocks));
  }
  const std::string reason =
      fmt::format("MatrixInstruction [{}, {}, {}, {}]: {} has none such for {}{} x {}{}", asked[0], asked[1],
                  asked[2], asked[3], name(plan.target->arch),
                  scaled                 ? "block-scaled "
                  : a.sparse || b.sparse ? "sparse "
                                         : "",
                  name(a.multiplied), name(b.multiplied),
                  shapes.empty() ? "" : fmt::format("; it has {}", fmt::join(shapes, ", ")));
  throw Rejection(Rejection::Kind::invalid, reason);
}

void use_short_scale_blocks(Plan& plan) {
  MatrixInstruction& instruction = plan.tile.instruction;
  if (instruction.short_block_mnemonic.empty()) {
    reject_unsupported("MXBlock {}: the matrix instructions of {} take a scale for every {} elements",
                       kShortScaleBlock, name(plan.target->arch), kScaleBlock);
  }
  instruction.mnemonic = instruction.short_block_mnemonic;
}

// Only the instruction's first input can be sparse, and a byte of metadata covers 8 of K.
void derive_for_sparsity(Plan& plan) {
  Solution& solution = plan.solution;
  for (const Side side : kSides) {
    if (!plan.type.operands[side].sparse) continue;
    if (solution.source_swap && side == kA)
      reject_invalid("SourceSwap: a sparse A must be the instruction's first input");
    solution.source_swap = side == kB;
    solution.assert_summation_multiple = std::lcm(solution.assert_summation_multiple, kMetadataSpan);
  }
}

// The fp4 WMMA of 32 rows is two of 16 at the same rate, and stepping A0 has only those.
void halve_tall_instruction(Plan& plan) {
  std::vector<int>& asked = plan.solution.matrix_instruction;
  const auto is_fp4 = [](const OperandType& operand) { return operand.multiplied == DataType::e2m1; };
  if (!plan.target->matrix.has_32x16_fp4 || asked[0] != 32 || asked[1] != 16 ||
      !std::ranges::all_of(plan.type.operands, is_fp4))
    return;
  asked[0] /= 2;
  asked[5] *= 2;
  plan.superseded.emplace_back("MatrixInstruction");
}

// Where the target has no xf32 instruction, substitutes the f32 instruction of the same edge.
void widen_xf32(Plan& plan) {
  const Arch arch = plan.target->arch;
  const ProblemType given = std::exchange(plan.type, with_xf32_widened(arch, plan.type));
  if (plan.type == given) return;
  plan.superseded.emplace_back("F32XdlMathOp");
  std::vector<int>& asked = plan.solution.matrix_instruction;
  for (const MatrixInstruction& found : matrix_instructions(arch, {DataType::f32, DataType::f32}, false)) {
    if (found.edge == asked[0] && found.blocks == asked[3] && std::exchange(asked[2], found.k) != found.k)
      plan.superseded.emplace_back("MatrixInstruction");
  }
}

void derive_depth(Plan& plan) {
  Tile& tile = plan.tile;
  const int step = tile.instruction.k * tile.local_split;
  int& depth = plan.solution.depth_u;
  if (depth == kAuto)
    depth = std::max(step, kDefaultLineBits / std::min(bits(tile.input(kA)), bits(tile.input(kB))));
  if (depth <= 0 || depth % step != 0) {
    const int deepest = parameter_table().named("DepthU").domain.most;
    const int nearby = std::min(round_up(std::max(depth, 1), step), deepest / step * step);
    throw Remediable(
        Rejection::Kind::invalid,
        fmt::format(
            "DepthU {} is not a positive multiple of {}, the k of MatrixInstruction times LocalSplitU", depth,
            step),
        {{make_setting("DepthU", nearby), std::to_string(nearby)}});
  }
  tile.depth = depth;
}

void check_size(const Plan& plan) {
  const Tile& tile = plan.tile;
  const Target& target = *plan.target;
  if (std::int64_t{tile.waves[kA]} * tile.waves[kB] * tile.local_split * tile.lanes > kMaxWorkgroupThreads) {
    reject_invalid(
        "MatrixInstruction and LocalSplitU ask for {}x{}x{} waves of {} lanes; a workgroup has at most {} "
        "threads",
        tile.waves[kA], tile.waves[kB], tile.local_split, tile.lanes, kMaxWorkgroupThreads);
  }
  const int needed = accumulator_registers(tile);
  if (needed >= plan.vector_register_budget()) {
    reject_invalid(
        "MatrixInstruction's {}x{} wave tiles need {} accumulator registers for each lane; with {} waves {} "
        "has {} registers in all{}",
        tile.wave_tiles[kA], tile.wave_tiles[kB], needed, tile.wave_count(), name(target.arch),
        plan.vector_register_budget(), plan.solution.mi_arch_vgpr ? " under MIArchVgpr" : "");
  }
}

}  // namespace

ProblemType with_xf32_widened(Arch arch, ProblemType type) {
  const auto is_xf32 = [](const OperandType& operand) { return operand.multiplied == DataType::xf32; };
  if (std::ranges::all_of(type.operands, is_xf32) &&
      matrix_instructions(arch, {DataType::xf32, DataType::xf32}, false).empty()) {
    for (OperandType& operand : type.operands) operand.multiplied = DataType::f32;
  }
  return type;
}

Tile tile_of(const Solution& solution, MatrixInstruction instruction, int lanes) {
  const std::vector<int>& asked = solution.matrix_instruction;
  return {.instruction = std::move(instruction),
          .swapped = solution.source_swap,
          .lanes = lanes,
          .blocks = {asked[4], asked[3] / asked[4]},
          .wave_tiles = {asked[5], asked[6]},
          .waves = {asked[7], asked[8]},
          .local_split = solution.work_group[2],
          .vector_width = {1, 1},
          .depth = solution.depth_u};
}

void plan_tile(Plan& plan) {
  Solution& solution = plan.solution;
  const Target& target = *plan.target;
  const std::vector<int>& asked = solution.matrix_instruction;
  spell_thread_tile(plan);
  if (asked.size() != 9) {
    reject_unsupported(
        "MatrixInstruction has {} entries; Heddle needs all nine, and only its classic kernels of 16-bit, "
        "f32, f64 and complex inputs "
        "do without",
        asked.size());
  }
  if (solution.wavefront_size == 64 && target.has_wave64_mode) {
    plan.superseded.emplace_back("WavefrontSize");
    solution.wavefront_size = kAuto;
  }
  if (solution.wavefront_size == kAuto) solution.wavefront_size = target.lanes;
  if (solution.wavefront_size != target.lanes) {
    reject_invalid("WavefrontSize {}: the waves of {} have {} lanes", solution.wavefront_size,
                   name(target.arch), target.lanes);
  }
  if (asked[3] % asked[4] != 0) {
    reject_invalid("MatrixInstruction puts {} blocks along M, which does not divide its {}", asked[4],
                   asked[3]);
  }
  if (target.agprs == 0 || asked[0] == 1) solution.mi_arch_vgpr = true;
  derive_for_sparsity(plan);
  halve_tall_instruction(plan);
  widen_xf32(plan);

  Tile& tile = plan.tile;
  tile = tile_of(solution, find_instruction(plan), target.lanes);
  if (is_complex(plan.type.compute)) tile.complex_type = plan.type.compute;
  if (plan.scale_block() == kShortScaleBlock) use_short_scale_blocks(plan);
  check_size(plan);
  derive_depth(plan);
  const int lanes_n = tile.instruction.is_of_lanes() ? tile.blocks[kB] : tile.instruction.edge;
  solution.work_group[0] = tile.waves[kA] * tile.lanes / lanes_n;
  solution.work_group[1] = tile.waves[kB] * lanes_n;
  for (const Side side : kSides) {
    tile.run[side] = tile.instruction.input_run[tile.swapped ? 1 - side : side];
    tile.instruction.scale_types[tile.swapped ? 1 - side : side] = plan.type.operands[side].scale_type;
    const int width = solution.operands[side].vector_width;
    if (width == kAuto) continue;
    if (width == 0 || tile.wave_tiles[side] % width != 0) {
      reject_invalid("VectorWidth{} {} does not divide the {} wave tiles of MatrixInstruction",
                     side == kA ? 'A' : 'B', width, tile.wave_tiles[side]);
    }
    tile.vector_width[side] = width;
  }
}

}  // namespace heddle::amd
