// Refuses the combinations of split-K, Stream-K and clusters that cannot work.
#include <utility>

#include "amd/plan/curves.h"
#include "amd/plan/split.h"
#include "amd/plan/stages.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

void check_clusters(const Plan& plan) {
  const Solution& solution = plan.solution;
  const Target& target = *plan.target;
  const auto [x, y] = solution.cluster_dim;
  if (x * y > target.max_cluster) {
    reject_invalid("ClusterDim [{}, {}]: a cluster on {} has at most {} workgroups", x, y, name(target.arch),
                   target.max_cluster);
  }
  if (solution.cluster_multicast && x * y == 1)
    reject_invalid("ClusterMulticast needs a ClusterDim of more than one workgroup");
  if (x * y == 1) return;
  if (solution.tdm_inst == 0)
    reject_unsupported("ClusterDim [{}, {}] shares loads through TDM, so it needs TDMInst", x, y);
  if (solution.stream_k > 3) {
    reject_unsupported("ClusterDim [{}, {}] with StreamK {}: a cluster cannot draw from the queue as one", x,
                       y, solution.stream_k);
  }
  if (plan.type.grouped)
    reject_unsupported("ClusterDim [{}, {}] with GroupedGemm: its launch has no clusters", x, y);
}

// Resets Stream-K's options in a solution without Stream-K, and lists those given as superseded.
void clear_stream_k(Plan& plan) {
  Solution& solution = plan.solution;
  for (const auto& [name, value] : {std::pair("StreamKXCCMapping", &solution.stream_k_xcc_mapping),
                                    {"StreamKForceDPOnly", &solution.stream_k_whole_tiles},
                                    {"StreamKAtomic", &solution.stream_k_atomic},
                                    {"StreamKFixupTreeReduction", &solution.stream_k_tree},
                                    {"PrefetchAcrossPersistent", &solution.prefetch_across_persistent}}) {
    if (std::exchange(*value, 0) != 0) plan.superseded.emplace_back(name);
  }
}

void check_stream_k(Plan& plan) {
  Solution& solution = plan.solution;
  const int mode = solution.stream_k;
  // Both split K, and TensileLite too lets Stream-K win.
  if (std::exchange(solution.global_split_u, 0) > 1) plan.superseded.emplace_back("GlobalSplitU");
  if (std::exchange(solution.global_split_u_algorithm, SplitAlgorithm::multiple_buffer) !=
      SplitAlgorithm::multiple_buffer)
    plan.superseded.emplace_back("GlobalSplitUAlgorithm");
  if (plan.type.grouped) reject_invalid("StreamK {} cannot serve a GroupedGemm", mode);
  if (solution.kern_args_version == 0)
    reject_invalid("StreamK {} needs the flat launch of KernArgsVersion 1 or later", mode);
  if (solution.stream_k_whole_tiles != 0 && (mode != 3 || solution.stream_k_atomic != 0)) {
    reject_invalid("StreamKForceDPOnly needs StreamK 3 without StreamKAtomic");
  }
  if (solution.stream_k_atomic != 0 && mode > 3)
    reject_invalid("StreamKAtomic leaves StreamK {} no flags for its queue", mode);
  if (solution.stream_k_atomic != 0 && holds_integers_in_f64(plan.type))
    reject_unsupported("StreamKAtomic adds into D, which wraps where this result must saturate");
  if (solution.stream_k_atomic != 0 && !can_add_into_d(plan.type)) {
    reject_invalid(
        "StreamKAtomic adds into D, so DestDataType and ComputeDataType must be {}, with no activation, "
        "UseScaleCD, UseE or OutputAmaxD",
        name(accumulator_type(plan.type)));
  }
  if (solution.prefetch_across_persistent != 0 && solution.prefetch_global_read == 0)
    reject_invalid("PrefetchAcrossPersistent with PrefetchGlobalRead 0: no load runs ahead of its use");
}

// Where no atomic adds the sums' type, the parts go through the workspace instead.
void avoid_missing_atomics(Plan& plan) {
  Solution& solution = plan.solution;
  if (accumulator_type(plan.type) != DataType::f64 || plan.target->has_f64_atomic_add) return;
  if (std::exchange(solution.stream_k_atomic, 0) != 0) plan.superseded.emplace_back("StreamKAtomic");
  if (solution.global_split_u_algorithm != SplitAlgorithm::single_buffer) return;
  solution.global_split_u_algorithm = SplitAlgorithm::multiple_buffer;
  plan.superseded.emplace_back("GlobalSplitUAlgorithm");
}

}  // namespace

void check_work_split(Plan& plan) {
  Solution& solution = plan.solution;
  avoid_missing_atomics(plan);
  solution.stream_k == 0 ? clear_stream_k(plan) : check_stream_k(plan);
  check_clusters(plan);
  if (solution.prefetch_gl2 != 0 && !plan.target->has_prefetch) {
    reject_invalid("PrefetchGL2: {} has no prefetch instruction", name(plan.target->arch));
  }
  curve_levels(solution);  // refuses blocks that do not suit the curves
  if (const auto reason = why_not_in_arguments(solution)) reject_invalid("{}", *reason);
}

std::optional<std::string> why_not_in_arguments(const Solution& solution) {
  const int version = solution.kern_args_version;
  const ArgumentBits bits = argument_bits(version);
  const auto lacks = [&](std::string_view what) {
    return fmt::format("KernArgsVersion {} has no room for {}", version, what);
  };
  if (solution.global_split_u >= 1 << bits.splits.count)
    return lacks(fmt::format("GlobalSplitU {}", solution.global_split_u));
  if (solution.global_split_u_coalesced && bits.coalesced.count == 0) return lacks("GlobalSplitUCoalesced");
  if (solution.global_split_u_round_robin && bits.round_robin.count == 0)
    return lacks("GlobalSplitUWorkGroupMappingRoundRobin");
  if (solution.work_group_mapping_xcc > 1 && bits.chiplets.count == 0) return lacks("WorkGroupMappingXCC");
  if (!bits.band_is_signed && solution.work_group_mapping >> bits.band.count != 0) {
    return lacks(fmt::format("WorkGroupMapping {}", solution.work_group_mapping));
  }
  return std::nullopt;
}

}  // namespace heddle::amd
