// Lists a kernel's tensors, and plans what both pipelines do alike with one: the route straight into
// LDS, and the reads of block scales.
#include <algorithm>
#include <numeric>

#include "amd/plan/cache_policy.h"
#include "amd/plan/stages.h"
#include "parameters/remedy.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

void derive_scale_format(Plan& plan) {
  ScaleFormat& format = plan.solution.mx_scale_format;
  const bool holds_whole_rows = plan.target->matrix.scales == ScaleOperand::whole_row;
  if (format == ScaleFormat::automatic) {
    const bool tdm = plan.solution.tdm_inst != 0 || plan.solution.use_subtile_impl;
    const bool k_contiguous = plan.type.operands[kA].k_contiguous && plan.type.operands[kB].k_contiguous;
    if (holds_whole_rows) {
      format = tdm ? ScaleFormat::in_memory_swizzle : ScaleFormat::no_swizzle;
    } else {
      // The swizzle's units must make up the tile, or in the subtile pipeline some blocks of it.
      const Arrangement swizzled = Arrangement::of_scales(ScaleFormat::host_pre_swizzle, true);
      const auto fills_units = [&](Side side) {
        return plan.type.operands[side].scale_block == 0 ||
               plan.tile.macro_rows(side) % swizzled.line_span == 0;
      };
      const bool fits = fills_units(kA) && fills_units(kB) &&
                        (plan.solution.use_subtile_impl || plan.tile.depth % swizzled.unit_span == 0);
      format = k_contiguous && fits ? ScaleFormat::host_pre_swizzle : ScaleFormat::no_swizzle;
    }
  }
  if (format == ScaleFormat::host_pre_swizzle && holds_whole_rows) {
    reject_invalid(
        "MXScaleFormat HostPreSwizzle is the lane order of MFMA; {} takes InMemorySwizzle or NoSwizzle",
        name(plan.target->arch));
  }
}

// A ring of two blocks gives a TDM load one iteration to arrive, and narrow types get through an iteration
// sooner than that. Scales twice as deep make an iteration of two slices and a ring of four. That is worth
// the LDS where the registers leave no room for a second workgroup, which would otherwise fill the wait.
bool gains_by_longer_iterations(const Plan& plan, int scale_depth) {
  const Tile& tile = plan.tile;
  const Target& target = *plan.target;
  if (!target.has_tdm || !plan.solution.use_subtile_impl || plan.solution.prefetch_global_read != 2 ||
      scale_depth != plan.tensors[kA].depth)
    return false;
  const int products = tile.wave_tiles[kA] * tile.wave_tiles[kB];
  int bytes = 0;
  int registers = products * tile.accumulator_registers();
  for (const Side side : kSides) {
    const TensorPlan& operand = plan.tensors[side];
    // SliceBySlice 0 asks for the fewest slices, so it counts only what no partition can save.
    if (plan.solution.slice_by_slice != 0)
      registers += 2 * tile.wave_tiles[side] * tile.lane_elements() * bits(operand.stored) / 32;
    bytes += 4 * (operand.lines() * (operand.line_bytes() + LdsLayout::kPieceBytes) +
                  operand.rows * tile.depth / plan.scale_block());
  }
  return products * tile.k_steps() * tile.instruction.cycles < kTdmLatencyCycles &&
         bytes <= target.lds_bytes && 2 * registers >= plan.vector_register_budget();
}

TensorPlan scale_tensor(const Plan& plan, Side side) {
  TensorPlan tensor{
      .side = side,
      .content = Content::scales,
      .cache_policy =
          cache_policy(plan.solution.operands[side].non_temporal_scale, plan.solution.scales[side].hints),
      .rows = plan.tile.macro_rows(side),
      .global = Arrangement::of_scales(plan.solution.mx_scale_format, plan.type.operands[side].k_contiguous,
                                       plan.scale_block())};
  if (tensor.global.swizzle == ScaleFormat::host_pre_swizzle && tensor.rows % tensor.global.line_span != 0) {
    throw Remediable(
        Rejection::Kind::unsupported,
        fmt::format(
            "MXScaleFormat HostPreSwizzle groups rows by {}, which does not divide the macro tile's {}",
            tensor.global.line_span, tensor.rows),
        {remedy("MXScaleFormat", "NoSwizzle")});
  }
  // A load moves whole units, and unless it is staged no less than a dword of each line.
  tensor.depth = std::lcm(plan.tile.depth, std::max(tensor.global.unit_span,
                                                    plan.solution.use_subtile_impl ? 4 * kScaleBlock : 1));
  if (gains_by_longer_iterations(plan, tensor.depth)) tensor.depth *= 2;
  return tensor;
}

TensorPlan metadata_tensor(const Plan& plan, Side side) {
  return {
      .side = side,
      .content = Content::metadata,
      .cache_policy = cache_policy(plan.solution.metadata.non_temporal, plan.solution.metadata.hints),
      .stored = DataType::i8,
      .held = DataType::i8,
      .k_span = kMetadataSpan,
      .rows = plan.tile.macro_rows(side),
      .depth = plan.tile.depth,
      .global = Arrangement::of_elements(8, plan.type.operands[side].metadata_k_contiguous, kMetadataSpan)};
}

// The fewest tiles that, taken from every wave's band of rows, make a whole number of loads.
void choose_atoms(const Tile& tile, TensorPlan& tensor) {
  const int tiles = tile.wave_tiles[tensor.side];
  const int bands = tile.waves[tensor.side];
  const int chunk_bytes = tile.lanes * tensor.load_bytes;
  tensor.atom_tiles = tiles;
  tensor.atom_loads = tensor.loads;
  if (tensor.is_scale() || !tensor.global.k_contiguous) return;
  for (int count = tile.vector_width[tensor.side]; count < tiles; count += tile.vector_width[tensor.side]) {
    const int band_bytes = count * tile.tile_rows(tensor.side) * tensor.line_bytes();
    const bool whole_loads =
        band_bytes % chunk_bytes == 0 && band_bytes / chunk_bytes * bands % tile.wave_count() == 0;
    // Only behind the last band is there room for an atom to overhang.
    if (whole_loads && (bands == 1 || tiles % count == 0)) {
      tensor.atom_tiles = count;
      tensor.atom_loads = band_bytes / chunk_bytes * bands / tile.wave_count();
      return;
    }
  }
}

int direct_load_bytes(Plan& plan, const TensorPlan& tensor) {
  const int widest = plan.target->direct_to_lds_bytes;
  const bool can_be_wide = tensor.line_bytes() % widest == 0;
  if (tensor.is_scale()) {
    const bool fills_half = 2 * tensor.lines() * tensor.line_bytes() >= plan.threads() * widest;
    return can_be_wide && fills_half ? widest : 4;
  }
  int& width = plan.tuning(tensor).global_read_vector_width;
  const int bytes = width > 0 ? width * bits(tensor.stored) / 8 : can_be_wide ? widest : 4;
  // Solutions may name these widths, though no load of them goes straight into LDS.
  if ((bits(tensor.stored) == 6 && width > 0) || bytes == 8) {
    supersede(plan, "GlobalReadVectorWidth", tensor);
    return can_be_wide ? widest : 4;
  }
  if ((bytes != 4 && bytes != widest) || tensor.line_bytes() % bytes != 0) {
    reject_invalid(
        "GlobalReadVectorWidth{} makes loads of {} bytes; straight into LDS {} moves {}, from lines of {}",
        tensor.name(), bytes, name(plan.target->arch), widest == 4 ? "4" : "4 or 16", tensor.line_bytes());
  }
  if (bits(tensor.stored) != 6) width = bytes * 8 / bits(tensor.stored);
  return bytes;
}

}  // namespace

void list_tensors(Plan& plan, int slices) {
  for (const Side side : kSides) {
    const OperandType& operand = plan.type.operands[side];
    plan.tensors.push_back({.side = side,
                            .cache_policy = cache_policy(plan.solution.operands[side].non_temporal,
                                                         plan.solution.operands[side].hints),
                            .stored = operand.stored,
                            .held = operand.stored,
                            .k_span = operand.sparse ? 2 : 1,
                            .rows = plan.tile.macro_rows(side),
                            .depth = plan.tile.depth / slices,
                            .global = Arrangement::of_elements(bits(operand.stored), operand.k_contiguous,
                                                               operand.sparse ? 2 : 1),
                            .host_swizzled = operand.swizzled});
  }
  if (plan.tile.instruction.scaled) derive_scale_format(plan);
  for (const Side side : kSides) {
    if (plan.type.operands[side].scale_block != 0) plan.tensors.push_back(scale_tensor(plan, side));
    if (plan.type.operands[side].sparse) plan.tensors.push_back(metadata_tensor(plan, side));
  }
  plan.iteration_depth = std::ranges::max(plan.tensors, {}, &TensorPlan::depth).depth;
  for (TensorPlan& tensor : plan.tensors) {
    tensor.slices = plan.iteration_depth / tensor.depth;
    tensor.local = tensor.global;
    tensor.lds.line_bytes = tensor.line_bytes();
    const Solution& solution = plan.solution;
    const int multiple = tensor.global.k_contiguous
                             ? std::gcd(solution.assert_summation_multiple, tensor.depth)
                             : std::gcd(solution.operands[tensor.side].assert_free_multiple, tensor.rows);
    const int span = tensor.global.unit_span;
    tensor.whole_bits = (multiple % span == 0 ? multiple / span : 1) * tensor.global.unit_bits;
  }
}

void plan_direct_loads(Plan& plan, TensorPlan& tensor) {
  tensor.route = Route::direct_to_lds;
  tensor.load_bytes = direct_load_bytes(plan, tensor);
  const int bytes_per_load = plan.threads() * tensor.load_bytes;
  tensor.loads = ceil_div(tensor.lines() * tensor.line_bytes(), bytes_per_load);
  tensor.ring.buffer_bytes = tensor.loads * bytes_per_load;
  choose_atoms(plan.tile, tensor);
}

void plan_scale_reads(const Plan& plan, TensorPlan& tensor) {
  const Tile& tile = plan.tile;
  const bool pairs = tile.wave_tiles[tensor.side] % 2 == 0;
  if (plan.target->matrix.scales == ScaleOperand::whole_row) {
    // A lane holds its row's scales of a k step, and each half of the wave can hold another tile.
    tensor.read_bytes = tile.instruction.k / plan.scale_block();
    tensor.fragment = {.tiles = pairs ? 2 : 1};
  } else if (tensor.global.swizzle == ScaleFormat::host_pre_swizzle && pairs && tile.instruction.edge == 16 &&
             tile.vector_width[tensor.side] == 1 && tile.local_split == 1) {
    // A lane needs one scale of each tile and k step, and this format puts four of those side by side.
    tensor.read_bytes = 4;
    tensor.fragment = {.tiles = 2, .steps = 2};
  } else {
    tensor.read_bytes = 1;
  }
}

}  // namespace heddle::amd
