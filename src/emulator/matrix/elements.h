// The number formats of matrix operands.
#pragma once

#include <array>
#include <cstdint>

#include "emulator/matrix/matrix.h"

namespace heddle::emulator::matrix {

constexpr int element_bits(Element element) {
  switch (element) {
    case Element::f64: return 64;
    case Element::f32:
    case Element::xf32:
    case Element::i32: return 32;
    case Element::f16:
    case Element::bf16: return 16;
    case Element::e2m3:
    case Element::e3m2: return 6;
    case Element::e2m1: return 4;
    default: return 8;
  }
}

// The value of each code of a format of at most 8 bits.
const std::array<float, 256>& element_values(Element element);

// The value of an f32, f16 or bf16 accumulator.
float accumulator_value(Element element, std::uint32_t code);

// The nearest f32, f16 or bf16, ties to even.
std::uint32_t accumulator_code(Element element, float value);

}  // namespace heddle::emulator::matrix
