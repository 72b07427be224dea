// Plans the epilogue's store width, its batches and its LDS.
#include <algorithm>
#include <bit>
#include <utility>

#include "amd/plan/occupancy.h"
#include "amd/plan/output.h"
#include "amd/plan/smaller_tiles.h"
#include "amd/plan/split.h"
#include "amd/plan/stages.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kWidestStoreBits = 8 * kWidestAccess;
constexpr int kWidestRemap = 8;
constexpr int kLdsAlignment = 16;
// Of a batch. The code has each store several times over: for C and for partial sums, whole and at an edge.
constexpr int kFewStores = 16;
// LocalSplitU's exchange reuses the main loop's LDS, within these bounds.
constexpr int kLeastExchangeBytes = 8 << 10;
constexpr int kMostExchangeBytes = 48 << 10;

// A store is as wide as the neighbouring results that a lane owns, unless less is asked for.
void derive_store_width(Plan& plan) {
  const Tile& tile = plan.tile;
  const int owned = tile.vector_width[kA] * (tile.swapped ? 1 : tile.instruction.output_run);
  const int widest = std::min(lowest_bit(owned), kWidestStoreBits / bits(plan.type.output));
  int& width = plan.solution.store_vector_width;
  if (width != kAuto && !is_power_of_two(width))
    reject_invalid("StoreVectorWidth {} is not a power of two", width);
  if (width > widest) plan.superseded.emplace_back("StoreVectorWidth");
  if (width == kAuto || width > widest) width = widest;
}

// The workgroups that a compute unit holds, if each wave has so many registers beside its accumulators.
int resident_workgroups(const Plan& plan, int registers, int lds_bytes) {
  return std::max(1, resident_workgroups(*plan.target, plan.tile.wave_count(),
                                         accumulator_registers(plan.tile) + registers, lds_bytes));
}

// What PrefetchAcrossPersistent holds for the loop: addresses, and the next tile's loads into registers.
int registers_of_next_tile(const Plan& plan) {
  constexpr int kOfFragments = 64;
  int count = 2;
  for (const TensorPlan& tensor : plan.tensors) {
    count += 3 + (plan.target->bounds_count_soffset ? 0 : tensor.loads);
    if (tensor.route == Route::staged) count += tensor.loads * ceil_div(tensor.load_bytes, 4) + 1;
    if (tensor.route == Route::direct_to_vgpr) count += kOfFragments;
  }
  return count;
}

const BatchShape& stored_shape(const OutputPlan& output) {
  return output.remap ? output.remap->shape : output.shape;
}

// The registers that loads of a batch go to: the whole runs, and the run of each column that M may cut.
int loaded_registers(const Plan& plan, const BatchShape& shape, int element_bits) {
  const int width = std::min(shape.width, kWidestStoreBits / element_bits);
  const int run = ceil_div(width * element_bits, 32);
  const bool can_cut = plan.solution.operands[kA].assert_free_multiple % width != 0;
  return shape.size() / width * run + (can_cut ? shape.count(kB) * (element_bits == 8 ? run + 2 : run) : 0);
}

// About how many vector registers the epilogue takes. C's are held throughout, and its other steps share
// some.
int epilogue_registers(const Plan& plan) {
  constexpr int kFixed = 20;
  constexpr int kLeastPartsInFlight = 16;
  const Solution& solution = plan.solution;
  const BatchShape& shape = plan.output.shape;
  const BatchShape& stored = stored_shape(plan.output);
  const int output_bits = bits(plan.type.output);
  const int working_bits = bits(working_type(plan.type));
  const int values = shape.size() * working_bits / 32;
  int held = kFixed + values;
  if (plan.type.use_beta) held += loaded_registers(plan, stored, output_bits);
  if (plan.output.remap) held += stored.size() >= 32 ? 16 : 2;  // addresses in LDS
  int passing = 2 * stored.count(kB) + (plan.output.remap ? stored.size() * output_bits / 32 : 0);
  const auto beside = [&](int registers) { passing = std::max(passing, registers); };
  if (solution.stream_k != 0 || plan.tile.local_split > 1) beside(values);
  if (sums_own_parts(solution) || plan.type.epilogue.auxiliary) {
    beside(std::max(1, kLeastPartsInFlight / values) * loaded_registers(plan, shape, working_bits) +
           2 * shape.count(kB));
  }
  if (!plan.type.epilogue.is_plain()) beside(std::max(2 * (shape.count(kA) + shape.count(kB)), 16));
  return held + passing;
}

// The vector registers that a wave has for the epilogue.
int spare_registers(const Plan& plan) {
  const int sums = accumulator_registers(plan.tile);
  const int in_own_file = plan.solution.mi_arch_vgpr ? 0 : std::min(sums, plan.target->agprs);
  return std::min(plan.vector_register_budget() - sums, plan.target->vgprs - (sums - in_own_file)) -
         (plan.solution.prefetch_across_persistent != 0 ? registers_of_next_tile(plan) : 0);
}

// Each batch costs branches and a wait for C, but a larger one takes more code and registers. Sizes count
// elements.
struct BatchSizes {
  int usual;
  int largest;  // taken where it costs no occupancy, and takes few stores
};

// Results that take few stores are best one batch, which needs no loop. That is not worth its code where
// Stream-K repeats it for the fix-up, or where a wave issues every cycle.
BatchSizes batch_sizes(const Plan& plan) {
  const int sums = accumulator_registers(plan.tile);
  const bool plain = plan.type.epilogue.is_plain();
  const int size = sums >= 512 && plain ? 64 : sums >= 128 && plain ? 32 : sums >= 32 ? 16 : 8;
  const bool are_few = plain && plan.solution.stream_k == 0 && plan.target->rates.issue_cycles > 1 &&
                       sums <= std::min(64, kFewStores * plan.solution.store_vector_width);
  const auto elements = [&](int registers) {
    return std::min(registers, sums / plan.tile.local_split) * 32 / bits(working_type(plan.type));
  };
  return {elements(size), elements(are_few ? sums : std::clamp(sums / 2, size, 2 * size))};
}

// A lane's rows of a column are stored together, so they should fill a cache line.
void cut_results(Plan& plan, int most) {
  const Tile& tile = plan.tile;
  const int groups = tile.lanes / tile.instruction.edge;
  const int tall = tile.swapped ? 1 : 8 * kStoredLineBytes / bits(plan.type.output) / groups;
  plan.output = cut_into_batches(tile, plan.solution.store_vector_width, most, tall);
}

// Cuts batches small enough that each wave along K can sum one in the same round. Returns the bytes of LDS.
int plan_exchange(Plan& plan, int room) {
  const Tile& tile = plan.tile;
  const auto batch_bytes = [&] {
    return plan.output.shape.size() * tile.thread_count() * bits(tile.sum_type()) / 8;
  };
  for (int most = plan.output.shape.size() / 2; most > 0 && batch_bytes() * tile.local_split > room;
       most /= 2)
    cut_results(plan, most);
  const int round =
      std::min({tile.local_split, room / batch_bytes(), static_cast<int>(plan.output.batches.size())});
  plan.output.exchange_round = static_cast<int>(std::bit_floor<unsigned>(std::max(round, 1)));
  return plan.output.exchange_round * batch_bytes();
}

// Whether the workgroup can have so much LDS at no cost in occupancy. Under PrefetchAcrossPersistent the
// epilogue cannot share the loop's LDS. But a persistent workgroup has its compute unit to itself, so there
// the bytes only have to fit.
bool is_spare(const Plan& plan, int lds_bytes) {
  if (lds_bytes > plan.target->lds_bytes) return false;
  return plan.solution.prefetch_across_persistent != 0 ||
         resident_workgroups(plan, 1, lds_bytes) >= resident_workgroups(plan, 1, plan.lds_bytes);
}

// Neighbouring lanes that store to different columns take a cycle each. So at -1 the results are remapped
// wherever that costs no occupancy. So are a subtile kernel's at 0, the only value TensileLite has for it.
bool derives_remap(const Solution& solution) {
  const int asked = solution.store_remap_vector_width;
  return asked == kAuto || (asked == 0 && solution.use_subtile_impl);
}

// Places what the epilogue keeps in LDS from `first` on, and returns where that ends.
int place_in_lds(Plan& plan, int first, bool remaps) {
  const Solution& solution = plan.solution;
  int end = first;
  if (plan.tile.local_split > 1) {
    end += plan_exchange(plan, std::clamp(plan.lds_bytes - first, kLeastExchangeBytes, kMostExchangeBytes));
    plan.output.exchange = first;
  }
  place_vectors(plan, end);
  const int asked = derives_remap(solution) ? kWidestRemap : solution.store_remap_vector_width;
  if (asked != 0 && !is_power_of_two(asked))
    reject_invalid("StoreRemapVectorWidth {} is not a power of two", asked);
  if (remaps && asked != 0 && !adds_into_d(plan.type, solution)) {
    const int output_bits = bits(plan.type.output);
    plan.output.remap = plan_remap(plan.tile, plan.output.shape,
                                   std::min(asked, kWidestStoreBits / output_bits), output_bits / 8, end);
  }
  if (solution.stream_k > 3 || sums_own_parts(solution)) plan.output.mailbox = std::exchange(end, end + 4);
  return end;
}

// Cuts the largest batches that the registers and the LDS allow, and returns the end of the epilogue's LDS.
int fit_batches(Plan& plan, int first, bool remaps) {
  constexpr int kLeastRemappedBatch = 16;
  const BatchSizes sizes = batch_sizes(plan);
  const auto attempt = [&](int most) {
    cut_results(plan, most);
    return place_in_lds(plan, first, remaps);
  };
  const auto resident = [&] { return resident_workgroups(plan, epilogue_registers(plan), plan.lds_bytes); };
  attempt(sizes.usual);
  const int usually_resident = resident();
  for (int most = sizes.largest;; most = plan.output.shape.size() - 1) {
    const int end = attempt(most);
    const int size = plan.output.shape.size();
    const BatchShape& stored = stored_shape(plan.output);
    const int few = kFewStores * std::min(plan.output.shape.width, stored.width);
    const bool is_too_large =
        size > sizes.usual && (stored.size() > std::min(sizes.largest, few) || resident() < usually_resident);
    const bool lacks_registers = size > sizes.usual / 4 && epilogue_registers(plan) > spare_registers(plan);
    const bool lacks_lds =
        size > std::min(kLeastRemappedBatch, sizes.usual) && plan.output.remap && !is_spare(plan, end);
    if (size == plan.output.shape.width || !(is_too_large || lacks_registers || lacks_lds)) return end;
  }
}

// A derived remap is given up if even small batches make it cost occupancy.
int plan_batches(Plan& plan, int first) {
  int& width = plan.solution.store_remap_vector_width;
  const bool derives = derives_remap(plan.solution);
  int end = fit_batches(plan, first, true);
  if (derives && plan.output.remap && !is_spare(plan, end)) end = fit_batches(plan, first, false);
  const int asked = std::exchange(width, plan.output.remap ? plan.output.remap->shape.width : 0);
  if (!derives && width != asked) plan.superseded.emplace_back("StoreRemapVectorWidth");
  return end;
}

}  // namespace

void place_vectors(Plan& plan, int& lds_end) {
  const Epilogue& epilogue = plan.type.epilogue;
  for (const Side side : kSides) {
    const auto runs_along = [&](VectorAxis axis) {
      return axis == VectorAxis::either || axis == (side == kA ? VectorAxis::m : VectorAxis::n);
    };
    const auto place = [&] {
      const int bytes = plan.output.extent[side] * bits(working_type(plan.type)) / 8;
      return std::exchange(lds_end, lds_end + round_up(bytes, kLdsAlignment));
    };
    const Scaling scaling = side == kA ? epilogue.scale_a : epilogue.scale_b;
    if (scaling == Scaling::vector || runs_along(epilogue.alpha_vector)) plan.output.factors[side] = place();
    if (epilogue.adds_bias() && runs_along(epilogue.bias)) plan.output.addends[side] = place();
  }
}

void plan_output(Plan& plan) {
  const Solution& solution = plan.solution;
  derive_store_width(plan);

  // The next tile's first blocks arrive while this one is stored, so they keep their buffers.
  int first = 0;
  for (const TensorPlan& tensor : plan.tensors) {
    const auto& ring = tensor.ring;
    if (solution.prefetch_across_persistent == 0 || ring.buffer_bytes == 0) continue;
    first = std::max(first, round_up(ring.base + (ring.buffers - 1) * ring.stride_bytes + ring.buffer_bytes,
                                     kLdsAlignment));
  }
  const int end = plan_batches(plan, first);
  plan.output.uses_lds = end > first;
  if (end > plan.target->lds_bytes) {
    throw Remediable(
        Rejection::Kind::invalid,
        fmt::format(
            "the epilogue needs {} bytes of LDS, {}and {} has {} available; DepthU, MatrixInstruction, "
            "LocalSplitU and StoreRemapVectorWidth set those needs",
            end - first,
            first > 0 ? fmt::format("PrefetchAcrossPersistent keeps {} for the loop, ", first) : "",
            name(plan.target->arch), plan.target->lds_bytes),
        smaller_tiles(plan, plan.output.remap ? std::vector{remedy("StoreRemapVectorWidth", 0)}
                                              : std::vector<Remedy>{}));
  }
  plan.lds_bytes = std::max(plan.lds_bytes, end);
}

}  // namespace heddle::amd
