#include "problem/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "problem/rounding.h"
#include "support/guest.h"
#include "support/math.h"

namespace heddle {
namespace {

// The product is summed over slices of K, in squares of kGroup x kGroup results that stay in registers.
constexpr std::int64_t kSlice = 256;
constexpr std::int64_t kGroup = 4;
using Group = std::array<double, kGroup>;

// One slice of a patch's rows, as [row / kGroup][k][row % kGroup].
void pack_slice(const ProblemType& type, const Inputs& inputs, const Patch& patch, Side side,
                std::int64_t first_k, std::int64_t depth, std::vector<Group>& panel) {
  panel.assign(ceil_div(patch.size[side], kGroup) * depth, Group{});
  const int block = type.operands[side].scale_block;
  std::array<double, kSlice> values{};
  for (std::int64_t i = 0; i < patch.size[side]; ++i) {
    const std::int64_t row = patch.first[side] + i;
    inputs.operand_row(side, patch.batch, row, first_k, std::span(values).first(depth));
    double scale = 1;
    for (std::int64_t k = 0; k < depth; ++k) {
      if (block != 0 && (k == 0 || (first_k + k) % block == 0)) {
        scale = inputs.block_scale(side, patch.batch, row, (first_k + k) / block);
      }
      panel[i / kGroup * depth + k][i % kGroup] = values[k] * scale;
    }
  }
}

std::array<Group, kGroup> multiply_groups(const Group* a, const Group* b, std::int64_t depth) {
  std::array<Group, kGroup> sums{};
  for (std::int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < kGroup; ++j) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < kGroup; ++i) sums[j][i] += a[k][i] * b[k][j];
    }
  }
  return sums;
}

}  // namespace

double activated(const Epilogue& epilogue, const EpilogueArguments& arguments, double x) {
  const auto [p, q] = arguments.activation_arguments;
  constexpr double kCubic = 0.044715;
  constexpr double kGain = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // (1 + tanh(u)) / 2, in a form that does not cancel where it is small.
  const auto gate = [](double y) { return 1 / (1 + std::exp(-2 * kGain * y * (1 + kCubic * y * y))); };
  const auto is_cut = [&](double least) { return epilogue.follows_pytorch() ? x < least : !(x > least); };
  switch (activation_of(epilogue, arguments)) {
    case Activation::none: break;
    case Activation::abs: return std::abs(x);
    case Activation::clipped_relu: return is_cut(p) ? 0 : std::min(x, q);
    case Activation::gelu: return x * gate(x);
    case Activation::leaky_relu: return x > 0 ? x : x * p;
    case Activation::relu: return is_cut(0) ? 0 : x;
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::tanh: return std::tanh(x * p) * q;
    case Activation::dgelu: return gate(x) * (1 + 2 * x * gate(-x) * kGain * (1 + 3 * kCubic * x * x));
    case Activation::scaled_gelu: return p * x * gate(x);
    case Activation::silu: return x / (1 + std::exp(-x));
    case Activation::swish: return x / (1 + std::exp(-p * x));
    case Activation::clamp:
      return epilogue.follows_pytorch() && std::isnan(x) ? x : std::max(p, std::min(q, x));
    case Activation::drelu: return x > 0 ? 1 : 0;
    case Activation::gelu_erf: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::squared_relu: return is_cut(0) ? 0 : x * x;
  }
  return x;
}

PatchValues reference_product(const Problem& problem, const Inputs& inputs, const Patch& patch) {
  const auto [rows, columns] = patch.size;
  PatchValues product(rows * columns);
  PerSide<std::vector<Group>> panels;
  for (std::int64_t first_k = 0; first_k < problem.shape.k; first_k += kSlice) {
    const std::int64_t depth = std::min(kSlice, problem.shape.k - first_k);
    for (const Side side : kSides)
      pack_slice(problem.type, inputs, patch, side, first_k, depth, panels[side]);
    for (std::int64_t n = 0; n < columns; n += kGroup) {
      checkpoint();
      for (std::int64_t m = 0; m < rows; m += kGroup) {
        const auto sums =
            multiply_groups(&panels[kA][m / kGroup * depth], &panels[kB][n / kGroup * depth], depth);
        for (std::int64_t j = 0; j < std::min(kGroup, columns - n); ++j) {
          for (std::int64_t i = 0; i < std::min(kGroup, rows - m); ++i)
            product[(n + j) * rows + m + i] += sums[j][i];
        }
      }
    }
  }
  return product;
}

PatchValues apply_epilogue(const ProblemType& type, const EpilogueArguments& arguments,
                           const EpilogueInputs& inputs, const Patch& patch, PatchValues product,
                           EpilogueStage stage) {
  const Epilogue& epilogue = type.epilogue;
  const Activation activation = activation_of(epilogue, arguments);
  const auto scale = [&](EpilogueInput input, Scaling scaling, std::int64_t index) {
    return scaling == Scaling::none ? 1
                                    : inputs.epilogue_input(input, scaling == Scaling::vector ? index : 0);
  };
  const Scaling scaling_cd = epilogue.scale_cd ? Scaling::scalar : Scaling::none;
  const Scaling scaling_a = scales_before_narrowing(type, kA) ? Scaling::none : epilogue.scale_a;
  const Scaling scaling_b = scales_before_narrowing(type, kB) ? Scaling::none : epilogue.scale_b;
  const double beta = type.use_beta ? arguments.beta * scale(EpilogueInput::scale_c, scaling_cd, 0) : 0;
  const double scale_d = scale(EpilogueInput::scale_d, scaling_cd, 0);
  auto value = product.begin();
  for (std::int64_t n = patch.first[kB]; n < patch.first[kB] + patch.size[kB]; ++n) {
    for (std::int64_t m = patch.first[kA]; m < patch.first[kA] + patch.size[kA]; ++m, ++value) {
      const auto along = [&](EpilogueInput input, VectorAxis axis, double absent) {
        if (axis == VectorAxis::none) return absent;
        return inputs.epilogue_input(input, arguments.resolve(axis) == VectorAxis::m ? m : n);
      };
      double x = *value * arguments.alpha * along(EpilogueInput::alpha_vector, epilogue.alpha_vector, 1) *
                 scale(EpilogueInput::scale_a, scaling_a, m) * scale(EpilogueInput::scale_b, scaling_b, n);
      if (beta != 0) x += beta * inputs.c(patch.batch, m, n);
      if (epilogue.adds_bias()) x += along(EpilogueInput::bias, epilogue.bias, 0);
      if (stage != EpilogueStage::summed && activation != Activation::none) {
        const double e = epilogue.gradient && epilogue.auxiliary ? inputs.e(patch.batch, m, n) : 0;
        x = epilogue.gradient ? x * activated(epilogue, arguments, e) : activated(epilogue, arguments, x);
      }
      if (stage == EpilogueStage::scaled) {
        x *= scale_d;
        if (epilogue.has_gate()) x = inputs.gate(patch.batch, m, n) * (x + 1);
      }
      *value = x;
    }
  }
  return product;
}

Activation activation_of(const Epilogue& epilogue, const EpilogueArguments& arguments) {
  return epilogue.any_activation ? arguments.activation : epilogue.activation;
}

}  // namespace heddle
