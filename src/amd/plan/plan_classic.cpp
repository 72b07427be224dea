// Plans the classic pipeline: each tensor's route, its arrangement in LDS and its ring of buffers.
#include <algorithm>

#include "amd/plan/smaller_tiles.h"
#include "amd/plan/stages.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

// The kind of operand that TensileLite stages although DirectToLds is 1.
bool is_narrow_along_rows(const TensorPlan& tensor) {
  return !tensor.global.k_contiguous && bits(tensor.stored) < 32;
}

Route route_of(const Plan& plan, const TensorPlan& tensor) {
  const Solution& solution = plan.solution;
  const bool tdm = (solution.tdm_inst >> tensor.side & 1) != 0;
  const bool direct = solution.direct_to_lds == 1 || solution.direct_to_lds == 2 + tensor.side;
  if (tdm && !plan.target->has_tdm)
    reject_invalid("TDMInst: {} has no tensor data mover", name(plan.target->arch));
  if (tensor.content == Content::metadata) {
    if (solution.metadata.direct_to_vgpr) return Route::direct_to_vgpr;
    // Metadata takes its operand's route, if its lines are whole dwords.
    const TensorPlan& operand = plan.tensors[tensor.side];
    const bool same_way = solution.direct_to_lds_metadata != 0 && solution.transpose_lds_metadata == kAuto &&
                          tensor.line_bytes() % 4 == 0;
    return operand.writes_lds_itself() && same_way ? operand.route : Route::staged;
  }
  if (solution.operands[tensor.side].direct_to_vgpr) {
    if (tdm) reject_invalid("TDMInst and DirectToVgpr{} give one operand two routes", tensor.name());
    return tensor.is_scale() ? Route::staged : Route::direct_to_vgpr;
  }
  if (tdm) return Route::tdm;
  if (direct && plan.target->direct_to_lds_bytes == 0) {
    throw Remediable(
        Rejection::Kind::invalid,
        fmt::format("DirectToLds: the buffer loads of {} cannot write LDS", name(plan.target->arch)),
        {remedy("TDMInst", 3), remedy("DirectToLds", 0)});
  }
  // With DirectToLds 1, an operand that cannot go straight to LDS is staged if the other can, or if it is of
  // the kind that TensileLite always stages.
  const auto can_be_direct = [&](const TensorPlan& operand) {
    const OperandTuning& tuning = solution.operands[operand.side];
    const int bytes = tuning.global_read_vector_width * bits(operand.stored) / 8;
    const bool fits = tuning.global_read_vector_width <= 0 || bits(operand.stored) == 6 || bytes == 4 ||
                      bytes == plan.target->direct_to_lds_bytes;
    return fits && !tuning.direct_to_vgpr &&
           (solution.transpose_lds == 1 || operand.global.k_contiguous == (solution.transpose_lds == 2));
  };
  const TensorPlan& own = plan.tensors[tensor.side];
  const bool has_loads_of_8_bytes =
      solution.operands[own.side].global_read_vector_width * bits(own.stored) == 64;
  const bool falls_back =
      solution.direct_to_lds == 1 && !can_be_direct(own) &&
      (can_be_direct(plan.tensors[1 - tensor.side]) || is_narrow_along_rows(own) || has_loads_of_8_bytes);
  const bool short_scales = tensor.is_scale() && tensor.line_bytes() % 4 != 0;
  return direct && !falls_back && !short_scales ? Route::direct_to_lds : Route::staged;
}

void plan_arrangement(Plan& plan, TensorPlan& tensor) {
  const Solution& solution = plan.solution;
  if (tensor.is_scale()) {
    if (tensor.slices * tensor.depth != plan.tile.depth) {
      reject_unsupported(
          "DepthU {}: this MXScaleFormat is loaded {} deep, and only UseSubtileImpl has deeper loads for "
          "scales",
          plan.tile.depth, tensor.depth);
    }
    if (plan.target->matrix.scales == ScaleOperand::whole_row &&
        tensor.global.swizzle == ScaleFormat::no_swizzle && !tensor.global.k_contiguous) {
      if (tensor.route != Route::staged) {
        throw Remediable(
            Rejection::Kind::unsupported,
            fmt::format("TDMInst with MXScaleFormat NoSwizzle needs K contiguous in {}", tensor.name()),
            {remedy("MXScaleFormat", "InMemorySwizzle")});
      }
      tensor.local =
          Arrangement::of_scales(ScaleFormat::no_swizzle, true, plan.type.operands[tensor.side].scale_block);
    }
    return;
  }
  const bool is_metadata = tensor.content == Content::metadata;
  const int transpose = !is_metadata                               ? solution.transpose_lds
                        : solution.transpose_lds_metadata == kAuto ? 1
                                                                   : solution.transpose_lds_metadata;
  const DataType multiplied = is_metadata ? tensor.stored : plan.tile.input(tensor.side);
  const bool converts = tensor.stored != multiplied && multiplied != DataType::xf32;
  if (converts && (!has_conversion(*plan.target, tensor.stored) ||
                   !has_conversion(*plan.target, multiplied) || bits(multiplied) > 16)) {
    reject_unsupported("DataType{}: Heddle cannot convert {} to {} on {}", tensor.name(), name(tensor.stored),
                       name(multiplied), name(plan.target->arch));
  }
  if (converts && tensor.route == Route::staged && !solution.convert_after_ds) tensor.held = multiplied;
  const bool k_contiguous =
      transpose == 1 || tensor.route == Route::direct_to_vgpr ? tensor.global.k_contiguous : transpose == 2;
  tensor.local = Arrangement::of_elements(bits(tensor.held), k_contiguous, tensor.k_span);
  if (k_contiguous == tensor.global.k_contiguous) return;
  if (tensor.route != Route::staged) {
    // With DirectToLds 1 TensileLite stages both operands instead.
    throw Remediable(
        solution.direct_to_lds == 1 && tensor.route == Route::direct_to_lds ? Rejection::Kind::unsupported
                                                                            : Rejection::Kind::invalid,
        fmt::format("TransposeLDS {} transposes {} on its way into LDS, which DirectToLds and TDMInst cannot",
                    solution.transpose_lds, tensor.name()),
        {remedy("TransposeLDS", 1)});
  }
  if (bits(tensor.stored) < 8) {
    throw Remediable(Rejection::Kind::unsupported,
                     fmt::format("TransposeLDS {} transposes {}, and Heddle writes LDS in whole bytes",
                                 solution.transpose_lds, tensor.name()),
                     {remedy("TransposeLDS", 1)});
  }
}

// A 16-byte LDS write can take more issue slots than a short matrix instruction hides. Its halves fit, and
// are worth it if the writes are far enough apart for their worst bank conflict to clear.
void split_slow_writes(Plan& plan) {
  constexpr int kWorstConflictCycles = 108;
  const Tile& tile = plan.tile;
  const int cycles = tile.instruction.cycles;
  const Rates& rates = plan.target->rates;
  if (plan.solution.schedule_iter_alg < 3 || cycles >= rates.issue_cycles + rates.wide_lds_write_cycles)
    return;
  int writes = 0;
  for (const TensorPlan& tensor : plan.tensors) writes += tensor.route == Route::staged ? tensor.loads : 0;
  const int window = tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.k_steps() * cycles / 2;
  if (window < writes * (kWorstConflictCycles + 2 * cycles)) return;
  for (TensorPlan& tensor : plan.tensors)
    tensor.write_bytes = std::min(tensor.write_bytes, std::max(kWidestAccess / 2, bits(tensor.held) / 8));
}

// Where TDM moves both operands, the even waves share out A and the odd waves B, so that each needs one
// descriptor. The same goes for their scales.
void separate_tdm_waves(Plan& plan) {
  if (plan.tile.wave_count() == 1 || !is_power_of_two(plan.tile.wave_count())) return;
  for (std::size_t i = 0; i + 1 < plan.tensors.size(); i += 2) {
    TensorPlan& first = plan.tensors[i];
    TensorPlan& second = plan.tensors[i + 1];
    if (first.route != Route::tdm || second.route != Route::tdm || first.content != second.content ||
        first.cache_policy != second.cache_policy)
      continue;
    first.carries_next = true;
    second.loads = 0;
  }
}

// ScheduleIterAlg 4 leaves the order to the scheduler alone.
void drop_steering(Solution& solution) {
  const Solution defaults;
  solution.schedule_global_read = defaults.schedule_global_read;
  solution.schedule_local_write = defaults.schedule_local_write;
  solution.global_read_per_mfma = defaults.global_read_per_mfma;
  solution.local_write_per_mfma = defaults.local_write_per_mfma;
  solution.schedule_gr_over_barrier = defaults.schedule_gr_over_barrier;
  solution.extra_latency_for_lr = defaults.extra_latency_for_lr;
}

void check_schedule(Plan& plan) {
  Solution& solution = plan.solution;
  if (solution.schedule_iter_alg == 4) drop_steering(solution);
  if (solution.schedule_iter_alg == 2) {
    solution.inner_unroll = plan.tile.k_steps();
    solution.prefetch_local_read = solution.one_lds_buffer = 1;
  }
  if (plan.tile.k_steps() % solution.inner_unroll != 0) {
    reject_invalid("InnerUnroll {} does not divide the {} instruction depths of DepthU {}",
                   solution.inner_unroll, plan.tile.k_steps(), plan.tile.depth);
  }
  if (solution.prefetch_global_read > 2 &&
      !std::ranges::all_of(plan.tensors, &TensorPlan::writes_lds_itself)) {
    reject_invalid(
        "PrefetchGlobalRead {} keeps blocks in LDS, so it needs DirectToLds or TDMInst for both operands",
        solution.prefetch_global_read);
  }
}

// A load that writes LDS itself needs a buffer for as long as it travels.
void count_buffers(Plan& plan) {
  Solution& solution = plan.solution;
  const int ahead = solution.prefetch_global_read;
  const bool direct = std::ranges::any_of(plan.tensors, &TensorPlan::writes_lds_itself);
  int& one = solution.one_lds_buffer;
  if (one == 1 && direct && ahead > 1) {
    const bool staged_by_tensile = std::ranges::none_of(plan.tensors, [](const TensorPlan& tensor) {
      return tensor.route == Route::tdm ||
             (tensor.route == Route::direct_to_lds && !is_narrow_along_rows(tensor));
    });
    throw Rejection(
        staged_by_tensile ? Rejection::Kind::unsupported : Rejection::Kind::invalid,
        fmt::format("1LDSBuffer{} cannot hold the {} blocks that PrefetchGlobalRead loads straight into LDS",
                    solution.schedule_iter_alg == 2 ? ", which ScheduleIterAlg 2 implies," : "", ahead));
  }
  int bytes = 0;
  for (const TensorPlan& tensor : plan.tensors) bytes += tensor.ring.buffer_bytes;
  if (one == kAuto) one = 2 * bytes > plan.target->lds_bytes && !(direct && ahead > 1) ? 1 : 0;
  const int spare = direct && ahead > 1 && solution.dtl_plus_lds_buf == 1 ? 1 : 0;
  for (TensorPlan& tensor : plan.tensors)
    tensor.ring.buffers = one == 1 || ahead == 0 ? 1 : std::max(2, ahead + spare);
}

// What the accumulators leave.
int operand_registers(const Plan& plan) {
  return std::min(plan.target->vgprs, plan.vector_register_budget() - accumulator_registers(plan.tile));
}

// Counts the registers that any order of an iteration holds at once, as TensileLite does too: the
// accumulators, one k step of every tile, and a block that is prefetched through registers.
void check_registers(const Plan& plan) {
  const Tile& tile = plan.tile;
  int operands = 0;
  for (const Side side : kSides) {
    const TensorPlan& tensor = plan.tensors[side];
    const int element_bits = std::min(bits(tensor.held), bits(tile.input(side)));
    operands += tile.wave_tiles[side] * ceil_div(tile.lane_elements() / tensor.k_span * element_bits, 32);
    if (tensor.route == Route::staged && plan.solution.prefetch_global_read > 0)
      operands += tensor.lines() * tensor.line_bytes() / (4 * plan.threads());
  }
  const int accumulators = accumulator_registers(tile);
  const int room = operand_registers(plan);
  if (operands >= room) {
    throw Remediable(
        Rejection::Kind::invalid,
        fmt::format(
            "MatrixInstruction's {}x{} wave tiles and DepthU {} need {} registers for operands, and {} "
            "accumulator registers leave {} for those and their addresses",
            tile.wave_tiles[kA], tile.wave_tiles[kB], tile.depth, operands, accumulators, room),
        smaller_tiles(plan));
  }
}

// The registers of one k step of a tile, if they have to be packed or converted after the read.
int packed_registers(const Tile& tile, const TensorPlan& tensor) {
  const DataType multiplied = tile.input(tensor.side);
  const bool converts = tensor.held != multiplied && multiplied != DataType::xf32;
  const bool gathers = !tensor.local.k_contiguous && tensor.transposing == nullptr && bits(tensor.held) < 32;
  const bool packs =
      tensor.content == Content::elements && tensor.route != Route::direct_to_vgpr && (converts || gathers);
  return packs ? ceil_div(tile.lane_elements() / tensor.k_span * bits(multiplied), 32) : 0;
}

// The first inputs can be packed an iteration early if the last k step is long enough for their reads to
// return and be packed, and if there are registers for them beside those of a whole k step.
bool can_pack_ahead(const Plan& plan) {
  constexpr double kLeastLatencies = 2.5;
  constexpr int kAddressRegisters = 24;
  constexpr int kPackedTilesOfB = 3;  // the products go B tile by B tile
  const Solution& solution = plan.solution;
  const Tile& tile = plan.tile;
  const int step_cycles = tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.instruction.cycles;
  if (solution.schedule_iter_alg < 3 || solution.prefetch_global_read < 2 ||
      solution.prefetch_local_read == 0 || tile.k_steps() == 1 ||
      step_cycles < kLeastLatencies * plan.target->lds_latency_cycles)
    return false;
  int packed = 0;
  int others = kAddressRegisters;
  for (const TensorPlan& tensor : plan.tensors) {
    const int tiles = tile.wave_tiles[tensor.side];
    packed += packed_registers(tile, tensor) * (tensor.side == kA ? 2 * tiles : 1 + kPackedTilesOfB);
    const int chunks = tile.k_steps() / tensor.fragment.steps;
    const bool holds_all = solution.cluster_local_read != 0 || tensor.route == Route::direct_to_vgpr;
    const int sets =
        holds_all ? chunks : std::min(chunks, solution.prefetch_local_read * solution.inner_unroll + 1);
    others += sets * tiles / tensor.fragment.tiles * fragment_registers(tile, tensor);
    if (tensor.route == Route::staged) others += tensor.loads * ceil_div(tensor.load_bytes, 4);
  }
  return packed > 0 && packed + others <= operand_registers(plan);
}

void plan_routes_and_rings(Plan& plan) {
  Solution& solution = plan.solution;
  if (solution.transpose_lds == kAuto) {
    solution.transpose_lds =
        plan.tensors[kA].global.k_contiguous || plan.tensors[kB].global.k_contiguous ? 1 : 0;
  }
  for (TensorPlan& tensor : plan.tensors) {
    tensor.route = route_of(plan, tensor);
    plan_arrangement(plan, tensor);
    if (tensor.content != Content::elements) continue;
    choose_transposing_read(plan, tensor);
    derive_vector_width(plan, tensor);
  }
  if (solution.direct_to_lds != 0 &&
      std::ranges::count(plan.tensors, Route::direct_to_lds, &TensorPlan::route) == 0) {
    solution.direct_to_lds = 0;
    plan.superseded.emplace_back("DirectToLds");
  }
  check_schedule(plan);
  derive_runs(plan);
  for (TensorPlan& tensor : plan.tensors) {
    tensor.is_scale() ? plan_scale_reads(plan, tensor) : plan_reads(plan, tensor);
    plan_loads(plan, tensor);
  }
  separate_tdm_waves(plan);
  split_slow_writes(plan);
  count_buffers(plan);
}

// Fixes in `next` one of the values that `given` leaves open, so that a derived pad becomes thinner than in
// `plan`. In order of preference: a larger VectorWidth needs fewer pads; narrower reads need shorter ones;
// and 32 lanes along contiguous rows gain little from any. Returns false if nothing is left to try.
bool thin_a_pad(const Plan& plan, const Solution& given, Solution& next) {
  const auto is_padded = [&](Side side) {
    const TensorPlan& tensor = plan.tensors[side];
    return given.operands[side].lds_pad == kAuto && tensor.lds.pad_bytes != 0 && tensor.local.k_contiguous;
  };
  for (const Side side : kSides) {
    const int width = 2 * plan.tile.vector_width[side];
    const TensorPlan& tensor = plan.tensors[side];
    const bool has_free_interval = tensor.lds.pad_bytes != 0 && tensor.local.k_contiguous &&
                                   given.operands[side].lds_block_size_per_pad == kAuto;
    if ((is_padded(side) || has_free_interval) && given.operands[side].vector_width == kAuto &&
        plan.tile.wave_tiles[side] % width == 0) {
      next.operands[side].vector_width = width;
      return true;
    }
  }
  // The operands share their order of K, so their reads narrow together.
  const int run = plan.tile.run[kA] / 2;
  bool narrowed = false;
  for (const Side side : kSides) {
    if (!is_padded(side) || given.operands[side].local_read_vector_width != kAuto ||
        run < plan.tile.lane_elements() || next.operands[side].lds_pad == run)
      continue;
    next.operands[side].local_read_vector_width = next.operands[side].lds_pad = run;
    narrowed = true;
  }
  if (narrowed) return true;
  for (const Side side : kSides) {
    const TensorPlan& tensor = plan.tensors[side];
    if (next.operands[side].lds_pad == kAuto && !tensor.local.k_contiguous &&
        plan.tile.instruction.edge == 32) {
      next.operands[side].lds_pad = 0;
      return true;
    }
  }
  return false;
}

}  // namespace

void plan_classic(Plan& plan) {
  const Plan start = plan;
  plan_routes_and_rings(plan);
  for (Solution next = start.solution; padding_overflows(plan) && thin_a_pad(plan, start.solution, next);) {
    plan = start;
    plan.solution = next;
    for (const Side side : kSides)
      plan.tile.vector_width[side] = std::max(next.operands[side].vector_width, 1);
    plan_routes_and_rings(plan);
  }
  check_registers(plan);
  plan.packs_ahead = can_pack_ahead(plan);
}

}  // namespace heddle::amd
