#include "amd/library/hipblaslt/launches.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "amd/library/hipblaslt/records.h"
#include "amd/plan/arguments.h"
#include "amd/plan/split.h"
#include "support/text.h"

namespace heddle::amd::hipblaslt {
namespace {

constexpr int kLaunchedThreads = 256;
constexpr int kMostSummedColumns = 32;

std::string loader_title(const Release& release) {
  return fmt::format("the loader of `--rocm {}`", release.name);
}

std::string loader_letters(const ServedType& served, DataType type) {
  std::string letters(tensile_letters(type));
  if (!served.release().names_fnuz) std::erase(letters, 'N');
  return letters;
}

std::string activation_suffix(const ServedType& served) {
  const Epilogue& epilogue = served.type.epilogue;
  if (!epilogue.activates()) return "";
  std::string activation = activation_name(served);
  for (char& c : activation) c = ascii_upper(c);
  if (epilogue.any_activation) activation = served.host.only_hipblaslt_activations ? "_HA" : "_A";
  return activation + loader_letters(served, served.type.compute) +
         (served.host.activation_no_guard ? "ng" : "");
}

std::string bias_suffix(const ServedType& served, DataType bias_type) {
  const Epilogue& epilogue = served.type.epilogue;
  if (epilogue.adds_bias()) return "_Bias" + loader_letters(served, bias_type);
  if (!epilogue.sums_bias()) return "";
  if (epilogue.bias_source == BiasSource::d)
    return "_DBias" + loader_letters(served, served.type.compute) + "_BiasSrcD";
  return "_DBias" + loader_letters(served, bias_type) +
         (epilogue.bias_source == BiasSource::a ? "_BiasSrcA" : "_BiasSrcB");
}

std::string reduction_name(const ServedType& served, DataType bias_type, int elements_per_thread) {
  const ProblemType& type = served.type;
  const Epilogue& epilogue = type.epilogue;
  std::string kernel = "Cijk_" + loader_letters(served, accumulator_type(type)) +
                       loader_letters(served, type.output) + bias_suffix(served, bias_type);
  const VectorAxis bias_axis = epilogue.gradient ? VectorAxis::none : epilogue.bias;
  kernel += std::array{"", "", "_FDN", "_FDMN"}.at(
      static_cast<std::size_t>(std::max(bias_axis, epilogue.alpha_vector)));
  if (epilogue.auxiliary)
    kernel += (epilogue.gradient ? "_Grad" : "_Aux") + loader_letters(served, *epilogue.auxiliary);
  kernel += activation_suffix(served);
  kernel += std::array{"", "_ScaleAB", "_ScaleABVec"}.at(static_cast<std::size_t>(epilogue.scale_a));
  if (epilogue.scale_cd) kernel += "_ScaleCD";
  if (epilogue.alpha_vector != VectorAxis::none) kernel += "_ScaleAlphaVec";
  return fmt::format("{}_PostGSU{}_VW{}", kernel, kReductionUnroll, elements_per_thread);
}

// A launch that does not ask for the sums of D gets the kernel of the type without a bias.
HelperKernel reduction_kernel(ServedType served, DataType bias_type, bool has_bias, int width) {
  Epilogue& epilogue = served.type.epilogue;
  if (!has_bias && epilogue.sums_bias() && epilogue.bias_source == BiasSource::d) {
    epilogue.bias = VectorAxis::none;
    epilogue.bias_types.clear();
  }
  const std::string name = reduction_name(served, bias_type, width);
  return {name, false, served.type, bias_type, kLaunchedThreads, kLaunchedThreads * width};
}

// Its workgroup has `columns` threads along N, and each thread `width` rows.
HelperKernel row_sum_kernel(const ServedType& served, DataType bias_type, int columns, int width) {
  const int threads = width * kLaunchedThreads;
  const std::string name =
      fmt::format("Dijk_{}{}_MT{}x{}_VW{}_Reduction", loader_letters(served, bias_type),
                  loader_letters(served, served.type.compute), threads / columns, columns, width);
  return {name, true, served.type, bias_type, threads, threads / columns * width};
}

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
    solution_.kern_args_version = std::min(solution_.kern_args_version, release_.kern_args_version);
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
  Fitting fitting(type, solution);
  fitting.argument_words();
  fitting.stream_k(true);
  fitting.clusters();
  // The host has no second kernel for a group whose arguments the user keeps on the device.
  fitting.split_k(has_helpers && !type.grouped, !release_of(solution.launcher).hides_strides_when_split);
  return std::move(fitting.changed);
}

bool needs_helpers(const ProblemType& type, const Solution& solution) {
  const bool splits = solution.stream_k == 0 && solution.global_split_u != 0 && solution.global_split_u != 1;
  return (splits && !sums_own_parts(solution)) || may_leave_parts(solution) ||
         keeps_unrounded(type, solution);
}

std::optional<Rejection> why_not_selectable(const LibrarySource& source) {
  const Release& release = source.served.release();
  if (source.metric.empty() || std::ranges::count(release.metrics, source.metric) > 0) return std::nullopt;
  return Rejection(Rejection::Kind::unsupported,
                   fmt::format("Heddle knows no metric {} in {}", source.metric, loader_title(release)));
}

std::optional<Rejection> why_not_launchable(const ServedType& served) {
  const ProblemType& type = served.type;
  const Release& release = served.release();
  const auto lacks = [&](std::string_view what) {
    return Rejection(Rejection::Kind::unsupported, fmt::format("{} has no {}", loader_title(release), what));
  };
  if (!release.has_block_scales && served.has_block_scales()) return lacks("block scales");
  if (!release.has_complex_types && is_complex(type.compute)) return lacks("complex types");
  if (!release.has_swizzled_operands && (type.operands[kA].swizzled || type.operands[kB].swizzled))
    return lacks("SwizzleTensorA or SwizzleTensorB");
  if (type.epilogue.activation > release.last_activation)
    return lacks(fmt::format("activation {}", name(type.epilogue.activation)));
  if (type.grouped && served.has_block_scales()) return lacks("block scales for a GroupedGemm");
  if (type.epilogue.has_gate()) {
    return Rejection(Rejection::Kind::unsupported,
                     "Heddle cannot describe a kernel with UseGateResidual to hipBLASLt");
  }
  if (!type.batched)
    return Rejection(Rejection::Kind::invalid, "hipBLASLt asks only for problem types that are Batched");
  if (type.grouped && type.epilogue.sums_bias())
    return Rejection(Rejection::Kind::unsupported,
                     "hipBLASLt sums no gradient of the bias for a GroupedGemm");
  return std::nullopt;
}

std::optional<Rejection> why_not_launchable(const ProblemType& type, const Solution& hand_written) {
  Solution fitted = hand_written;
  Fitting fitting(type, fitted);
  fitting.stream_k(false);
  fitting.clusters();
  fitting.split_k(!type.grouped, true);
  std::vector<std::string>& needs = fitting.changed;
  if (sums_own_operand(type, hand_written)) needs.emplace_back("BiasSrc");
  if (needs.empty()) return std::nullopt;
  return Rejection(Rejection::Kind::unsupported,
                   fmt::format("Heddle cannot describe a hand-written kernel with this {} to {}",
                               needs.front(), loader_title(release_of(hand_written.launcher))));
}

// A caller may ask any solution for split-K, so the reductions are listed even if no solution has it.
std::vector<HelperKernel> helper_kernels(const ServedType& served) {
  const Epilogue& epilogue = served.type.epilogue;
  std::vector<HelperKernel> kernels;
  if (served.type.grouped) return kernels;
  std::set<std::string> names;
  const auto add = [&](const HelperKernel& kernel) {
    if (names.insert(kernel.name).second) kernels.push_back(kernel);
  };
  for (const DataType bias_type :
       epilogue.bias == VectorAxis::none ? std::vector{served.type.compute} : epilogue.bias_types) {
    if (epilogue.sums_bias() && epilogue.bias_source == BiasSource::d) {
      for (int columns = 0; columns <= kMostSummedColumns; columns += 2)
        add(row_sum_kernel(served, bias_type, std::max(columns, 1), 1));
      add(row_sum_kernel(served, bias_type, kMostSummedColumns, 4));
    }
    if (epilogue.amax) continue;
    for (const bool has_bias : {false, true}) {
      for (const int width : {1, 2, 4}) add(reduction_kernel(served, bias_type, has_bias, width));
    }
  }
  return kernels;
}

HelperKernel reduction_for(const ServedType& served, const Shape& shape, DataType bias_type, bool has_bias) {
  constexpr std::int64_t kFewElements = 2048;
  int width = bits(served.type.operands[kA].stored) >= 64 ? 2 : 4;
  while (width > 1 && (shape.m % width != 0 || shape.m * shape.n * shape.batch <= kFewElements)) width /= 2;
  return reduction_kernel(served, bias_type, has_bias, width);
}

HelperKernel row_sums_for(const ServedType& served, const Shape& shape, DataType bias_type) {
  constexpr std::int64_t kManyColumns = 8192;
  if (shape.n >= kMostSummedColumns)
    return row_sum_kernel(served, bias_type, kMostSummedColumns, shape.n >= kManyColumns ? 4 : 1);
  return row_sum_kernel(served, bias_type,
                        served.release().sums_few_columns ? std::max<int>(shape.n / 2 * 2, 1) : 1, 1);
}

std::string helper_file_name(Arch arch) { return fmt::format("Kernels.so-000-{}.hsaco", name(arch)); }

}  // namespace heddle::amd::hipblaslt
