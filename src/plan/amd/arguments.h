// The arguments of an AMD kernel, in TensileLite's order. The generator reads them at these offsets and the
// run time writes them there.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/solution.h"

namespace heddle {

// The tensors that have a pointer and strides among the arguments.
enum class Buffer : std::uint8_t { d, c, a, b, block_scale_a, block_scale_b };

enum class Field : std::uint8_t {
  gemm_count,  // bits 0-29; bits 30-31 say where the arguments are
  split_word,  // GlobalSplitU and StaggerU
  order_word,  // WorkGroupMapping and its chiplet remapping
  workgroups,
  m,
  n,
  batch,
  k,
  pointer,  // these three are of a Buffer; strides count elements
  leading_stride,
  batch_stride,
  alpha,  // in the compute type, in at least four bytes
  beta,
  scale_a,
  scale_b,
  scale_c,
  scale_d,
  alpha_vector,
  bias,
  bias_type,  // TensileLite's number for it
  bias_stride,
  factor_axis,  // 0 for M, 1 for N
  activation_alpha,
  activation_beta,
  activation,
};

struct Argument {
  Field field;
  Buffer buffer = Buffer::d;
  bool is_pointer = false;
  int offset = 0;
  int bytes = 4;
  std::string name;
};

// A range of bits in split_word or order_word.
struct BitField {
  int first;
  int count;
};

inline constexpr BitField kSplitCount{0, 14};
inline constexpr BitField kSplitRoundRobin{14, 1};
inline constexpr BitField kSplitCoalesced{15, 1};
inline constexpr BitField kStaggerCount{16, 8};
inline constexpr BitField kStaggerShift{24, 5};
inline constexpr BitField kStaggerMapping{29, 3};
inline constexpr BitField kBandHeight{0, 16};  // signed
inline constexpr BitField kChiplets{16, 6};
inline constexpr BitField kChipletGroup{22, 10};

// Packed with no padding.
std::vector<Argument> kernel_arguments(const ProblemType& type);

}  // namespace heddle
