// cuda::Gemm as a runtime::Gemm.
#pragma once

#include "runtime/cuda/gemm.h"
#include "runtime/gemm.h"

namespace heddle::runtime {

cuda::Addresses addresses_of(const Call& call);

std::unique_ptr<Gemm> make_cuda_gemm(int ordinal, select::Request request, int alignment);

}  // namespace heddle::runtime
