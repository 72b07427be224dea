// The reference, which computes a problem on the CPU in double precision. It shares no code with a generator
// or with the emulator, and it reads values through an interface, so it knows no memory layout either.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "problem/problem.h"

namespace heddle {

// The vectors that the epilogue reads. A scalar counts as a vector of one element.
enum class EpilogueInput : std::uint8_t { scale_a, scale_b, scale_c, scale_d, alpha_vector, bias };
inline constexpr std::size_t kEpilogueInputCount = 6;

// The values that the epilogue reads. E is an input only in a gradient. Values that the problem does not use
// are never asked for.
class EpilogueInputs {
 public:
  virtual ~EpilogueInputs() = default;

  [[nodiscard]] virtual double c(std::int64_t batch, std::int64_t m, std::int64_t n) const = 0;
  [[nodiscard]] virtual double e(std::int64_t batch, std::int64_t m, std::int64_t n) const = 0;
  // Few problems have a gate, so only the inputs of those need to give one.
  [[nodiscard]] virtual double gate(std::int64_t /*batch*/, std::int64_t /*m*/, std::int64_t /*n*/) const {
    return 0;
  }
  [[nodiscard]] virtual double epilogue_input(EpilogueInput input, std::int64_t index) const = 0;
};

// The values of all of a problem's inputs.
class Inputs : public EpilogueInputs {
 public:
  // The elements of one row from `first_k` on, as the matrix instruction takes them, before block scales.
  // One that is rounded at random has its mean.
  virtual void operand_row(Side side, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                           std::span<double> values) const = 0;
  [[nodiscard]] virtual double block_scale(Side side, std::int64_t batch, std::int64_t row,
                                           std::int64_t block) const = 0;
};

// A patch's elements, M fastest.
using PatchValues = std::vector<double>;

// A patch of op(A) op(B), block scales included.
PatchValues reference_product(const Problem& problem, const Inputs& inputs, const Patch& patch);

// How far the epilogue is taken: up to the activation, as for E; through it, as for amax; or to D, with
// its scale and its gate.
enum class EpilogueStage : std::uint8_t { summed, activated, scaled };

// A patch of D, not yet rounded to its type, from that patch of the product.
PatchValues apply_epilogue(const ProblemType& type, const EpilogueArguments& arguments,
                           const EpilogueInputs& inputs, const Patch& patch, PatchValues product,
                           EpilogueStage stage = EpilogueStage::scaled);

// The value at `x` of the activation that applies.
double activated(const Epilogue& epilogue, const EpilogueArguments& arguments, double x);

// The activation that applies: the one compiled in, or the one chosen at launch.
Activation activation_of(const Epilogue& epilogue, const EpilogueArguments& arguments);

}  // namespace heddle
