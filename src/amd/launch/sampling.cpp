#include "amd/launch/sampling.h"

#include <algorithm>
#include <set>

#include "amd/plan/helpers.h"
#include "amd/plan/split.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

Sample of_reduction(const Shape& shape, std::span<const Patch> patches) {
  const PerSide<std::int64_t> tiles = {ceil_div(shape.m, kReductionTile[kA]),
                                       ceil_div(shape.n, kReductionTile[kB])};
  std::set<Grid> workgroups;
  for (const Patch& patch : patches) {
    const auto first = [&](Side side) { return patch.first[side] / kReductionTile[side]; };
    const auto end = [&](Side side) {
      return ceil_div(patch.first[side] + patch.size[side], kReductionTile[side]);
    };
    for (std::int64_t n = first(kB); n < end(kB); ++n) {
      for (std::int64_t m = first(kA); m < end(kA); ++m)
        workgroups.insert({(patch.batch * tiles[kB] + n) * tiles[kA] + m, 0, 0});
    }
  }
  return {.workgroups = {workgroups.begin(), workgroups.end()}, .stores_elsewhere = true};
}

// Counts the workgroups of the interior, of each of the two far edges and of their corner, and shares each
// count among the sample's workgroups there.
class EdgeCensus {
 public:
  EdgeCensus(const Plan& plan, const Shape& shape) {
    for (const Side side : kSides)
      whole_[side] = shape.rows(side) / plan.output.extent[side] / plan.solution.cluster_dim[side];
  }

  // `sampled` is null for a workgroup that is not run.
  void add(const Assignment& work, const Grid* sampled) {
    Region& region = regions_[{work.cluster[kA] >= whole_[kA], work.cluster[kB] >= whole_[kB]}];
    ++region.count;
    if (sampled != nullptr) region.sampled.push_back(*sampled);
  }

  [[nodiscard]] std::map<Grid, std::int64_t> shares() const {
    std::map<Grid, std::int64_t> shares;
    for (const auto& [edges, region] : regions_) {
      for (std::int64_t extra = 0; const Grid& workgroup : region.sampled)
        shares[workgroup] = (region.count + extra++) / std::ssize(region.sampled);
    }
    return shares;
  }

 private:
  struct Region {
    std::int64_t count = 0;
    std::vector<Grid> sampled;
  };

  PerSide<std::int64_t> whole_ = {};  // the clusters that lie inside the output
  std::map<PerSide<bool>, Region> regions_;
};

}  // namespace

Call with_affordable_workers(const Plan& plan, Call call, std::span<const Patch> patches) {
  constexpr double kMostElements = 0x1p24;
  constexpr double kMostMultiplyAdds = 0x1p34;
  const StreamSplit stream = work_split(plan, call).stream;
  if (plan.solution.stream_k == 0 || stream.mode == 4 || stream.tiles <= 3 * stream.workers) return call;
  const auto [cluster_m, cluster_n] = plan.solution.cluster_dim;
  const std::int64_t tiles =
      std::min(stream.tiles, std::ssize(patches) * ceil_div(stream.tiles, stream.workers));
  const double elements =
      static_cast<double>(tiles) * cluster_m * cluster_n * plan.output.extent[kA] * plan.output.extent[kB];
  if (elements <= kMostElements && elements * static_cast<double>(call.shape.k) <= kMostMultiplyAdds)
    return call;
  // It may be more than a user can ask for, since only the sample has to be resident.
  Setting grid = make_setting("StreamKGrid", 1);
  grid.value = static_cast<int>(stream.tiles * 2 / 5);
  call.work_split.put(grid);
  return call;
}

Sample sample_of(const Launches& launches, const Dispatch& dispatch, std::span<const Patch> patches) {
  const Plan& plan = launches.plan();
  const WorkSplit& split = launches.split();
  const Launches::Member& own = launches.members().back();
  const Shape& shape = own.call->shape;
  if (dispatch.helper && dispatch.member + 1 < launches.members().size()) {
    Sample whole;
    for (std::int64_t x = 0; x < dispatch.grid[0]; ++x) whole.workgroups.push_back({x, 0, 0});
    return whole;
  }
  if (dispatch.helper)
    return dispatch.helper->kind == Helper::Kind::reduction ? of_reduction(shape, patches) : Sample{};

  const auto [cluster_m, cluster_n] = plan.solution.cluster_dim;
  std::set<Grid> wanted;
  for (const Patch& patch : patches) {
    wanted.insert({patch.first[kA] / plan.output.extent[kA] / cluster_m,
                   patch.first[kB] / plan.output.extent[kB] / cluster_n, patch.batch});
  }
  const auto is_wanted = [&](std::int64_t serial) {
    const Assignment work = assignment(plan, shape, split, serial);
    return wanted.contains({work.cluster[kA], work.cluster[kB], work.batch});
  };
  const bool streams = plan.solution.stream_k != 0;
  Sample sample{.stores_elsewhere = streams || cluster_m * cluster_n > 1};
  const std::int64_t width = dispatch.grid[0] / cluster_m;
  const std::int64_t height = dispatch.grid[1] / cluster_n;
  const std::int64_t count = width * height * dispatch.grid[2];
  EdgeCensus census(plan, shape);
  for (std::int64_t launched = 0; launched < count; ++launched) {
    const std::int64_t serial = launch_serial(plan, split, launched, count);
    const std::int64_t worker = worker_of(split.stream, plan.solution.stream_k_xcc_mapping, serial);
    const bool runs =
        streams ? std::ranges::any_of(stream_pieces(split.stream, worker), is_wanted, &StreamPiece::tile)
                : serial < own.first_workgroup || is_wanted(serial - own.first_workgroup);
    if (runs) {
      sample.workgroups.push_back(
          {launched % width * cluster_m, launched / width % height * cluster_n, launched / (width * height)});
    } else if (shares_tiles_in_slots(plan.solution) && split.stream.mode != 4) {
      for (int i = 0; i < cluster_m * cluster_n; ++i)
        sample.raised_flags.push_back(worker * cluster_m * cluster_n + i);
    }
    if (!streams && serial >= own.first_workgroup) {
      census.add(assignment(plan, shape, split, serial - own.first_workgroup),
                 runs ? &sample.workgroups.back() : nullptr);
    }
  }
  sample.stands_for = census.shares();
  return sample;
}

}  // namespace heddle::amd
