// Works out how many workgroups a compute unit holds at once.
#pragma once

#include <algorithm>

#include "amd/target/target.h"
#include "support/math.h"

namespace heddle::amd {

// A workgroup has `waves` waves, each with `registers` vector registers of both files. 0 if none fits.
inline int resident_workgroups(const Hardware& gpu, int waves, int registers, int lds_bytes) {
  const int per_simd =
      std::min(gpu.simd_waves, gpu.simd_file / round_up(std::max(registers, 1), gpu.vgpr_unit));
  return std::min(per_simd * kSimdsPerComputeUnit / waves,
                  gpu.lds_file_bytes / round_up(std::max(lds_bytes, 1), gpu.lds_unit_bytes));
}

}  // namespace heddle::amd
