// What happens to a finished dot product. The reference and every code generator read this one description:
//
//   D = scale_d * activation(alpha * alpha_vector * scale_a * scale_b * AB + beta * scale_c * C + bias)
#pragma once

#include <cstdint>
#include <vector>

#include "problem/data_type.h"

namespace heddle {

// The values are those of TensileLite's activation argument.
enum class Activation : std::uint8_t {
  none,
  abs,
  clipped_relu,
  gelu,  // the tanh form
  leaky_relu,
  relu,
  sigmoid,
  tanh,
  dgelu,
  scaled_gelu,
  silu,
};

// Which index of D a vector runs along; `either` is chosen at launch.
enum class VectorAxis : std::uint8_t { none, m, n, either };

// A vector scale has one value for each row of op(A), or for each column of op(B).
enum class Scaling : std::uint8_t { none, scalar, vector };

struct Epilogue {
  Scaling scale_a = Scaling::none;
  Scaling scale_b = Scaling::none;
  bool scale_cd = false;
  VectorAxis alpha_vector = VectorAxis::none;
  VectorAxis bias = VectorAxis::none;
  std::vector<DataType> bias_types;  // those a launch may choose from
  Activation activation = Activation::none;
  bool any_activation = false;  // chosen at launch instead

  bool operator==(const Epilogue&) const = default;
};

}  // namespace heddle
