// The Gemm of the emulator and that of a HIP device.
#pragma once

#include "runtime/gemm.h"

namespace heddle::runtime {

std::unique_ptr<Gemm> make_emulator_gemm(const select::Request& request);
std::unique_ptr<Gemm> make_hip_gemm(int ordinal, select::Request request);

}  // namespace heddle::runtime
