// The sweep's inputs, and its check of a result on a sample of the elements.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace heddle::bench {

inline constexpr int kSamples = 1 << 16;

struct View {
  const void* data;
  std::int64_t row_stride;
  std::int64_t k_stride;
};

// N(0,1), as bf16 or e4m3.
void fill_inputs(void* data, std::int64_t bytes, bool fp8, cudaStream_t stream);

void compute_samples(View a, View b, std::int64_t m, std::int64_t n, std::int64_t k, bool fp8, float* samples,
                     cudaStream_t stream);

// `d` and the 64 elements after it held NaN before the product ran. `squares` gets two sums: of the squared
// errors, and of the squared samples.
void compare_samples(const void* d, std::int64_t count, const float* samples, float* squares,
                     cudaStream_t stream);

}  // namespace heddle::bench
