#include "amd/plan/arguments.h"

#include <algorithm>
#include <array>

#include "amd/plan/release.h"
#include "amd/plan/split.h"

namespace heddle::amd {
namespace {

class ArgumentList {
 public:
  explicit ArgumentList(const ProblemType& type)
      : type_(type), epilogue_(type.epilogue), scalar_bytes_(std::max(4, bits(type.compute) / 8)) {}

  void value(Field field, std::string name, int bytes = 4, Buffer buffer = Buffer::d) {
    list.push_back({field, buffer, false, offset_, bytes, std::move(name)});
    offset_ += bytes;
  }
  void pointer(Field field, std::string name, Buffer buffer = Buffer::d) {
    value(field, std::move(name), 8, buffer);
    list.back().is_pointer = true;
  }
  void pointers(const std::vector<Buffer>& buffers) {
    for (const Buffer buffer : buffers) pointer(Field::pointer, name_of(buffer), buffer);
  }
  void strides(const std::vector<Buffer>& buffers) {
    for (const Buffer buffer : buffers) {
      value(Field::leading_stride, "leading_stride_" + name_of(buffer), 4, buffer);
      if (type_.batched) value(Field::batch_stride, "batch_stride_" + name_of(buffer), 4, buffer);
    }
  }
  void batch_offsets(const std::vector<Buffer>& buffers) {
    for (const Buffer buffer : buffers)
      value(Field::batch_offset, "batch_offset_" + name_of(buffer), 8, buffer);
  }
  void align_for_pointer() {
    if (offset_ % 8 != 0) value(Field::unused, "padding");
  }
  void sizes() {
    value(Field::m, "M");
    value(Field::n, "N");
    if (type_.batched) value(Field::batch, "batch");
  }
  void alpha_and_beta(bool with_beta) {
    value(Field::alpha, "alpha", scalar_bytes_);
    if (with_beta) value(Field::beta, "beta", scalar_bytes_);
  }
  void scales() {
    if (epilogue_.scale_a != Scaling::none || epilogue_.scale_b != Scaling::none) {
      pointer(Field::scale_a, "scale_A");
      pointer(Field::scale_b, "scale_B");
    }
    if (epilogue_.scale_cd) {
      pointer(Field::scale_c, "scale_C");
      pointer(Field::scale_d, "scale_D");
    }
    if (epilogue_.alpha_vector != VectorAxis::none || epilogue_.device_alpha)
      pointer(Field::alpha_vector, "alpha_vector");
  }
  void gate() {
    if (!epilogue_.has_gate()) return;
    pointers({Buffer::gate});
    value(Field::gate_type, "gate_type");
    strides({Buffer::gate});
  }
  void rounding_seed(const Release& release) {
    if (type_.stochastic_rounding && release.passes_seed) value(Field::rounding_seed, "rounding_seed");
  }
  void activation() {
    if (!epilogue_.activates()) return;
    value(Field::activation_alpha, "activation_alpha", scalar_bytes_);
    value(Field::activation_beta, "activation_beta", scalar_bytes_);
    if (epilogue_.any_activation) value(Field::activation, "activation");
  }
  void amax() {
    if (!epilogue_.amax) return;
    pointer(Field::amax, "amax");
    pointer(Field::unused, "amax_workspace");
    pointer(Field::amax_flags, "amax_flags");
  }
  void epilogue(const Solution& solution) {
    scales();
    if (keeps_unrounded(type_, solution)) {
      pointer(Field::unrounded, "unrounded_D");
    } else if (epilogue_.bias != VectorAxis::none) {
      pointer(Field::bias, "bias");
    }
    if (epilogue_.adds_bias() || (epilogue_.sums_bias() && epilogue_.bias_source != BiasSource::d)) {
      value(Field::bias_type, "bias_type");
      value(Field::bias_stride, "bias_stride");
    }
    gate();
    if (epilogue_.bias == VectorAxis::either || epilogue_.alpha_vector == VectorAxis::either) {
      value(Field::factor_axis, "factor_axis");
    }
    if (epilogue_.auxiliary) {
      pointers({Buffer::e});
      strides({Buffer::e});
    }
    activation();
    amax();
  }

  std::vector<Argument> list;

 private:
  static std::string name_of(Buffer buffer) {
    constexpr std::array kNames = {"D", "C", "A", "B", "MXSA", "MXSB", "E", "workspace", "metadata", "gate"};
    return kNames.at(static_cast<int>(buffer));
  }

  const ProblemType& type_;
  const Epilogue& epilogue_;
  int scalar_bytes_;
  int offset_ = 0;
};

std::vector<Buffer> operand_buffers(const ProblemType& type) {
  std::vector<Buffer> buffers = {Buffer::a};
  if (type.operands[kA].scale_block != 0) buffers.push_back(Buffer::block_scale_a);
  buffers.push_back(Buffer::b);
  if (type.operands[kB].scale_block != 0) buffers.push_back(Buffer::block_scale_b);
  return buffers;
}

// The unused words stand for divisions and totals that Heddle's kernels work out themselves.
void add_long_stream_k(ArgumentList& arguments, int mode) {
  for (const char* name : {"tiles_M_multiplier", "tiles_M_shift"}) arguments.value(Field::unused, name);
  arguments.value(Field::tile_steps, "tile_steps");
  for (const char* name :
       {"steps_multiplier", "steps_shift", "tiles_multiplier", "tiles_shift", "all_steps"}) {
    arguments.value(Field::unused, name);
  }
  arguments.value(Field::share_steps, "share_steps");
  if (mode == 1) return;
  arguments.value(Field::stream_grid, "grid");
  arguments.value(Field::shared_tiles, "shared_tiles");
  arguments.value(Field::unused, "extra_steps");
}

void add_short_stream_k(ArgumentList& arguments, const Solution& solution, StreamKWords words) {
  arguments.value(Field::tile_steps, "tile_steps");
  if (solution.stream_k_whole_tiles != 0 && solution.kern_args_version == 3)
    return arguments.value(Field::stream_grid, "grid");
  arguments.value(Field::queue_items, "queue_items");
  arguments.value(Field::queue_tiles, "queue_tiles");
  if (words == StreamKWords::seven) arguments.value(Field::unused, "all_steps");
  arguments.value(Field::share_steps, "share_steps_or_pieces");
  if (solution.stream_k == 1) return;
  arguments.value(Field::stream_grid, "grid_or_piece_steps");
  arguments.value(Field::shared_tiles, "shared_tiles_or_grid");
}

}  // namespace

ArgumentBits argument_bits(int version) {
  ArgumentBits bits;
  if (version == 3) bits.splits.count = 12;
  if (version < 2) bits.round_robin = bits.coalesced = bits.chiplets = bits.chiplet_group = {};
  if (version == 1) bits.band.count = 32;
  if (version == 0) {
    bits.splits.count = 8;
    bits.band_word = Field::split_word;
    bits.band = {8, 8};
    bits.band_is_signed = false;
  }
  return bits;
}

std::vector<Argument> kernel_arguments(const ProblemType& type, const Solution& solution) {
  const int version = solution.kern_args_version;
  ArgumentList arguments(type);
  arguments.value(Field::gemm_count, "gemm_count");
  arguments.value(Field::split_word, "split_word");
  if (version > 0) {
    arguments.value(Field::order_word, "order_word");
    arguments.value(Field::workgroups, "workgroups");
  }
  arguments.sizes();
  arguments.value(Field::k, "K");

  const std::vector<Buffer> operands = operand_buffers(type);
  const std::vector<Buffer> results = {Buffer::d, Buffer::c};
  const std::vector<Buffer> metadata(type.operands[kA].sparse || type.operands[kB].sparse ? 1 : 0,
                                     Buffer::metadata);
  const bool streams = solution.stream_k != 0;
  const Release& release = release_of(solution.launcher);
  // Version 3 and the queue came with the six words.
  const StreamKWords words =
      version == 3 || solution.stream_k > 3 ? StreamKWords::six : release.stream_k_words;
  const bool short_words = streams && words != StreamKWords::twelve;
  const bool omits_slots = solution.stream_k_whole_tiles != 0 && (version == 3 || release.knows_whole_tiles);
  const bool has_slots = streams && solution.stream_k_atomic == 0 && !omits_slots;
  if (version == 3) {
    arguments.pointers(operands);
    arguments.strides(operands);
    arguments.strides(metadata);
    arguments.pointers(metadata);
    if (has_slots) arguments.pointer(Field::flags, "flags");
    if (short_words) add_short_stream_k(arguments, solution, words);
    arguments.alpha_and_beta(true);
    if (has_slots) arguments.pointers({Buffer::workspace});
    arguments.pointers(results);
    arguments.strides(results);
  } else {
    arguments.pointers(results);
    arguments.pointers(operands);
    arguments.pointers(metadata);
    if (has_slots) arguments.pointers({Buffer::workspace});
    if (has_slots) arguments.pointer(Field::flags, "flags");
    arguments.strides(results);
    arguments.strides(operands);
    arguments.strides(metadata);
    arguments.alpha_and_beta(type.use_beta);
    if (short_words) add_short_stream_k(arguments, solution, words);
  }
  arguments.epilogue(solution);
  if (sums_own_parts(solution)) {
    arguments.pointer(Field::final_d, "final_D");
    arguments.pointer(Field::flags, "flags");
    arguments.value(Field::unused, "split_sync");
  }
  if (streams && !short_words) add_long_stream_k(arguments, solution.stream_k);
  arguments.rounding_seed(release);
  if (release.takes_lists && !type.grouped)
    arguments.batch_offsets({Buffer::d, Buffer::c, Buffer::a, Buffer::b});
  return std::move(arguments.list);
}

std::vector<Argument> reduction_arguments(const ProblemType& type, Launcher launcher) {
  const Epilogue& epilogue = type.epilogue;
  const bool has_bias =
      epilogue.adds_bias() || (epilogue.sums_bias() && epilogue.bias_source != BiasSource::d);
  std::vector<Buffer> buffers = {Buffer::d, Buffer::workspace, Buffer::c};
  if (epilogue.auxiliary) buffers.insert(buffers.begin(), Buffer::e);
  ArgumentList arguments(type);
  arguments.pointers(buffers);
  if (has_bias) arguments.pointer(Field::bias, "bias");
  arguments.scales();
  arguments.alpha_and_beta(true);
  arguments.activation();
  arguments.strides(buffers);
  if (has_bias) arguments.value(Field::bias_stride, "bias_stride");
  arguments.sizes();
  arguments.value(Field::splits, "splits");
  const Release& release = release_of(launcher);
  if ((has_bias && epilogue.bias == VectorAxis::either) || epilogue.alpha_vector == VectorAxis::either ||
      (epilogue.alpha_vector != VectorAxis::none && release.always_passes_axis)) {
    arguments.value(Field::factor_axis, "factor_axis");
  }
  if (release.takes_lists) {
    arguments.value(Field::lists, "lists");
    arguments.value(Field::unused, "idle_threads");
    arguments.align_for_pointer();
    arguments.batch_offsets({Buffer::d, Buffer::c});
  }
  arguments.gate();
  arguments.amax();
  arguments.rounding_seed(release);
  return std::move(arguments.list);
}

std::vector<Argument> row_sum_arguments(Launcher launcher) {
  const ProblemType type;
  ArgumentList arguments(type);
  if (launcher != Launcher::heddle) {
    arguments.pointers({Buffer::a});
    arguments.pointer(Field::bias, "bias");
    arguments.value(Field::m, "rows");
    arguments.value(Field::k, "length");
    arguments.value(Field::leading_stride, "leading_stride_A", 4, Buffer::a);
    return std::move(arguments.list);
  }
  arguments.pointer(Field::bias, "bias");
  arguments.pointers({Buffer::a});
  arguments.strides({Buffer::a});
  arguments.value(Field::bias_stride, "bias_stride");
  arguments.value(Field::m, "rows");
  arguments.value(Field::k, "length");
  return std::move(arguments.list);
}

int header_bytes(const std::vector<Argument>& arguments) {
  return std::ranges::find(arguments, Field::m, &Argument::field)->offset;
}

int record_offset(const Argument& argument) {
  const int buffer = static_cast<int>(argument.buffer);
  const auto of_buffer = [&](int first, int of_e) {
    return argument.buffer == Buffer::e ? of_e : argument.buffer <= Buffer::b ? first + 8 * buffer : -1;
  };
  switch (argument.field) {
    case Field::m: return 0;
    case Field::n: return 4;
    case Field::batch: return 8;
    case Field::k: return 12;
    case Field::final_d:
    case Field::pointer: return of_buffer(16, 168);
    case Field::leading_stride: return of_buffer(48, 176);
    case Field::batch_stride: return of_buffer(52, 180);
    case Field::alpha: return 80;
    case Field::beta: return 96;
    case Field::scale_a: return 112;
    case Field::scale_b: return 120;
    case Field::scale_c: return 128;
    case Field::scale_d: return 136;
    case Field::alpha_vector: return 144;
    case Field::bias: return 152;
    case Field::bias_type: return 160;
    case Field::activation_alpha: return 184;
    case Field::activation_beta: return 188;
    case Field::activation: return 192;
    default: return -1;
  }
}

std::optional<std::string> why_not_in_records(const ProblemType& type) {
  if (type.operands[kA].scale_block != 0 || type.operands[kB].scale_block != 0)
    return "an argument record has no place for block scales";
  if (type.epilogue.activates() && bits(type.compute) > 32)
    return "an argument record has only 32 bits for each argument of the activation";
  return {};
}

}  // namespace heddle::amd
