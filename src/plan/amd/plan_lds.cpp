// Places the tensors' rings in LDS. The buffers of A and B alternate, so that one stride serves both, and the
// scales follow in the same way.
#include <algorithm>

#include "plan/amd/stages.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle {
namespace {

constexpr int kBufferAlignment = 16;
constexpr int kUnlimitedOccupancy = 40;

// A smaller DepthU, or failing that a smaller tile.
std::string nearby_choice(const AmdPlan& plan, int needed) {
  const Tile& tile = plan.tile;
  const int step = tile.instruction.k * tile.local_split;
  for (int depth = tile.depth / 2; depth >= step && depth % step == 0; depth /= 2) {
    if (plan.trip_depth == tile.depth &&
        std::int64_t{needed} * depth / tile.depth <= plan.target->lds_bytes) {
      return fmt::format("DepthU {}", depth);
    }
  }
  if (plan.tensors[kA].ring.buffers > 2) return "PrefetchGlobalRead 1, or fewer wave tiles";
  const auto shrunk = [&](Side side) {
    return std::max(1L, std::int64_t{tile.wave_tiles[side]} * plan.target->lds_bytes / needed);
  };
  return fmt::format("{}x{} wave tiles", shrunk(kA), shrunk(kB));
}

std::int64_t padding_bytes(const AmdPlan& plan) {
  std::int64_t padding = 0;
  for (const TensorPlan& tensor : plan.tensors) {
    if (tensor.lds.pad_bytes == 0 || tensor.ring.buffer_bytes == 0) continue;
    const int data = tensor.local.lines(tensor.rows, tensor.depth) * tensor.lds.line_bytes;
    padding += std::int64_t{tensor.ring.buffers} * (tensor.ring.buffer_bytes - data);
  }
  return padding;
}

// Returns the bytes that they take.
std::int64_t place_rings(AmdPlan& plan) {
  std::int64_t end = 0;
  for (const bool scales : {false, true}) {
    std::int64_t stride = 0;
    int buffers = 0;
    for (TensorPlan& tensor : plan.tensors) {
      if (tensor.is_scale() != scales || tensor.ring.buffer_bytes == 0) continue;
      tensor.ring.base = static_cast<int>(end + stride);
      stride += round_up(tensor.ring.buffer_bytes, kBufferAlignment);
      buffers = std::max(buffers, tensor.ring.buffers);
    }
    for (TensorPlan& tensor : plan.tensors) {
      if (tensor.is_scale() == scales) tensor.ring.stride_bytes = static_cast<int>(stride);
    }
    end += stride * buffers;
  }
  return end;
}

}  // namespace

bool padding_overflows(AmdPlan& plan) {
  const std::int64_t excess = place_rings(plan) - plan.target->lds_bytes;
  return excess > 0 && excess <= padding_bytes(plan);
}

void plan_lds(AmdPlan& plan) {
  const std::int64_t end = place_rings(plan);
  const AmdTarget& target = *plan.target;
  if (end > target.lds_bytes) {
    const std::int64_t padding = padding_bytes(plan);
    const auto [m, n, depth] = plan.macro_tile();
    reject_invalid(
        "{} LDS buffers of a {}x{}x{} tile need {} bytes{} and {} has {} available: lower DepthU or the "
        "wave tiles of MatrixInstruction; try {}",
        plan.tensors[kA].ring.buffers, m, n, depth, end,
        padding <= 0 ? "" : fmt::format(" ({} without LdsPad)", end - padding), name(target.arch),
        target.lds_bytes, nearby_choice(plan, static_cast<int>(end)));
  }
  plan.lds_bytes = static_cast<int>(end);
  if (const int most = plan.solution.max_occupancy; most < kUnlimitedOccupancy) {
    plan.lds_bytes =
        std::max(plan.lds_bytes, target.lds_bytes / most / target.lds_unit_bytes * target.lds_unit_bytes);
  }
}

}  // namespace heddle
