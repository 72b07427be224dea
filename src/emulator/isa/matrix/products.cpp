#include "emulator/isa/matrix/products.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "emulator/isa/floats.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define HEDDLE_FOR_EACH_HOST __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define HEDDLE_FOR_EACH_HOST
#endif

namespace heddle::emulator::matrix {
namespace {

constexpr int kWidth = 8;
using Floats = float __attribute__((vector_size(4 * kWidth)));
using Words = u32 __attribute__((vector_size(4 * kWidth)));

float narrow_value(Element element, unsigned code) {
  constexpr FloatFormat kE5M3{5, 3, 15, FloatFormat::Specials::nan_only};
  switch (element) {
    case Element::i8: return static_cast<std::int8_t>(code);
    case Element::u8: return code;
    case Element::i4: return static_cast<float>(sign_extend(code, 4));
    case Element::u4: return code;
    case Element::e4m3: return decode_float(kE4M3, code);
    case Element::e5m2: return decode_float(kE5M2, code);
    case Element::e4m3_fnuz: return decode_float(kE4M3Fnuz, code);
    case Element::e5m2_fnuz: return decode_float(kE5M2Fnuz, code);
    case Element::e2m3: return decode_float(kE2M3, code);
    case Element::e3m2: return decode_float(kE3M2, code);
    case Element::e2m1: return decode_float(kE2M1, code);
    case Element::e5m3: return decode_float(kE5M3, code);
    case Element::e8m0: return code == 0xFF ? NAN : std::ldexp(1.0F, static_cast<int>(code) - 127);
    default: return NAN;
  }
}

HEDDLE_FOR_EACH_HOST void unpack_halves(Element element, const u32* words, int lanes, float* items) {
  for (int lane = 0; lane < lanes; lane += kWidth) {
    Words pairs;
    std::memcpy(&pairs, words + lane, sizeof pairs);
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      Words bits = half == 0 ? pairs << 16 : pairs & 0xFFFF0000;
      if (element == Element::f16) {
        // Moved under f32's exponent and rebiased by a product, which also normalises denormals.
        const Words magnitude = (bits & 0x7FFF0000) >> 3;
        const auto finite = reinterpret_cast<Words>(reinterpret_cast<Floats>(magnitude) * 0x1p112F);
        const auto special = reinterpret_cast<Words>(magnitude >= 0x0F800000) & 0x7F800000;
        bits = (bits & 0x80000000) | finite | special;
      }
      std::memcpy(items + half * lanes + lane, &bits, sizeof bits);
    }
  }
}

void unpack_narrow(const Factor& factor, const u32* registers, int lanes, float* items) {
  const float* values = element_values(factor.element).data();
  const int bits = element_bits(factor.element);
  const u32 mask = (1U << bits) - 1;
  for (int start = 0; start < 32 * factor.registers; start += bits, items += lanes) {
    const u32* words = registers + start / 32 * lanes;
    const int shift = start % 32;
    if (shift + bits <= 32) {
#pragma GCC unroll 8
      for (int lane = 0; lane < lanes; ++lane) items[lane] = values[(words[lane] >> shift) & mask];
    } else {
      for (int lane = 0; lane < lanes; ++lane) {
        items[lane] = values[((words[lane] >> shift) | (words[lanes + lane] << (32 - shift))) & mask];
      }
    }
  }
}

// Sums a strip of 4 rows by 16 columns, which fill half of AVX2's or NEON's registers.
HEDDLE_FOR_EACH_HOST void sum_strip(FactorVectors a, FactorVectors b, int edge, int depth, float* sums) {
  Floats left[4] = {};
  Floats right[4] = {};
  for (int k = 0; k < depth; ++k) {
    const float* rows = a.items + a.offsets[k];
    Floats b_left;
    Floats b_right;
    std::memcpy(&b_left, b.items + b.offsets[k], sizeof b_left);
    std::memcpy(&b_right, b.items + b.offsets[k] + kWidth, sizeof b_right);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      left[i] += rows[i] * b_left;
      right[i] += rows[i] * b_right;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const Floats low = left[i];
    const Floats high = right[i];
    std::memcpy(sums + i * edge, &low, sizeof low);
    std::memcpy(sums + i * edge + kWidth, &high, sizeof high);
  }
}

template <typename T>
[[gnu::always_inline]] inline void chain(const T* a, const T* b, int stride, int edge, int depth, T* sums) {
  for (int i = 0; i < edge; ++i) {
    for (int j = 0; j < edge; j += 4) {
      T four[4];
      std::memcpy(four, sums + i * edge + j, sizeof four);
      for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 4
        for (int n = 0; n < 4; ++n) four[n] = std::fma(a[k * stride + i], b[k * stride + j + n], four[n]);
      }
      std::memcpy(sums + i * edge + j, four, sizeof four);
    }
  }
}

HEDDLE_FOR_EACH_HOST void chain_floats(const float* a, const float* b, int stride, int edge, int depth,
                                       float* sums) {
  chain(a, b, stride, edge, depth, sums);
}

HEDDLE_FOR_EACH_HOST void chain_doubles(const double* a, const double* b, int stride, int edge, int depth,
                                        double* sums) {
  chain(a, b, stride, edge, depth, sums);
}

}  // namespace

const std::array<float, 256>& element_values(Element element) {
  constexpr int kFormats = static_cast<int>(Element::e5m3) + 1;
  static const auto tables = [] {
    std::array<std::array<float, 256>, kFormats> all{};
    for (int format = 0; format < kFormats; ++format) {
      for (unsigned code = 0; code < 256; ++code)
        all[format][code] = narrow_value(static_cast<Element>(format), code);
    }
    return all;
  }();
  return tables[static_cast<int>(element)];
}

void chain_products(const float* a, const float* b, int stride, int edge, int depth, float* sums) {
  chain_floats(a, b, stride, edge, depth, sums);
}

void chain_products(const double* a, const double* b, int stride, int edge, int depth, double* sums) {
  chain_doubles(a, b, stride, edge, depth, sums);
}

void unpack_factor(const Factor& factor, const u32* registers, int lanes, float* items) {
  const int bits = element_bits(factor.element);
  if (bits < 16) return unpack_narrow(factor, registers, lanes, items);
  const u32 kept = factor.element == Element::xf32 ? 0xFFFFE000 : 0xFFFFFFFF;
  for (int index = 0; index < factor.registers; ++index) {
    const u32* words = registers + index * lanes;
    if (bits == 16) {
      unpack_halves(factor.element, words, lanes, items + 2 * index * lanes);
    } else {
      for (int lane = 0; lane < lanes; ++lane)
        items[index * lanes + lane] = std::bit_cast<float>(words[lane] & kept);
    }
  }
}

void sum_outer_products(FactorVectors a, FactorVectors b, int edge, int depth, float* sums) {
  if (edge == 4) {
    std::fill_n(sums, 16, 0.0F);
    for (int k = 0; k < depth; ++k) {
      for (int n = 0; n < 16; ++n) sums[n] += a.items[a.offsets[k] + n / 4] * b.items[b.offsets[k] + n % 4];
    }
    return;
  }
  for (int i = 0; i < edge; i += 4) {
    for (int j = 0; j < edge; j += 2 * kWidth) {
      sum_strip({a.items + i, a.offsets}, {b.items + j, b.offsets}, edge, depth, sums + i * edge + j);
    }
  }
}

}  // namespace heddle::emulator::matrix
