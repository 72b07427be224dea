// A kernel that keeps SMs from other kernels for a while, as NCCL's do while they wait for their peers.
#include <cuda_runtime.h>

namespace {

// Enough that no block of a product fits beside it, nor a second one of its own.
constexpr int kSharedBytes = 200 << 10;

__device__ long long now_ns() {
  long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void hold(const volatile int* released, long long most_ns) {
  const long long end = now_ns() + most_ns;
  while (threadIdx.x == 0 && *released == 0 && now_ns() < end) __nanosleep(2000);
  __syncthreads();
}

}  // namespace

// Holds `sms` SMs until the integer at `released` is not 0, or for two seconds.
extern "C" int hold_sms(int sms, const int* released, cudaStream_t stream) {
  cudaFuncSetAttribute(hold, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  hold<<<sms, 512, kSharedBytes, stream>>>(released, 2'000'000'000);
  return cudaGetLastError();
}
