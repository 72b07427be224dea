// What hipBLASLt can launch, and the helper kernels that it runs on the way.
#include <fmt/format.h>

#include <algorithm>

#include "plan/amd/split.h"
#include "tensile/library/records.h"

namespace heddle::tensile {
namespace {

constexpr int kLaunchedThreads = 256;

std::string loader_letters(const LibraryPart& part, DataType type) {
  std::string letters(tensile_letters(type));
  if (!part.is_of_2026()) std::erase(letters, 'N');
  return letters;
}

std::string activation_suffix(const LibraryPart& part) {
  const Epilogue& epilogue = part.type.epilogue;
  if (!epilogue.activates()) return "";
  std::string activation = activation_name(part);
  for (char& c : activation) c = static_cast<char>(std::toupper(c));
  if (epilogue.any_activation) activation = part.host.only_hipblaslt_activations ? "_HA" : "_A";
  return activation + loader_letters(part, part.type.compute) + (part.host.activation_no_guard ? "ng" : "");
}

// A launch that does not ask for the sums of D leaves the bias out of the name.
std::vector<std::string> bias_suffixes(const LibraryPart& part, DataType bias_type) {
  const Epilogue& epilogue = part.type.epilogue;
  if (epilogue.adds_bias()) return {"_Bias" + loader_letters(part, bias_type)};
  if (!epilogue.sums_bias()) return {""};
  if (epilogue.bias_source == BiasSource::d)
    return {"", "_DBias" + loader_letters(part, part.type.compute) + "_BiasSrcD"};
  return {"_DBias" + loader_letters(part, bias_type) +
          (epilogue.bias_source == BiasSource::a ? "_BiasSrcA" : "_BiasSrcB")};
}

std::string reduction_name(const LibraryPart& part, const std::string& bias_suffix, int elements_per_thread) {
  const ProblemType& type = part.type;
  const Epilogue& epilogue = type.epilogue;
  std::string kernel = "Cijk_" + loader_letters(part, accumulator_type(type)) +
                       loader_letters(part, type.output) + bias_suffix;
  const VectorAxis bias_axis = epilogue.gradient ? VectorAxis::none : epilogue.bias;
  kernel += std::array{"", "", "_FDN", "_FDMN"}.at(
      static_cast<std::size_t>(std::max(bias_axis, epilogue.alpha_vector)));
  if (epilogue.auxiliary)
    kernel += (epilogue.gradient ? "_Grad" : "_Aux") + loader_letters(part, *epilogue.auxiliary);
  kernel += activation_suffix(part);
  kernel += std::array{"", "_ScaleAB", "_ScaleABVec"}.at(static_cast<std::size_t>(epilogue.scale_a));
  if (epilogue.scale_cd) kernel += "_ScaleCD";
  if (epilogue.alpha_vector != VectorAxis::none) kernel += "_ScaleAlphaVec";
  return fmt::format("{}_PostGSU{}_VW{}", kernel, kReductionUnroll, elements_per_thread);
}

// The host picks one by N: threads along N, and rows for each thread.
void add_row_sums(std::vector<HelperKernel>& kernels, const LibraryPart& part, DataType bias_type) {
  constexpr int kMostColumns = 32;
  const auto add = [&](int threads, int columns, int width) {
    kernels.push_back(
        {fmt::format("Dijk_{}{}_MT{}x{}_VW{}_Reduction", loader_letters(part, bias_type),
                     loader_letters(part, part.type.compute), threads / columns, columns, width),
         true, bias_type, threads, threads / columns * width});
  };
  for (int columns = 0; columns <= kMostColumns; columns += 2) add(kLaunchedThreads, std::max(columns, 1), 1);
  add(4 * kLaunchedThreads, kMostColumns, 4);
}

}  // namespace

std::vector<std::string> fit_to_launcher(const ProblemType& type, Solution& solution) {
  std::vector<std::string> changed;
  const auto set = [&](const char* name, auto& field, auto value) {
    if (std::exchange(field, value) != value) changed.emplace_back(name);
  };
  const bool is_of_2026 = solution.launcher == Launcher::hipblaslt_2026;

  // Nothing prepares D for atomics. The flags also serve amax, and the workspace the gradient of the bias.
  set("StreamKAtomic", solution.stream_k_atomic, 0);
  if (solution.stream_k_whole_tiles == 0 && (type.epilogue.amax || keeps_unrounded(type, solution)))
    set("StreamK", solution.stream_k, 0);
  if (solution.stream_k != 0) {
    const int mode = solution.stream_k;
    set("StreamK", solution.stream_k, is_of_2026 ? std::max(mode, 3) : std::min(mode, 3));
  }

  if (!is_of_2026 || shares_tiles_in_slots(solution) || sums_own_operand(type, solution))
    set("ClusterDim", solution.cluster_dim, std::array{1, 1});

  // The host rounds the grid up to whole clusters after it has multiplied it by the splits.
  const bool may_split = !type.epilogue.amax && solution.cluster_dim[kB] == 1;
  if (solution.global_split_u > 1 ? !may_split : solution.global_split_u < 0 && !(may_split && is_of_2026))
    set("GlobalSplitU", solution.global_split_u, 1);

  // The host has no second kernel for a group whose arguments the user keeps on the device.
  if (type.grouped && solution.global_split_u != 0 && solution.global_split_u != 1) {
    set("GlobalSplitUAlgorithm", solution.global_split_u_algorithm,
        SplitAlgorithm::multiple_buffer_single_kernel);
  } else if (solution.global_split_u_algorithm == SplitAlgorithm::single_buffer) {
    set("GlobalSplitUAlgorithm", solution.global_split_u_algorithm, SplitAlgorithm::multiple_buffer);
  }
  return changed;
}

std::optional<Rejection> why_not_launchable(const ProblemType& type) {
  if (!type.batched)
    return Rejection(Rejection::Kind::invalid, "hipBLASLt asks only for problem types that are Batched");
  if (type.grouped && type.epilogue.sums_bias())
    return Rejection(Rejection::Kind::unsupported,
                     "hipBLASLt sums no gradient of the bias for a GroupedGemm");
  return std::nullopt;
}

std::optional<Rejection> why_not_launchable(const ProblemType& type, const Solution& hand_written) {
  Solution fitted = hand_written;
  std::vector<std::string> needs = fit_to_launcher(type, fitted);
  if (sums_own_operand(type, hand_written)) needs.emplace_back("BiasSrc");
  if (hand_written.stream_k != 0 && hand_written.launcher == Launcher::hipblaslt_2026)
    needs.emplace_back("StreamK");
  if (needs.empty()) return std::nullopt;
  return Rejection(
      Rejection::Kind::unsupported,
      fmt::format("Heddle cannot describe a hand-written kernel with this {} to the loader of {}",
                  needs.front(), hand_written.launcher == Launcher::hipblaslt_2026 ? 2026 : 2024));
}

// hipBLASLt's users may ask a solution to split K, so these are there even if none does by itself.
std::vector<HelperKernel> helper_kernels(const LibraryPart& part) {
  const Epilogue& epilogue = part.type.epilogue;
  std::vector<HelperKernel> kernels;
  if (part.type.grouped) return kernels;
  for (const DataType bias_type :
       epilogue.bias == VectorAxis::none ? std::vector{part.type.compute} : epilogue.bias_types) {
    if (epilogue.sums_bias() && epilogue.bias_source == BiasSource::d) add_row_sums(kernels, part, bias_type);
    if (epilogue.amax) continue;
    for (const std::string& suffix : bias_suffixes(part, bias_type)) {
      for (const int width : {1, 2, 4}) {
        kernels.push_back({reduction_name(part, suffix, width), false, bias_type, kLaunchedThreads,
                           kLaunchedThreads * width});
      }
    }
  }
  return kernels;
}

std::string helper_file_name(Arch arch) { return fmt::format("Kernels.so-000-{}.hsaco", name(arch)); }

}  // namespace heddle::tensile
