// Lists the arguments of an AMD kernel, in TensileLite's order. The generator reads them at these offsets,
// and a launch writes them there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "amd/parameters/solution.h"

namespace heddle::amd {

// The tensors that have a pointer and strides among the arguments.
enum class Buffer : std::uint8_t { d, c, a, b, block_scale_a, block_scale_b, e, workspace, metadata, gate };

enum class Field : std::uint8_t {
  gemm_count,  // bits 0-29; bits 30-31 are an ArgumentPlace
  split_word,  // GlobalSplitU and StaggerU
  order_word,  // WorkGroupMapping and its chiplet remapping
  workgroups,
  m,
  n,
  batch,
  k,
  pointer,  // these four are of a Buffer; strides count elements
  leading_stride,
  batch_stride,
  batch_offset,  // bytes to add to each pointer of a Buffer that is given as a list
  alpha,         // in the compute type, in at least four bytes
  beta,
  scale_a,  // a null scale or alpha vector is 1, and a null bias 0
  scale_b,
  scale_c,
  scale_d,
  alpha_vector,
  bias,
  unrounded,  // null, or a dense copy of D in the working type, from which a helper sums the bias gradient
  bias_type,  // TensileLite's number for it
  bias_stride,
  gate_type,    // as bias_type
  factor_axis,  // 0 for M, 1 for N
  activation_alpha,
  activation_beta,
  activation,
  amax,
  amax_flags,
  rounding_seed,
  flags,    // words that are 0 before and after a launch
  final_d,  // the real D of a kernel that sums_own_parts, whose D argument is the workspace
  splits,   // how many arrays of partial sums a reduction adds
  lists,    // not 0 if a reduction's D and C are lists
  unused,   // TensileLite's kernels read it and Heddle's do not

  // Stream-K. A step is DepthU of K.
  tile_steps,
  queue_items,
  queue_tiles,  // the tiles that are cut into pieces, and kQueueBit
  share_steps,
  stream_grid,
  shared_tiles,
  // The same words when work is drawn from a queue.
  queue_pieces = share_steps,
  piece_steps = stream_grid,
};

inline constexpr int kQueueBit = 1 << 30;

struct Argument {
  Field field;
  Buffer buffer = Buffer::d;
  bool is_pointer = false;
  int offset = 0;
  int bytes = 4;
  std::string name;
};

// A range of bits in split_word or order_word. It is empty in a KernArgsVersion that lacks it.
struct BitField {
  int first = 0;
  int count = 0;
};

struct ArgumentBits {
  BitField splits{0, 14};
  BitField round_robin{14, 1};
  BitField coalesced{15, 1};
  BitField stagger_count{16, 8};
  BitField stagger_shift{24, 5};
  BitField stagger_mapping{29, 3};
  Field band_word = Field::order_word;
  BitField band{0, 16};
  bool band_is_signed = true;
  BitField chiplets{16, 6};
  BitField chiplet_group{22, 10};
};

ArgumentBits argument_bits(int version);

// The GEMM kernel's arguments. Like the two lists below, they are packed with no padding.
std::vector<Argument> kernel_arguments(const ProblemType& type, const Solution& solution);
// The split-K reduction kernel's arguments.
std::vector<Argument> reduction_arguments(const ProblemType& type, Launcher launcher);
// The arguments of the kernel that sums a matrix's rows into the bias gradient. It calls that matrix A.
std::vector<Argument> row_sum_arguments(Launcher launcher);

// A grouped launch may have its problems in device memory. The header, which ends ahead of M, is then
// followed by three pointers: to the problems, to flags and to a workspace.
enum class ArgumentPlace : std::uint8_t {
  inline_one,
  packed,   // a word for each problem, and then for each the arguments that follow the header
  records,  // hipBLASLt's UserArguments
  lists,    // one problem, inline, whose D, C, A and B each point to a pointer for each batch
};

inline constexpr int kArgumentPlaceShift = 30;
inline constexpr int kRecordBytes = 196;

int header_bytes(const std::vector<Argument>& arguments);
// The argument's offset in a record, or -1 if records lack it.
int record_offset(const Argument& argument);
// Why a group of this type cannot come as records, or nothing if it can.
std::optional<std::string> why_not_in_records(const ProblemType& type);

}  // namespace heddle::amd
