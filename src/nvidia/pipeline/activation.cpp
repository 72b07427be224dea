// The activations, in f32. They use ex2 and rcp, which are good to 22 bits; tanh.approx has only 11.
#include <numbers>
#include <span>

#include "nvidia/pipeline/epilogue.h"
#include "problem/normal_tail.h"

namespace heddle::nvidia {
namespace {

constexpr float kLog2E = std::numbers::log2e_v<float>;
// gelu(x) = x * sigmoid(x * (kGeluLinear + kGeluCubic * x^2))
constexpr float kGeluLinear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
constexpr float kGeluCubic = 0.044715F * kGeluLinear;

// A NaN fails the comparison and passes through the minimum, so clipped ReLU propagates it.
Reg at_most(const Reg& x, const Reg& limit) { return limit >= x; }
Reg clip(const Reg& x, const Reg& limit) { return x.function().make(Type::f32, "min.NaN.f32", {x, limit}); }

Reg at_least(const Reg& x, const Operand& limit) {
  return x.function().make(Type::f32, "max.NaN.f32", {x, limit});
}

// 1 / (2^exponent + addend). Both instructions flush denormals to zero.
Reg inverse_sum(const Reg& exponent, float addend) {
  return unary(Type::f32, "rcp.approx.ftz.f32", unary(Type::f32, "ex2.approx.ftz.f32", exponent) + addend);
}

// Numerator and denominator are both scaled by 2^-24, so that a denormal result is not flushed.
Reg sigmoid(const Reg& x) { return inverse_sum(fma(x, -kLog2E, -24.0F), 0x1p-24F) * 0x1p-24F; }

Reg gelu_gate(const Reg& x) { return sigmoid(x * fma(x * x, kGeluCubic, kGeluLinear)); }

Reg gelu_slope(const Reg& x) {
  const Reg gate = gelu_gate(x);
  return fma(x * fma(x * x, 3 * kGeluCubic, kGeluLinear), gate - gate * gate, gate);
}

// P(X < x) for a standard normal X.
Reg normal_gate(const Reg& x) {
  const Reg distance = unary(Type::f32, "abs.f32", x);
  Reg exponent = fma(distance, kLog2NormalTail[0], kLog2NormalTail[1]);
  for (const float coefficient : std::span(kLog2NormalTail).subspan(2))
    exponent = fma(exponent, distance, coefficient);
  const Reg tail = unary(Type::f32, "ex2.approx.ftz.f32", exponent);
  const Reg rest = fma(tail, -1.0F, 1.0F);
  return select(x > 0.0F, rest, tail);
}

// Near 0, 2 * sigmoid(2x) - 1 loses its bits to cancellation, so the Taylor series is used there.
Reg hyperbolic_tangent(const Reg& x) {
  const Reg square = x * x;
  const Reg series = x * fma(square, fma(square, 2.0F / 15, -1.0F / 3), 1.0F);
  return select(square < 0.02F, series, fma(inverse_sum(x * (-2 * kLog2E), 1.0F), 2.0F, -1.0F));
}

}  // namespace

Reg activate(KernelBuilder& code, Activation activation, const Reg& x) {
  const auto argument = [&](int index) { return code.load(kArguments.activation.at(index)); };
  switch (activation) {
    case Activation::none: break;
    case Activation::abs: return unary(Type::f32, "abs.f32", x);
    case Activation::clipped_relu:
      return select(at_most(x, argument(0)), code.variable(Type::f32, 0.0F), clip(x, argument(1)));
    case Activation::gelu: return x * gelu_gate(x);
    case Activation::leaky_relu: return select(x > 0.0F, x, x * argument(0));
    case Activation::relu: return at_least(x, 0.0F);
    case Activation::sigmoid: return sigmoid(x);
    case Activation::tanh: return hyperbolic_tangent(x * argument(0)) * argument(1);
    case Activation::dgelu: return gelu_slope(x);
    case Activation::scaled_gelu: return x * gelu_gate(x) * argument(0);
    case Activation::silu: return x * sigmoid(x);
    case Activation::swish: return x * sigmoid(x * argument(0));
    case Activation::clamp: {
      const Reg clipped = clip(x, argument(1));
      return at_least(clipped, argument(0));
    }
    case Activation::drelu: {
      const Reg one = code.variable(Type::f32, 1.0F);
      return select(x > 0.0F, one, 0.0F);
    }
    case Activation::gelu_erf: return x * normal_gate(x);
    case Activation::squared_relu: {
      const Reg positive = at_least(x, 0.0F);
      return positive * positive;
    }
  }
  return x;
}

}  // namespace heddle::nvidia
