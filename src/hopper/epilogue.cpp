#include "hopper/epilogue.h"

#include "hopper/activation.h"
#include "support/math.h"

namespace heddle::hopper {
namespace {

Side side_of(VectorAxis axis) { return axis == VectorAxis::m ? kA : kB; }

}  // namespace

EpilogueEmitter::EpilogueEmitter(Kernel& kernel)
    : kernel_(kernel), alpha_(kernel.load(kArguments.alpha)), beta_(kernel.load(kArguments.beta)) {
  const Epilogue& epilogue = kernel.plan.type.epilogue;
  const auto scalar = [&](const std::uint64_t& address) {
    return kernel.make(Type::f32, "ld.global.f32", {at(kernel.load(address))});
  };
  for (const Side side : kSides) {
    const Scaling scaling = side == kA ? epilogue.scale_a : epilogue.scale_b;
    if (scaling == Scaling::scalar) alpha_ = alpha_ * scalar(kArguments.scales[side]);
    if (scaling == Scaling::vector) factors_.push_back({side, DataType::f32, &kArguments.scales[side]});
  }
  if (epilogue.alpha_vector != VectorAxis::none) {
    factors_.push_back({side_of(epilogue.alpha_vector), DataType::f32, &kArguments.alpha_vector});
  }
  if (epilogue.bias != VectorAxis::none) {
    addends_.push_back({side_of(epilogue.bias), epilogue.bias_types.front(), &kArguments.bias,
                        &kArguments.bias_batch_bytes});
  }
  if (epilogue.scale_cd) {
    beta_ = beta_ * scalar(kArguments.scale_c);
    scale_d_ = scalar(kArguments.scale_d);
  }
}

void EpilogueEmitter::prefetch(const Thread& thread, const PerSide<Reg>& origin, const Reg& batch) {
  for (const auto* vectors : {&factors_, &addends_}) {
    for (const Vector& vector : *vectors) {
      const Reg index =
          origin[vector.side] + thread.lane * ceil_div(kernel_.plan.tile[vector.side], kWarpThreads);
      kernel_.emit_if(index < kernel_.load(kArguments.rows[vector.side]), "prefetch.global.L1",
                      {at(address_of(vector, index, batch))});
    }
  }
}

void EpilogueEmitter::apply(const Fragment& fragment) {
  const ProblemType& type = kernel_.plan.type;
  const auto scale = [&](const Reg& factor) {
    for (const Element& element : fragment.elements) element.value.set(element.value * factor);
  };
  kernel_.when(!equal(alpha_, 1.0F), [&] { scale(alpha_); });
  for (const Vector& vector : factors_) combine(fragment, vector, "mul.f32");
  // With beta 0, C is not read: it may be absent, or full of NaN.
  if (type.use_beta) kernel_.when(!equal(kernel_.load(kArguments.beta), 0.0F), [&] { add_c(fragment); });
  for (const Vector& vector : addends_) combine(fragment, vector, "add.f32");
  if (type.epilogue.activation != Activation::none) {
    for (const Element& element : fragment.elements)
      element.value.set(activate(kernel_, type.epilogue.activation, element.value));
  }
  if (scale_d_.exists()) scale(scale_d_);
}

Reg EpilogueEmitter::address_of(const Vector& vector, const Reg& index, const Reg& batch) {
  const Reg address = kernel_.load(*vector.address) + widen(index) * bytes(vector.type);
  return vector.batch_bytes == nullptr ? address : address + widen(batch) * kernel_.load(*vector.batch_bytes);
}

void EpilogueEmitter::combine(const Fragment& fragment, const Vector& vector, std::string_view opcode) {
  const Reg first = address_of(vector, fragment.first[vector.side], fragment.batch);
  std::map<int, Reg> loaded;
  for (const Element& element : fragment.elements) {
    const int offset = element.offset[vector.side];
    Reg& value = loaded[offset];
    if (!value.exists()) {
      value = load_float(at(first, offset * bytes(vector.type)), vector.type,
                         is_inside(fragment, vector.side, offset));
    }
    kernel_.emit(opcode, {element.value, element.value, value});
  }
}

void EpilogueEmitter::add_c(const Fragment& fragment) {
  const DataType type = kernel_.plan.type.output;
  ElementAddresses addresses(kernel_, fragment, kArguments.c, type);
  for (const Element& element : fragment.elements) {
    const Reg c = load_float(addresses.of(element), type, is_inside(fragment, element.offset));
    element.value.set(fma(c, beta_, element.value));
  }
}

}  // namespace heddle::hopper
