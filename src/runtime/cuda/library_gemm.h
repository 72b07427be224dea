// cuda::Gemm as a runtime::Gemm.
#pragma once

#include "runtime/gemm.h"

namespace heddle::runtime {

std::unique_ptr<Gemm> make_cuda_gemm(int ordinal, select::Request request, int alignment);

}  // namespace heddle::runtime
