#include "workflows/check/trials.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "problem/number.h"
#include "support/math.h"

namespace heddle {
namespace {

// A ragged tile is cut to about this many rows, which is past one batch of the epilogue.
constexpr std::int64_t kRaggedRows = 67;
constexpr std::int64_t kIterationsPerPart = 4;
constexpr std::int64_t kLongestK = 4096;
// In elements: enough for any type on any route.
constexpr std::int64_t kAligned = 64;

int to_whole_bytes(const OperandType& operand) { return bits(operand.stored) < 8 ? 4 : 1; }

// No two strides are equal, and each would hold any of the matrices. All are odd multiples of `unit`.
Shape with_distinct_strides(const ProblemType& type, Shape shape, std::int64_t unit) {
  std::int64_t longest = std::max({shape.m, shape.n, shape.k});
  for (const Side side : kSides) {
    const auto [length, lines] = extents_of(type.operands[side], shape, side);
    longest = std::max({longest, length, lines});
  }
  const std::array all = {&shape.operands[kA], &shape.operands[kB], &shape.d, &shape.c, &shape.e,
                          &shape.gate};
  std::int64_t next = round_up(longest, 2 * unit) + unit;
  for (Strides* strides : all) strides->leading = next += 2 * unit;
  next = round_up(next * longest, 2 * unit) + unit;
  for (Strides* strides : all) strides->batch = next += 2 * unit;
  return shape;
}

class TrialList {
 public:
  TrialList(const Kernel& kernel, const Settings& work_split)
      : kernel_(kernel), type_(kernel.type), epilogue_(type_.epilogue), work_split_(work_split) {
    const auto [m, n, depth] = kernel.macro_tile;
    whole_ = {.m = m, .n = n, .k = std::max(depth, 32) + 5};
    ragged_ = {.m = std::clamp<std::int64_t>(m - 3, 1, kRaggedRows),
               .n = std::clamp<std::int64_t>(n - 1, 1, kRaggedRows),
               .k = std::min(depth / 2, 32) + 5};
  }

  std::vector<Trial> make() && {
    add_main_loop();
    add_short_k();
    add_batches();
    add_tile_order();
    add_special_scalars();
    add_complex_scalars();
    add_saturation();
    add_vectors();
    add_gates();
    add_activations();
    return std::move(trials_);
  }

 private:
  // Without an activation where that is open, since one can hide what goes into it.
  [[nodiscard]] Trial on(const Shape& size, Values values = Values::reals) const {
    Trial trial{{.shape = size, .arguments = test_arguments(type_, values), .work_split = work_split_},
                {values},
                {.scale_padding = {kAligned, 2 * kAligned}}};
    if (epilogue_.any_activation) trial.call.arguments.activation = Activation::none;
    return trial;
  }

  // A kernel that asserts multiples of the sizes may count on such strides too.
  [[nodiscard]] std::int64_t least_stride_unit() const {
    const Shape least = fitted_size(kernel_, {.m = 1, .n = 1, .k = 1});
    return std::lcm(std::lcm(least.m, least.n), least.k);
  }

  // A kernel may decline a ragged size, odd strides or another work split, and then gets the trial without.
  void add(Trial trial, std::int64_t stride_unit = kAligned) {
    trial.data.bias_type = trial.call.arguments.bias_type;
    const auto take = [&] {
      Call& call = trial.call;
      call.shape = with_distinct_strides(type_, fitted_size(kernel_, call.shape), stride_unit);
      for (Call& other : call.group) other.shape = with_distinct_strides(type_, other.shape, stride_unit);
      if (kernel_.why_not_applicable(call)) return false;
      trials_.push_back(trial);
      return true;
    };
    if (take()) return;
    trial.call.work_split = work_split_;
    if (take()) return;
    stride_unit = kAligned;
    trial.call.shape.m = round_up(trial.call.shape.m, whole_.m);
    trial.call.shape.n = round_up(trial.call.shape.n, whole_.n);
    trial.call.shape.k = round_up(trial.call.shape.k, kAligned);
    take();
  }

  // Among Stream-K's usual number of workers, none would get enough of K to enter the loop.
  void add_main_loop() {
    Trial trial = on(one_tile_size(kernel_));
    if (work_split_.empty()) trial.call.work_split = hints_.few_workers;
    add(trial, least_stride_unit());
  }

  // A K that is shorter than one load may take a way of its own.
  void add_short_k() { add(on({.m = ragged_.m, .n = ragged_.n, .k = 3}, Values::integers)); }

  // Amax and the gradient of the bias join several tiles, and a size that is only sampled has neither.
  void add_batches() {
    Trial trial = on(ragged_);
    Call& call = trial.call;
    call.shape.batch = epilogue_.sums_bias() && !hints_.sums_bias_over_batches ? 1 : 2;
    if (epilogue_.amax || epilogue_.sums_bias()) {
      call.shape.m += whole_.m;
      call.shape.n += whole_.n;
    }
    for (const Shape& size : type_.grouped ? companion_sizes(kernel_) : std::vector<Shape>{})
      call.group.push_back({.shape = size, .arguments = call.arguments, .work_split = work_split_});
    add(trial, least_stride_unit());
  }

  // Another order of the tiles, and another start in K for each, than the solution's own.
  void add_tile_order() {
    if (hints_.other_tile_order.empty() || !work_split_.empty()) return;
    Trial trial =
        on({.m = whole_.m + 1, .n = whole_.n + 1, .k = 2 * kernel_.macro_tile[2]}, Values::integers);
    trial.call.arguments.beta = 0;
    trial.call.work_split = hints_.other_tile_order;
    add(trial);
  }

  void add_special_scalars() {
    const bool is_whole = is_integer(type_.compute);

    // Seven bits of alpha put exact sums halfway between the neighbours of a 16-bit type.
    Trial ties = on(whole_, Values::integers);
    if (!is_whole && bits(type_.output) > 8) ties.call.arguments.alpha = 15.875;
    ties.call.arguments.beta = 0;
    add(ties);

    Trial no_product = on(ragged_);
    no_product.call.arguments.alpha = 0;
    add(no_product);

    // Exact sums times a long alpha, and nothing else. A whole alpha stays short of overflowing.
    Trial nulls = on(ragged_, Values::integers);
    nulls.call.arguments.alpha =
        is_whole ? (epilogue_.sums_bias() ? 1027 : 0x100003) : rounded(type_.compute, 2.0 / 3);
    nulls.call.arguments.beta = 0;
    nulls.staging.null_unread = true;
    nulls.data.omits_vectors = hints_.takes_null_vectors;
    add(nulls);

    Trial ones = on(ragged_);
    ones.call.arguments.alpha = 1;
    ones.call.arguments.beta = type_.use_beta ? 1 : 0;
    if (!hints_.other_split_k.empty() && work_split_.empty()) {
      ones.call.shape.k += kernel_.macro_tile[2];
      ones.call.work_split = hints_.other_split_k;
    }
    add(ones);
  }

  // The other trials have real scalars. One that is only imaginary must not be taken for zero.
  void add_complex_scalars() {
    if (!is_complex(type_.compute)) return;
    Trial trial = on(ragged_);
    EpilogueArguments& arguments = trial.call.arguments;
    arguments.alpha_imaginary = rounded(type_.compute, -7.0 / 3);
    arguments.beta_imaginary = type_.use_beta ? rounded(type_.compute, 1.0 / 3) : 0;
    add(trial);
    arguments.alpha = arguments.beta = 0;
    add(trial);
  }

  // An alpha that puts the limit of D's type, or of E's, in the midst of the results. An epilogue in integers
  // passes the limits of narrow types on any real data.
  void add_saturation() {
    if (is_integer(type_.compute)) return;
    const auto limit_of = [](DataType type) {
      constexpr double kLargestHalf = 65504;
      return type == DataType::f16 ? kLargestHalf : rounded(type, std::numeric_limits<double>::max());
    };
    std::set<double> limits = {limit_of(type_.output)};
    if (epilogue_.auxiliary && !epilogue_.gradient) limits.insert(limit_of(*epilogue_.auxiliary));
    for (const double limit : limits) {
      if (limit > std::numeric_limits<std::int32_t>::max()) continue;
      Trial trial = on(whole_);
      const double typical_sum = typical_product(type_) * std::sqrt(static_cast<double>(whole_.k));
      trial.call.arguments.alpha =
          rounded(type_.compute, std::min(2 * limit / typical_sum, limit_of(type_.compute)));
      add(trial);
    }
  }

  // Each bias type along each axis, since each pair has a load of its own, over two tiles along that axis.
  void add_vectors() {
    const bool has_axis =
        epilogue_.bias == VectorAxis::either || epilogue_.alpha_vector == VectorAxis::either;
    const std::size_t axes = has_axis ? 2 : 1;
    const std::size_t types = epilogue_.bias == VectorAxis::none ? 0 : epilogue_.bias_types.size();
    // The first type, along M, is that of every other trial.
    for (std::size_t i = 1; i < std::max<std::size_t>(types, 1) * axes; ++i) {
      Trial trial = on(ragged_);
      EpilogueArguments& arguments = trial.call.arguments;
      if (types != 0) arguments.bias_type = epilogue_.bias_types[i / axes];
      if (i % axes == 1) arguments.axis = VectorAxis::n;
      if (arguments.resolve(types != 0 ? epilogue_.bias : epilogue_.alpha_vector) == VectorAxis::m) {
        trial.call.shape.m += whole_.m;
      } else {
        trial.call.shape.n += whole_.n;
      }
      add(trial);
    }
  }

  // The first type is that of every other trial.
  void add_gates() {
    for (std::size_t i = 1; i < epilogue_.gate_types.size(); ++i) {
      Trial trial = on(ragged_);
      trial.call.arguments.gate_type = epilogue_.gate_types[i];
      add(trial);
    }
  }

  void add_activations() {
    for (int i = 1; epilogue_.any_activation && i < kLaunchActivationCount; ++i) {
      Trial trial = on(ragged_);
      EpilogueArguments& arguments = trial.call.arguments;
      arguments.activation = static_cast<Activation>(i);
      arguments.activation_arguments = test_activation_arguments(type_, arguments.activation, Values::reals);
      add(trial);
    }
  }

  const Kernel& kernel_;
  const ProblemType& type_;
  const Epilogue& epilogue_;
  const Settings& work_split_;
  CheckHints hints_ = kernel_.check_hints();
  Shape whole_;  // both are short along K
  Shape ragged_;
  std::vector<Trial> trials_;
};

}  // namespace

Shape fitted_size(const Kernel& kernel, const Shape& shape) {
  PerSide<std::int64_t> rows = {};
  int k_multiple = kernel.size_multiples[2];
  for (const Side side : kSides) {
    const OperandType& operand = kernel.type.operands[side];
    rows[side] = round_up(shape.rows(side), std::lcm(kernel.size_multiples[side],
                                                     operand.k_contiguous ? 1 : to_whole_bytes(operand)));
    k_multiple = std::lcm(k_multiple, std::max(operand.scale_block, to_whole_bytes(operand)));
  }
  return {.m = rows[kA],
          .n = rows[kB],
          .k = round_up(shape.k, k_multiple),
          .batch = kernel.type.batched ? shape.batch : 1};
}

Shape one_tile_size(const Kernel& kernel) {
  const auto [m, n, depth] = kernel.macro_tile;
  const int parts = kernel.is_stream_k ? 2 : kernel.split_k;
  const std::int64_t iterations = std::min(kIterationsPerPart * parts, ceil_div(kLongestK, depth));
  const std::int64_t k =
      (iterations + 1) * depth - std::min<std::int64_t>(fitted_size(kernel, {.k = 1}).k, depth);
  return fitted_size(kernel, {.m = m, .n = n, .k = k});
}

std::vector<Shape> companion_sizes(const Kernel& kernel) {
  const Shape small =
      fitted_size(kernel, {.m = kernel.macro_tile[0] + 3, .n = 5, .k = kernel.macro_tile[2] + 8, .batch = 2});
  return {small, {.n = small.n, .k = small.k}};
}

std::vector<Trial> trials_of(const Kernel& kernel, const Settings& work_split) {
  return TrialList(kernel, work_split).make();
}

}  // namespace heddle
