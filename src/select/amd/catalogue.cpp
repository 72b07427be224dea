#include "select/amd/catalogue.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>

#include "amd/generate.h"
#include "support/error.h"
#include "support/math.h"

namespace heddle::select {
namespace {

constexpr int kEdge = 16;  // these instructions draw less power than the 32x32 ones, and so run faster
// Largest first. The sizes between the powers of two fill the last round of compute units.
constexpr std::array kTileSizes = {256, 224, 192, 160, 128, 96, 64, 32, 16};
constexpr std::array kSliceRowBytes = {64, 128, 256, 512};
constexpr int kLineBytes = 128;
constexpr int kDeepSliceBytes = 64 << 10;
constexpr int kPlainTileSize = 64;
constexpr std::size_t kCataloguesKept = 32;

MatrixInstruction fastest_instruction(const Request& request) {
  const auto& [a, b] = request.problem.type.operands;
  const bool scaled = a.scale_block != 0 || b.scale_block != 0;
  auto instructions = matrix_instructions(request.arch, {a.multiplied, b.multiplied}, scaled);
  std::erase_if(instructions,
                [](const MatrixInstruction& each) { return each.edge != kEdge || each.blocks != 1; });
  if (instructions.empty()) {
    reject_invalid("{} has no matrix instruction for {}{} x {}", name(request.arch),
                   scaled ? "block-scaled " : "", name(a.multiplied), name(b.multiplied));
  }
  return *std::ranges::max_element(instructions, {},
                                   [](const MatrixInstruction& each) { return 1.0 * each.k / each.cycles; });
}

// One wave for each SIMD, in the squarest arrangement that the tile allows: it reads the least from LDS.
PerSide<int> wave_group(int m, int n) {
  if (m > kEdge && n > kEdge) return {2, 2};
  return {std::min(m / kEdge, 4), std::min(n / kEdge, 4)};
}

// The tiles, for the subtile pipeline or for the classic one.
std::vector<Solution> tile_solutions(const Request& request, const AmdMachine& machine, bool subtile) {
  const AmdTarget& target = amd_target(request.arch);
  const MatrixInstruction instruction = fastest_instruction(request);
  const auto element_bits = static_cast<int>(
      std::bit_ceil<unsigned>(std::max(bits(instruction.inputs[kA]), bits(instruction.inputs[kB]))));
  Solution base;
  base.use_subtile_impl = subtile;
  base.prefetch_global_read = 2;
  base.source_swap = !subtile;
  base.one_lds_buffer = subtile ? 0 : kAuto;
  if (subtile || request.batch_invariant) base.stagger_u = 0;
  if (!target.is_gfx12()) base.work_group_mapping_xcc = static_cast<int>(machine.chiplets);

  std::vector<Solution> solutions;
  for (const int m : kTileSizes) {
    for (const int n : kTileSizes) {
      if (std::min(m, n) < kPlainTileSize && !(is_power_of_two(m) && is_power_of_two(n))) continue;
      const auto [waves_m, waves_n] = wave_group(m, n);
      base.matrix_instruction = {
          kEdge, kEdge, instruction.k, 1, 1, m / kEdge / waves_m, n / kEdge / waves_n, waves_m, waves_n};
      for (const int row_bytes : kSliceRowBytes) {
        base.depth_u = row_bytes * 8 / element_bits;
        // Half a cache line suits only tiles that would not fit twice otherwise.
        const bool needlessly_shallow =
            row_bytes < kLineBytes && 2 * (m + n) * kLineBytes <= target.lds_bytes / 2;
        // Deep slices pay on small tiles, whose trips would otherwise be all latency.
        const bool needlessly_deep = row_bytes > kLineBytes && (m + n) * row_bytes > kDeepSliceBytes &&
                                     !(m == n && row_bytes == 2 * kLineBytes);
        if (base.depth_u >= instruction.k && !needlessly_shallow && !needlessly_deep)
          solutions.push_back(base);
      }
    }
  }
  return solutions;
}

CatalogueEntry plan_entry(const Request& request, const AmdMachine& machine, const Solution& base) {
  const ProblemType& type = request.problem.type;
  const Solution solution = make_solution(request.arch, request.forced, base);
  AmdPlan plan = plan_amd(request.arch, type, solution);
  const std::optional<TileCosts> tile = tile_costs(request.arch, machine, type, plan.solution);
  if (!tile) throw InternalError("a planned solution has no cost");
  return {*tile, solution, std::move(plan)};
}

// The subtile pipeline where it serves the problem, and otherwise the classic one.
Catalogue make_catalogue(const Request& request) {
  Catalogue catalogue{amd_machine(request.arch, request.compute_units)};
  std::optional<Rejection> refusal;
  for (const bool subtile : {true, false}) {
    const ParameterValue* forced = request.forced.find("UseSubtileImpl");
    if (!catalogue.entries.empty() || (forced != nullptr && std::get<bool>(*forced) != subtile)) continue;
    refusal.reset();
    for (const Solution& base : tile_solutions(request, catalogue.machine, subtile)) {
      try {
        CatalogueEntry entry = plan_entry(request, catalogue.machine, base);
        if (std::ranges::count(catalogue.entries, entry.solution, &CatalogueEntry::solution) == 0)
          catalogue.entries.push_back(std::move(entry));
      } catch (const Rejection& rejection) {
        // What refuses even the plain tile is the cause worth reporting.
        const bool is_plain = base.matrix_instruction[5] == 2 && base.matrix_instruction[6] == 2;
        if (is_plain && !refusal) refusal = rejection;
      }
    }
  }
  if (catalogue.entries.empty()) throw Rejection(refusal.value());
  catalogue.may_split = !request.batch_invariant && request.forced.find("GlobalSplitU") == nullptr &&
                        catalogue.entries.front().solution.stream_k == 0;
  return catalogue;
}

bool share_catalogue(const Request& x, const Request& y) {
  const auto same = [](const Setting& a, const Setting& b) {
    return a.parameter == b.parameter && a.value == b.value;
  };
  return x.arch == y.arch && x.compute_units == y.compute_units && x.batch_invariant == y.batch_invariant &&
         x.problem.type == y.problem.type && std::ranges::equal(x.forced, y.forced, same);
}

}  // namespace

// The estimate leaves out what the classic pipeline needs to transpose operands, which can double it.
bool CatalogueEntry::can_be_generated() const {
  const bool may_pack = !plan.type.operands[kA].k_contiguous || !plan.type.operands[kB].k_contiguous;
  if (tile.registers * (may_pack ? 2 : 1.25) <= plan.vector_register_budget()) return true;
  if (*fit == Fit::unknown) {
    try {
      // A kernel that fits only by reading less far ahead is not the one that was costed.
      const int ahead = amd::generate(plan, "trial").solution.prefetch_local_read;
      *fit = ahead == plan.solution.prefetch_local_read ? Fit::fits : Fit::too_large;
    } catch (const Rejection&) {
      *fit = Fit::too_large;
    }
  }
  return *fit == Fit::fits;
}

std::shared_ptr<const Catalogue> catalogue_for(const Request& request) {
  static std::mutex mutex;
  static std::deque<std::pair<Request, std::shared_ptr<const Catalogue>>> kept;
  const std::lock_guard lock(mutex);
  for (const auto& [earlier, catalogue] : kept) {
    if (share_catalogue(earlier, request)) return catalogue;
  }
  kept.emplace_front(request, std::make_shared<const Catalogue>(make_catalogue(request)));
  if (kept.size() > kCataloguesKept) kept.pop_back();
  return kept.front().second;
}

}  // namespace heddle::select
