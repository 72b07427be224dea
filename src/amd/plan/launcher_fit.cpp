#include "amd/plan/launcher_fit.h"

#include <algorithm>
#include <array>
#include <utility>

#include "amd/plan/arguments.h"
#include "amd/plan/split.h"

namespace heddle::amd {
namespace {

// Changes a solution, and lists the parameters that changed.
class Fitting {
 public:
  Fitting(const ProblemType& type, Solution& solution)
      : type_(type), solution_(solution), release_(release_of(solution.launcher)) {}

  // A hand-written kernel comes with its loader, which packs whatever words it reads.
  void stream_k(bool is_generated) {
    // The loader does not prepare D for atomics, and parts of tiles are no work for a kernel of whole ones.
    set("StreamKAtomic", solution_.stream_k_atomic, 0);
    if (release_.asks_for_parts && !release_.knows_whole_tiles)
      set("StreamKForceDPOnly", solution_.stream_k_whole_tiles, 0);
    // Stream-K's flags are also those of amax, and its workspace is also that of the gradient of the bias.
    if (solution_.stream_k_whole_tiles == 0 && (type_.epilogue.amax || keeps_unrounded(type_, solution_)))
      set("StreamK", solution_.stream_k, 0);
    if (solution_.stream_k == 0) return;
    const auto [first, last] = release_.stream_k_modes;
    if (is_generated) {
      set("StreamK", solution_.stream_k, std::clamp(solution_.stream_k, first, last));
    } else if (!release_.takes_hand_written_stream_k || solution_.stream_k > 3) {
      set("StreamK", solution_.stream_k, 0);
    }
  }

  void clusters() {
    if (release_.has_clusters && !shares_tiles_in_slots(solution_) && !sums_own_operand(type_, solution_))
      return;
    set("ClusterDim", solution_.cluster_dim, std::array{1, 1});
    set("ClusterMulticast", solution_.cluster_multicast, false);
  }

  // The parts of a split K are summed by a helper kernel or by the kernel itself, if either can.
  void split_k(bool helper_sums, bool kernel_sums) {
    using enum SplitAlgorithm;
    int& splits = solution_.global_split_u;
    // The host rounds the grid up to whole clusters after it has multiplied it by the splits.
    const bool may_split =
        !type_.epilogue.amax && solution_.cluster_dim[kB] == 1 && (helper_sums || kernel_sums);
    if (splits > 1 ? !may_split : splits < 0 && !(may_split && release_.chooses_splits))
      set("GlobalSplitU", splits, 1);

    SplitAlgorithm& algorithm = solution_.global_split_u_algorithm;
    if (!helper_sums && splits != 0 && splits != 1) {
      set("GlobalSplitUAlgorithm", algorithm, multiple_buffer_single_kernel);
    } else if (algorithm == single_buffer || (!kernel_sums && splits != 0)) {
      set("GlobalSplitUAlgorithm", algorithm, multiple_buffer);
    }
  }

  void argument_words() {
    set("KernArgsVersion", solution_.kern_args_version,
        std::min(solution_.kern_args_version, release_.kern_args_version));
    const ArgumentBits bits = argument_bits(solution_.kern_args_version);
    if (bits.chiplets.count == 0) set("WorkGroupMappingXCC", solution_.work_group_mapping_xcc, 1);
    if (bits.coalesced.count == 0) set("GlobalSplitUCoalesced", solution_.global_split_u_coalesced, false);
    if (bits.round_robin.count == 0)
      set("GlobalSplitUWorkGroupMappingRoundRobin", solution_.global_split_u_round_robin, false);
  }

  std::vector<std::string> changed;

 private:
  template <typename Value>
  void set(const char* name, Value& field, Value value) {
    if (std::exchange(field, value) != value) changed.emplace_back(name);
  }

  const ProblemType& type_;
  Solution& solution_;
  const Release& release_;
};

}  // namespace

std::vector<std::string> fit_to_launcher(const ProblemType& type, Solution& solution, bool has_helpers) {
  if (solution.launcher == Launcher::heddle) return {};
  Fitting fitting(type, solution);
  fitting.argument_words();
  fitting.stream_k(true);
  fitting.clusters();
  // The host has no second kernel for a group whose arguments the user keeps on the device.
  fitting.split_k(has_helpers && !type.grouped, !release_of(solution.launcher).hides_strides_when_split);
  return std::move(fitting.changed);
}

std::vector<std::string> beyond_launcher(const ProblemType& type, Solution hand_written) {
  Fitting fitting(type, hand_written);
  fitting.stream_k(false);
  fitting.clusters();
  fitting.split_k(!type.grouped, true);
  return std::move(fitting.changed);
}

}  // namespace heddle::amd
