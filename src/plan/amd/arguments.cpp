#include "plan/amd/arguments.h"

#include <algorithm>

namespace heddle {
namespace {

class ArgumentList {
 public:
  void value(Field field, std::string name, int bytes = 4, Buffer buffer = Buffer::d) {
    list.push_back({field, buffer, false, offset_, bytes, std::move(name)});
    offset_ += bytes;
  }
  void pointer(Field field, std::string name, Buffer buffer = Buffer::d) {
    value(field, std::move(name), 8, buffer);
    list.back().is_pointer = true;
  }

  std::vector<Argument> list;

 private:
  int offset_ = 0;
};

void add_buffers(ArgumentList& arguments, const ProblemType& type) {
  std::vector<std::pair<Buffer, std::string>> buffers = {
      {Buffer::d, "D"}, {Buffer::c, "C"}, {Buffer::a, "A"}};
  if (type.operands[kA].scale_block != 0) buffers.emplace_back(Buffer::block_scale_a, "MXSA");
  buffers.emplace_back(Buffer::b, "B");
  if (type.operands[kB].scale_block != 0) buffers.emplace_back(Buffer::block_scale_b, "MXSB");
  for (const auto& [buffer, name] : buffers) arguments.pointer(Field::pointer, name, buffer);
  for (const auto& [buffer, name] : buffers) {
    arguments.value(Field::leading_stride, "leading_stride_" + name, 4, buffer);
    if (type.batched) arguments.value(Field::batch_stride, "batch_stride_" + name, 4, buffer);
  }
}

void add_epilogue(ArgumentList& arguments, const Epilogue& epilogue, int scalar_bytes) {
  if (epilogue.scale_a != Scaling::none || epilogue.scale_b != Scaling::none) {
    arguments.pointer(Field::scale_a, "scale_A");
    arguments.pointer(Field::scale_b, "scale_B");
  }
  if (epilogue.scale_cd) {
    arguments.pointer(Field::scale_c, "scale_C");
    arguments.pointer(Field::scale_d, "scale_D");
  }
  if (epilogue.alpha_vector != VectorAxis::none) arguments.pointer(Field::alpha_vector, "alpha_vector");
  if (epilogue.bias != VectorAxis::none) {
    arguments.pointer(Field::bias, "bias");
    arguments.value(Field::bias_type, "bias_type");
    arguments.value(Field::bias_stride, "bias_stride");
  }
  if (epilogue.bias == VectorAxis::either || epilogue.alpha_vector == VectorAxis::either) {
    arguments.value(Field::factor_axis, "factor_axis");
  }
  if (epilogue.any_activation || epilogue.activation != Activation::none) {
    arguments.value(Field::activation_alpha, "activation_alpha", scalar_bytes);
    arguments.value(Field::activation_beta, "activation_beta", scalar_bytes);
    if (epilogue.any_activation) arguments.value(Field::activation, "activation");
  }
}

}  // namespace

std::vector<Argument> kernel_arguments(const ProblemType& type) {
  ArgumentList arguments;
  arguments.value(Field::gemm_count, "gemm_count");
  arguments.value(Field::split_word, "split_word");
  arguments.value(Field::order_word, "order_word");
  arguments.value(Field::workgroups, "workgroups");
  arguments.value(Field::m, "M");
  arguments.value(Field::n, "N");
  if (type.batched) arguments.value(Field::batch, "batch");
  arguments.value(Field::k, "K");
  add_buffers(arguments, type);
  const int scalar_bytes = std::max(4, bits(type.compute) / 8);
  arguments.value(Field::alpha, "alpha", scalar_bytes);
  if (type.use_beta) arguments.value(Field::beta, "beta", scalar_bytes);
  add_epilogue(arguments, type.epilogue, scalar_bytes);
  return std::move(arguments.list);
}

}  // namespace heddle
