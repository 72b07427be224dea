#include "workflows/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "problem/number.h"
#include "support/error.h"
#include "support/math.h"
#include "support/text.h"
#include "workflows/compare.h"
#include "workflows/staging.h"
#include "workflows/tile_sample.h"

namespace heddle {
namespace {

constexpr std::int64_t kMaxStride = std::int64_t{1} << 40;

// A leading dimension that is too small is raised, as in a config; so is a batch stride.
void choose_strides(Strides& strides, const StrideChoice& choice, std::int64_t length, std::int64_t lines,
                    std::int64_t padding, bool may_repeat) {
  const std::int64_t given = choice.leading.value_or(strides.leading);
  strides.leading = std::max({given != 0 ? given : length + padding, length, std::int64_t{1}});
  if (strides.leading > kMaxStride / std::max<std::int64_t>(lines, 1)) {
    throw InputError(
        "a matrix of {} lines at a leading dimension of {} is past a check's limit of 2^40 elements", lines,
        strides.leading);
  }
  const std::int64_t batch = choice.batch.value_or(strides.batch);
  if (batch != 0) {
    strides.batch = std::max(batch, (lines - 1) * strides.leading + length);
  } else {
    strides.batch = choice.batch && may_repeat ? 0 : lines * strides.leading;
  }
}

Shape with_chosen_strides(const ProblemType& type, Shape shape, const CheckOptions& options) {
  for (const Side side : kSides) {
    const std::int64_t rows = shape.rows(side);
    const std::int64_t k = type.operands[side].stored_k(shape.k);
    const auto [length, lines] = type.operands[side].k_contiguous ? std::pair(k, rows) : std::pair(rows, k);
    // Lines of narrow elements start on a byte.
    const std::int64_t to_byte = bits(type.operands[side].stored) < 8 ? -(length + options.padding) & 3 : 0;
    choose_strides(shape.operands[side], options.operands[side], length, lines, options.padding + to_byte,
                   true);
  }
  choose_strides(shape.c, options.c, shape.m, shape.n, options.padding, true);
  choose_strides(shape.d, options.d, shape.m, shape.n, options.padding, false);
  if (type.epilogue.auxiliary) choose_strides(shape.e, {}, shape.m, shape.n, options.padding / 2, false);
  return shape;
}

template <typename T>
std::vector<T> choices(const std::vector<T>& asked, bool is_open, T fallback) {
  return is_open && !asked.empty() ? asked : std::vector{fallback};
}

std::vector<EpilogueArguments> launches(const ProblemType& type, const CheckOptions& options) {
  const Epilogue& epilogue = type.epilogue;
  EpilogueArguments arguments = test_arguments(type);
  arguments.alpha = rounded(type.compute, options.alpha.value_or(arguments.alpha));
  if (type.use_beta) arguments.beta = rounded(type.compute, options.beta.value_or(arguments.beta));
  const bool has_axis = epilogue.bias == VectorAxis::either || epilogue.alpha_vector == VectorAxis::either;
  std::vector<DataType> bias_types = options.bias_types;
  std::erase_if(bias_types,
                [&](DataType bias) { return std::ranges::count(epilogue.bias_types, bias) == 0; });
  const EpilogueArguments defaults = arguments;
  std::vector<EpilogueArguments> all;
  for (const DataType bias_type :
       choices(bias_types, epilogue.bias != VectorAxis::none, defaults.bias_type)) {
    for (const Activation activation :
         choices(options.activations, epilogue.any_activation, defaults.activation)) {
      for (const VectorAxis axis : choices(options.factor_axes, has_axis, defaults.axis)) {
        arguments.bias_type = bias_type;
        arguments.activation = activation;
        arguments.activation_arguments = test_activation_arguments(type, activation);
        arguments.axis = axis;
        all.push_back(arguments);
      }
    }
  }
  return all;
}

// What a problem is launched behind in a group: a small one of another shape, and an empty one.
std::vector<runtime::Call> companions(const runtime::Kernel& kernel, const runtime::Call& call,
                                      const CheckOptions& options) {
  const Solution& solution = kernel.solution;
  const Shape small{.m = round_up(kernel.macro_tile[0] + 3, solution.operands[kA].assert_free_multiple),
                    .n = round_up(5, solution.operands[kB].assert_free_multiple),
                    .k = round_up(kernel.macro_tile[2] + 8, solution.assert_summation_multiple),
                    .batch = kernel.type.batched ? 2 : 1};
  std::vector<runtime::Call> group(2, call);
  group[0].shape = with_chosen_strides(kernel.type, small, {.padding = options.padding});
  group[1].shape = with_chosen_strides(kernel.type, {.n = small.n, .k = small.k}, {});
  return group;
}

// Returns what is wrong with the results.
std::vector<std::string> run_once(runtime::Device& device, const runtime::Kernel& kernel,
                                  const runtime::KernelCode& code, runtime::Call call,
                                  const TileSample& sample, const CheckOptions& options,
                                  runtime::RunReport& report) {
  struct Member {
    runtime::Call* call;
    TestData data;
    std::vector<Patch> patches;
  };
  std::vector<Member> members = {{&call, TestData({kernel.type, call.shape}, options.seed), sample.patches}};
  for (runtime::Call& other : call.group) {
    other.arguments = call.arguments;
    members.push_back({&other, TestData({kernel.type, other.shape}, options.seed + 1),
                       sample_tiles(kernel, other.shape, INT32_MAX).patches});
  }
  device.free_all();
  for (const Member& member : members)
    stage(device, kernel, member.data, member.patches, {options.padding, options.null_unread}, *member.call);
  runtime::RunOptions run{.threads = options.threads, .order_seed = options.seed};
  if (!sample.is_whole()) run.patches = sample.patches;
  report = device.run(kernel, code, call, run);
  std::vector<std::string> faults;
  for (const Member& member : members) {
    for (const std::string& fault : compare_with_reference(device, kernel.type, *member.call, member.data,
                                                           member.patches, options.threads)) {
      faults.push_back(member.call == &call
                           ? fault
                           : fmt::format("in the group's {}: {}", size_text(member.call->shape), fault));
    }
  }
  return faults;
}

}  // namespace

CheckResult check_kernel(runtime::Device& device, const runtime::Kernel& kernel,
                         const runtime::KernelCode& code, const Shape& shape, const CheckOptions& options) {
  if (shape.k > kMaxCheckedK)
    throw InputError("the size {} is past a check's limit of {} for K", size_text(shape), kMaxCheckedK);
  CheckResult result{.shape = with_chosen_strides(kernel.type, shape, options)};
  const std::vector<EpilogueArguments> all_arguments = launches(kernel.type, options);
  runtime::Call call{.shape = result.shape,
                     .arguments = all_arguments.front(),
                     .work_split = options.work_split,
                     .workspace_limit = options.workspace_limit};
  if (kernel.type.grouped) call.group = companions(kernel, call, options);
  for (const EpilogueArguments& arguments : all_arguments) {
    call.arguments = arguments;
    if (!result.not_applicable) result.not_applicable = kernel.why_not_applicable(call);
  }
  if (!kernel.type.use_beta && options.beta.value_or(0) != 0)
    result.not_applicable = "a kernel without UseBeta takes no beta";
  if (result.not_applicable) return result;

  const TileSample sample = sample_tiles(kernel, result.shape, options.tiles);
  result.tiles_checked = std::ssize(sample.patches);
  result.tiles = sample.total;
  for (const EpilogueArguments& arguments : all_arguments) {
    result.arguments = call.arguments = arguments;
    result.is_exact = result.is_exact && Tolerance(kernel.type, arguments).is_exact();
    result.wrong_results = run_once(device, kernel, code, call, sample, options, result.report);
    if (result.valid() && kernel.type.grouped && arguments.axis == VectorAxis::m) {
      runtime::Call records = call;
      records.as_records = true;
      result.wrong_results = run_once(device, kernel, code, records, sample, options, result.report);
    }
    if (!result.valid()) break;
  }
  device.free_all();
  return result;
}

Setting parse_work_split(std::string_view assignment) {
  constexpr std::array<std::string_view, 12> kNames = {
      "StreamKGrid",      "StreamKPieces",         "StreamKQueue",
      "GlobalSplitU",     "GlobalSplitUCoalesced", "GlobalSplitUWorkGroupMappingRoundRobin",
      "StaggerU",         "StaggerUStride",        "StaggerUMapping",
      "WorkGroupMapping", "WorkGroupMappingXCC",   "WorkGroupMappingXCCGroup"};
  const std::size_t sign = assignment.find('=');
  const std::string_view name = assignment.substr(0, sign);
  if (sign == std::string_view::npos || std::ranges::count(kNames, name) == 0) {
    throw InputError("'{}' is not NAME=VALUE for one of {}", excerpt(assignment), fmt::join(kNames, ", "));
  }
  const std::string_view text = assignment.substr(sign + 1);
  if (same_letters(text, "true") || same_letters(text, "false"))
    return make_setting(name, same_letters(text, "true"));
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return make_setting(name,
                      error == std::errc{} && end == text.end() ? ParameterValue(value) : std::string(text));
}

}  // namespace heddle
