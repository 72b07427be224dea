// Translates the structs of heddle.h into Heddle's own values. A field that is out of range throws an
// InputError that names it.
#pragma once

#include <cstddef>

#include "heddle/heddle.h"
#include "runtime/experts.h"
#include "runtime/gemm.h"
#include "weights/pack.h"

namespace heddle::capi {

// The caller's struct, with the fields that its header lacked.
heddle_problem completed(const heddle_problem* given);
heddle_arguments completed(const heddle_arguments* given);
heddle_stored_weight completed(const heddle_stored_weight* given);
heddle_expert_layer completed(const heddle_expert_layer* given);
heddle_expert_arguments completed(const heddle_expert_arguments* given);

DeviceId device_from(int device, int ordinal);
Product product_from(const heddle_problem& given);
Request request_from(const heddle_problem& given, const DeviceId& device, const Product& product);
Call call_from(const heddle_arguments& given, const Gemm& gemm);
ExpertsRequest request_from(const heddle_expert_layer& given);
ExpertsCall call_from(const heddle_expert_arguments& given, const Experts& experts);
Settings settings_from(const char* solution);
std::vector<weights::HostTensor> tensors_from(const heddle_stored_weight& given);
void describe(const weights::Packer& packer, heddle_weight* weight);

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace heddle::capi
