// Emits the activation functions.
#include <algorithm>
#include <bit>
#include <numbers>
#include <span>

#include "amd/codegen/epilogue/arithmetic.h"
#include "amd/plan/output.h"
#include "problem/normal_tail.h"

namespace heddle::amd {
namespace {

// gelu(x) = x logistic(x (kLinear + kCubic x^2)), which is its tanh form.
constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715 * kLinear;
constexpr double kToPowerOfTwo = -std::numbers::log2e;  // exp(-x) = 2^(kToPowerOfTwo x)

// So many values go through each step together, so that no instruction waits for the one just before it.
constexpr int kTogether = 4;

Operand constant(double value) { return std::bit_cast<int>(static_cast<float>(value)); }

class Transcendentals {
 public:
  Transcendentals(Builder& builder, Convention convention, const std::array<Reg, 2>& arguments)
      : b_(builder), keeps_tails_(convention == Convention::pytorch), arguments_(arguments) {}

  void apply(Activation activation, Reg values) {
    for (int first = 0; first < values.count; first += kTogether) {
      x_ = values.slice(first, std::min(kTogether, values.count - first));
      switch (activation) {
        case Activation::sigmoid: sigmoid(x_, x_); break;
        case Activation::silu: finish(isa::v_mul_f32, sigmoid(x_), x_); break;
        case Activation::swish:
          finish(isa::v_mul_f32, sigmoid(step(isa::v_mul_f32, arguments_[0], x_)), x_);
          break;
        case Activation::gelu_erf: finish(isa::v_mul_f32, normal_gate(), x_); break;
        case Activation::gelu: finish(isa::v_mul_f32, gate(), x_); break;
        case Activation::scaled_gelu:
          finish(isa::v_mul_f32, arguments_[0], step(isa::v_mul_f32, gate(), x_));
          break;
        case Activation::tanh: tanh(); break;
        default: gelu_slope();
      }
    }
  }

 private:
  // Emits `op` once for each value of the group. An operand of the group's length gives each a register.
  template <typename... Sources>
  Reg into(Reg result, const Opcode& op, const Sources&... sources) {
    const auto own = [&](const Operand& source, int i) {
      return source.reg.per_lane() && source.reg.count == x_.count ? Operand(source.reg[i]) : source;
    };
    for (int i = 0; i < x_.count; ++i) b_.emit(op, {result[i], own(sources, i)...});
    return result;
  }
  template <typename... Sources>
  Reg step(const Opcode& op, const Sources&... sources) {
    return into(b_.vector(x_.count), op, sources...);
  }
  template <typename... Sources>
  void finish(const Opcode& op, const Sources&... sources) {
    into(x_, op, sources...);
  }

  // 1 / (1 + 2^exponent)
  Reg logistic(Reg exponent, Reg result = {}) {
    into(exponent, isa::v_exp_f32, exponent);
    into(exponent, isa::v_add_f32, constant(1), exponent);
    return into(result.count > 0 ? result : exponent, isa::v_rcp_f32, exponent);
  }

  // The logistic function of an exponent that was multiplied by exponent_gain(). v_exp_f32 and v_rcp_f32
  // flush denormals, which would cut off a tail that the product with x brings back into range. To keep the
  // tail, 2^exponent is computed as a square, and the fraction's two sides are scaled by a small power of
  // two.
  Reg logistic_with_tail(Reg exponent, Reg result = {}) {
    if (!keeps_tails_) return logistic(exponent, result);
    const Reg small = b_.in_scalar(constant(0x1p-32));
    const Reg root = into(exponent, isa::v_exp_f32, exponent);
    const Reg sum = step(isa::v_mul_f32, small, root);
    into(sum, isa::v_fma_f32, sum, root, small);
    into(sum, isa::v_rcp_f32, sum);
    return into(result.count > 0 ? result : sum, isa::v_mul_f32, small, sum);
  }
  [[nodiscard]] double exponent_gain() const { return keeps_tails_ ? kToPowerOfTwo / 2 : kToPowerOfTwo; }

  Reg sigmoid(Reg x, Reg result = {}) {
    return logistic_with_tail(step(isa::v_mul_f32, constant(exponent_gain()), x), result);
  }

  // x (linear + cubic x^2)
  Reg odd_cubic(double linear, double cubic) {
    const Reg sum = step(isa::v_mul_f32, x_, x_);
    const Reg factor = b_.in_scalar(constant(cubic));
    into(sum, isa::v_fma_f32, sum, factor, b_.in_vector(constant(linear)));
    return into(sum, isa::v_mul_f32, sum, x_);
  }

  Reg gate() { return logistic_with_tail(odd_cubic(exponent_gain() * kLinear, exponent_gain() * kCubic)); }

  // P(X < x) for a standard normal X.
  Reg normal_gate() {
    const Reg distance = step(isa::v_and_b32, INT32_MAX, x_);
    const Reg tail = step(isa::v_mov_b32, constant(kLog2NormalTail[0]));
    for (const float coefficient : std::span(kLog2NormalTail).subspan(1))
      into(tail, isa::v_fma_f32, tail, distance, b_.in_scalar(constant(coefficient)));
    into(tail, isa::v_exp_f32, tail);
    const Reg rest = step(isa::v_sub_f32, constant(1), tail);
    const Arithmetic numbers(b_, DataType::f32);
    for (int i = 0; i < x_.count; ++i) {
      numbers.compare_less(0, x_[i]);
      numbers.choose(tail[i], rest[i], tail[i]);
    }
    return tail;
  }

  // 2 logistic(2 x) - 1 cancels near 0, where the series takes over.
  void tanh() {
    constexpr double kSeriesSquare = 1.0 / 16;
    finish(isa::v_mul_f32, arguments_[0], x_);
    const Reg far = logistic(step(isa::v_mul_f32, constant(2 * kToPowerOfTwo), x_));
    into(far, isa::v_fma_f32, far, constant(2), constant(-1));
    const Reg square = step(isa::v_mul_f32, x_, x_);
    const Reg series = step(isa::v_mul_f32, constant(-17.0 / 315), square);
    into(series, isa::v_add_f32, constant(2.0 / 15), series);
    into(series, isa::v_fma_f32, series, square, b_.in_scalar(constant(-1.0 / 3)));
    into(series, isa::v_fma_f32, series, square, constant(1));
    finish(isa::v_mul_f32, series, x_);
    const Arithmetic numbers(b_, DataType::f32);
    for (int i = 0; i < x_.count; ++i) {
      numbers.compare_less(constant(kSeriesSquare), square[i]);
      numbers.choose(x_[i], far[i], x_[i]);
    }
    finish(isa::v_mul_f32, arguments_[1], x_);
  }

  // Far out the slope is 0 or 1. The limits keep the cubic from overflowing there, and let a NaN through.
  void gelu_slope() {
    const Reg nan = step(isa::v_sub_f32, x_, x_);
    finish(isa::v_max_f32, constant(-32), x_);
    finish(isa::v_min_f32, constant(32), x_);
    const Reg open = gate();
    const Reg rate = odd_cubic(kLinear, 3 * kCubic);
    into(rate, isa::v_mul_f32, rate, open);
    finish(isa::v_sub_f32, constant(1), open);
    finish(isa::v_fma_f32, x_, rate, open);
    finish(isa::v_add_f32, x_, nan);
  }

  Builder& b_;
  bool keeps_tails_;
  std::array<Reg, 2> arguments_;
  Reg x_;
};

// Zeroes x if it is below `least`. NaN and -0 fail the comparison and are kept, where v_max would drop both.
void cut_below(const Arithmetic& numbers, const Operand& least, Reg x) {
  numbers.compare_less(x, least);
  numbers.choose(x, 0, x);
}

}  // namespace

void activate(const Arithmetic& numbers, Activation activation, Convention convention,
              const std::array<Reg, 2>& arguments, Reg values) {
  if (is_transcendental(activation)) {
    if (numbers.type == DataType::f32)
      Transcendentals(numbers.b, convention, arguments).apply(activation, values);
    return;
  }
  const bool keeps_nan = convention == Convention::pytorch;
  const bool clamps = activation == Activation::clamp;
  const Reg most = keeps_nan && (clamps || activation == Activation::clipped_relu)
                       ? numbers.b.in_vector(arguments[1])
                       : Reg{};
  const Reg least = keeps_nan && clamps ? numbers.b.in_vector(arguments[0]) : Reg{};
  const Reg one = activation == Activation::drelu ? numbers.fresh() : Reg{};
  set_to(numbers.b, one, numbers.type, 1);
  for (int i = 0; i < numbers.count(values); ++i) {
    const Reg x = numbers.element(values, i);
    if (activation == Activation::abs) {
      numbers.magnitude(x, x);
    } else if (activation == Activation::relu || activation == Activation::squared_relu) {
      keeps_nan ? cut_below(numbers, 0, x) : numbers.max(x, 0, x);
      if (activation == Activation::squared_relu) numbers.multiply(x, x, x);
    } else if (activation == Activation::drelu) {
      numbers.compare_less(0, x);
      numbers.choose(x, one, 0);
    } else if (clamps && keeps_nan) {
      numbers.compare_less(most, x);
      numbers.choose(x, most, x);
      numbers.compare_less(x, least);
      numbers.choose(x, least, x);
    } else if (clamps) {
      numbers.min(x, arguments[1], x);
      numbers.max(x, arguments[0], x);
    } else if (activation == Activation::clipped_relu && keeps_nan) {
      cut_below(numbers, arguments[0], x);
      numbers.compare_less(most, x);
      numbers.choose(x, most, x);
    } else if (activation == Activation::clipped_relu) {
      numbers.compare_less(arguments[0], x);
      numbers.min(x, arguments[1], x);
      numbers.choose(x, x, 0);
    } else if (activation == Activation::leaky_relu) {
      const Reg sloped = numbers.fresh();
      numbers.compare_less(0, x);
      numbers.multiply(sloped, arguments[0], x);
      numbers.choose(x, x, sloped);
    }
  }
}

}  // namespace heddle::amd
