// Packs a kernel's arguments into the bytes that a dispatch passes.
#include <algorithm>
#include <cstring>

#include "amd/launch/launch.h"
#include "amd/plan/release.h"
#include "amd/plan/split.h"
#include "problem/number.h"
#include "support/error.h"

namespace heddle::amd {
namespace {

std::uint32_t placed(BitField field, int value) {
  return (static_cast<std::uint32_t>(value) & ((std::uint64_t{1} << field.count) - 1)) << field.first;
}

std::uint32_t header_word(Field word, const ArgumentBits& bits, const WorkSplit& split) {
  const std::uint32_t band = word == bits.band_word ? placed(bits.band, split.band) : 0;
  if (word == Field::order_word)
    return band | placed(bits.chiplets, split.chiplets) | placed(bits.chiplet_group, split.chiplet_group);
  return band | placed(bits.splits, split.splits) | placed(bits.round_robin, split.round_robin) |
         placed(bits.coalesced, split.coalesced) | placed(bits.stagger_count, split.stagger_count) |
         placed(bits.stagger_shift, split.stagger_shift) |
         placed(bits.stagger_mapping, split.stagger_mapping);
}

std::pair<Address, Strides> tensor(const Call& call, const LaunchValues& values, Buffer buffer) {
  const Shape& shape = call.shape;
  switch (buffer) {
    case Buffer::d: return {call.d, shape.d};
    case Buffer::c: return {call.c, shape.c};
    case Buffer::a: return {call.operands[kA], shape.operands[kA]};
    case Buffer::b: return {call.operands[kB], shape.operands[kB]};
    case Buffer::block_scale_a: return {call.block_scales[kA], call.block_scale_strides[kA]};
    case Buffer::block_scale_b: return {call.block_scales[kB], call.block_scale_strides[kB]};
    case Buffer::metadata: return {call.metadata, call.metadata_strides};
    case Buffer::e: return {call.e, shape.e};
    case Buffer::gate: return {call.gate, shape.gate};
    case Buffer::workspace: return {values.workspace, {shape.m, shape.m * shape.n}};
  }
  throw InternalError("a buffer has no address");
}

// A 16-bit scalar fills both halves of its word.
std::uint64_t scalar(DataType type, double value) {
  return encode(type, value) * (bits(type) == 16 ? 0x10001 : 1);
}

std::uint64_t value_of(const Argument& argument, const Plan& plan, const Call& call,
                       const LaunchValues& values) {
  const EpilogueArguments& epilogue = call.arguments;
  const StreamSplit& stream = values.split.stream;
  const bool queue = stream.mode == 4;
  switch (argument.field) {
    case Field::gemm_count: return values.gemm_count;
    case Field::split_word:
    case Field::order_word:
      return header_word(argument.field, argument_bits(plan.solution.kern_args_version), values.split);
    case Field::workgroups: return values.workgroups;
    case Field::m: return call.shape.m;
    case Field::n: return call.shape.n;
    case Field::batch: return call.shape.batch;
    case Field::k: return call.shape.k;
    case Field::pointer: return tensor(call, values, argument.buffer).first;
    case Field::leading_stride: return tensor(call, values, argument.buffer).second.leading;
    case Field::batch_stride: return tensor(call, values, argument.buffer).second.batch;
    case Field::alpha: return scalar(plan.type.compute, epilogue.alpha);
    case Field::beta: return scalar(plan.type.compute, plan.type.use_beta ? epilogue.beta : 0);
    case Field::scale_a: return call.epilogue_input(EpilogueInput::scale_a);
    case Field::scale_b: return call.epilogue_input(EpilogueInput::scale_b);
    case Field::scale_c: return call.epilogue_input(EpilogueInput::scale_c);
    case Field::scale_d: return call.epilogue_input(EpilogueInput::scale_d);
    case Field::alpha_vector: return call.epilogue_input(EpilogueInput::alpha_vector);
    case Field::bias: return call.epilogue_input(EpilogueInput::bias);
    case Field::bias_type: return tensile_number(epilogue.bias_type);
    case Field::bias_stride:
      if (!sums_own_operand(plan.type, plan.solution)) return values.bias_stride;
      return call.shape.rows(plan.type.epilogue.bias_source == BiasSource::a ? kA : kB);
    case Field::gate_type: return tensile_number(epilogue.gate_type);
    case Field::rounding_seed: return call.rounding_seed;
    case Field::factor_axis: return epilogue.axis == VectorAxis::n ? 1 : 0;
    case Field::activation_alpha: return scalar(plan.type.compute, epilogue.activation_arguments[0]);
    case Field::activation_beta: return scalar(plan.type.compute, epilogue.activation_arguments[1]);
    case Field::activation: return activation_number(release_of(plan.solution.launcher), epilogue.activation);
    case Field::amax: return call.amax;
    case Field::amax_flags: return values.amax_flags;
    case Field::flags: return values.flags;
    case Field::final_d: return values.final_d;
    case Field::splits: return values.split.splits;
    case Field::batch_offset:
    case Field::unrounded:
    case Field::lists:
    case Field::unused: return 0;
    case Field::tile_steps: return stream.k_tiles;
    case Field::queue_items: return queue ? stream.items() : 0;
    case Field::queue_tiles:
      return queue ? stream.stream_k_tiles | (plan.solution.stream_k == 5 ? kQueueBit : 0) : 0;
    case Field::share_steps: return queue ? stream.pieces : stream.share;
    case Field::stream_grid: return queue ? stream.share : stream.workers;
    case Field::shared_tiles: return queue ? stream.workers : stream.stream_k_tiles;
  }
  throw InternalError("the argument {} has no value", argument.name);
}

void put(std::string& bytes, int offset, const Argument& argument, std::uint64_t value) {
  std::memcpy(&bytes[offset], &value, std::min<std::size_t>(argument.bytes, sizeof value));
}

// The imaginary part of alpha or beta is the second half of its argument.
void put_imaginary_part(std::string& bytes, const Argument& argument, const ProblemType& type,
                        const EpilogueArguments& epilogue) {
  const bool is_alpha = argument.field == Field::alpha;
  if (!is_alpha && (argument.field != Field::beta || !type.use_beta)) return;
  const std::uint64_t code =
      encode(type.compute, is_alpha ? epilogue.alpha_imaginary : epilogue.beta_imaginary);
  std::memcpy(&bytes[argument.offset + argument.bytes / 2], &code, argument.bytes / 2);
}

}  // namespace

std::string pack_arguments(const Plan& plan, const Call& call, const LaunchValues& values) {
  std::string bytes(plan.argument_bytes(), '\0');
  for (const Argument& argument : plan.arguments) {
    put(bytes, argument.offset, argument, value_of(argument, plan, call, values));
    if (is_complex(plan.type.compute)) put_imaginary_part(bytes, argument, plan.type, call.arguments);
  }
  return bytes;
}

std::string pack_record(const Plan& plan, const Call& call) {
  std::string bytes(kRecordBytes, '\0');
  for (const Argument& argument : plan.arguments) {
    if (const int offset = record_offset(argument); offset >= 0) {
      put(bytes, offset, argument, value_of(argument, plan, call, {.final_d = call.d}));
    }
  }
  return bytes;
}

}  // namespace heddle::amd
