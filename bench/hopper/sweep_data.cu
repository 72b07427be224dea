#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include "sweep_data.h"

namespace heddle::bench {
namespace {

__device__ std::uint32_t mix(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return (x ^ x >> 31) >> 8;
}

template <typename T>
__global__ void fill_normal(T* values, std::int64_t count) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    values[i] = T(sqrtf(-2 * logf((mix(2 * i + 1) + 1.0F) * 0x1p-32F)) * cospif(mix(2 * i + 2) * 0x1p-31F));
  }
}

// A warp computes one sampled element.
template <typename T>
__global__ void sample_product(View a, View b, std::int64_t m, std::int64_t n, std::int64_t k, float* expected) {
  const std::int64_t element = mix(blockIdx.x + 1) % (m * n);
  float sum = 0;
  for (std::int64_t i = threadIdx.x; i < k; i += 32) {
    sum += float(static_cast<const T*>(a.data)[element % m * a.row_stride + i * a.k_stride]) *
           float(static_cast<const T*>(b.data)[element / m * b.row_stride + i * b.k_stride]);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  expected[blockIdx.x] = sum;
}

// Adds up the squares of the errors and of the samples. An element that was not written, or a write just
// beyond the last, makes the error infinite.
__global__ void measure_error(const __nv_bfloat16* d, std::int64_t count, const float* expected, float* squares) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const float difference = float(d[mix(thread + 1) % count]) - expected[thread];
  float error = difference * difference, size = expected[thread] * expected[thread];
  for (std::int64_t i = thread; i < count + 64; i += kSamples) error += __hisnan(d[i]) == (i < count) ? INFINITY : 0;
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    error += __shfl_xor_sync(~0U, error, lanes);
    size += __shfl_xor_sync(~0U, size, lanes);
  }
  if (thread % 32 == 0) atomicAdd(squares, error), atomicAdd(squares + 1, size);
}

}  // namespace

void fill_inputs(void* data, std::int64_t bytes, bool fp8, cudaStream_t stream) {
  if (fp8) return fill_normal<<<4096, 256, 0, stream>>>(static_cast<__nv_fp8_e4m3*>(data), bytes);
  fill_normal<<<4096, 256, 0, stream>>>(static_cast<__nv_bfloat16*>(data), bytes / 2);
}

void compute_samples(View a, View b, std::int64_t m, std::int64_t n, std::int64_t k, bool fp8, float* samples,
                     cudaStream_t stream) {
  const auto kernel = fp8 ? sample_product<__nv_fp8_e4m3> : sample_product<__nv_bfloat16>;
  kernel<<<kSamples, 32, 0, stream>>>(a, b, m, n, k, samples);
}

void compare_samples(const void* d, std::int64_t count, const float* samples, float* squares, cudaStream_t stream) {
  cudaMemsetAsync(squares, 0, 2 * sizeof(float), stream);
  measure_error<<<kSamples / 256, 256, 0, stream>>>(static_cast<const __nv_bfloat16*>(d), count, samples, squares);
}

}  // namespace heddle::bench
