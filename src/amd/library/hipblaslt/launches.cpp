#include "amd/library/hipblaslt/launches.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "amd/library/hipblaslt/records.h"
#include "amd/plan/launcher_fit.h"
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

}  // namespace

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
  std::vector<std::string> needs = beyond_launcher(type, hand_written);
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
