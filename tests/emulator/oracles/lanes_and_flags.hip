// What GEMMs need beside matrix instructions: exchanges between lanes, atomics, and data passed between
// workgroups. test_other_builtins.py runs each kernel.
#include "device.h"

#if !defined(__gfx90a__) && !defined(__GFX11__)  // which cannot add bf16 atomically
KERNEL add_atomically(const int* values, int* integers, float* floats, double* doubles,
                      Vector<short, 2>* bfloats, Vector<_Float16, 2>* halves, int* tickets) {
  const int value = values[workgroup() * 64 + thread()];
  const unsigned slot = thread() % 8;
  __hip_atomic_fetch_add(&integers[slot], value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  __hip_atomic_fetch_max(&integers[8 + slot], value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]] {
    __hip_atomic_fetch_add(&floats[slot], static_cast<float>(value), __ATOMIC_RELAXED,
                           __HIP_MEMORY_SCOPE_AGENT);
    __hip_atomic_fetch_add(&doubles[slot], static_cast<double>(value), __ATOMIC_RELAXED,
                           __HIP_MEMORY_SCOPE_AGENT);
  }
  using Bfloats = Vector<short, 2>;
  using Halves = Vector<_Float16, 2>;
  const auto bfloat = static_cast<short>(__builtin_bit_cast(int, static_cast<float>(value)) >> 16);
  __builtin_amdgcn_global_atomic_fadd_v2bf16(GLOBAL_POINTER(Bfloats, &bfloats[slot]),
                                             Bfloats{bfloat, 0x3F80});
  __builtin_amdgcn_global_atomic_fadd_v2f16(GLOBAL_POINTER(Halves, &halves[slot]),
                                            Halves{static_cast<_Float16>(value), 1});
  tickets[workgroup() * 64 + thread()] =
      __hip_atomic_fetch_add(&integers[16], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
#endif

// A loop of compare-and-swap, which is what a product by atomics comes to.
KERNEL multiply_atomically(unsigned* product) {
  unsigned seen = __hip_atomic_load(product, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while (!__hip_atomic_compare_exchange_strong(product, &seen, seen * (2 * thread() + 1), __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {
  }
}

KERNEL count_in_lds(const int* values, int* counts) {
  SHARED int bins[16];
  if (thread() < 16) bins[thread()] = 0;
  synchronise();
  __hip_atomic_fetch_add(&bins[values[thread()]], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  synchronise();
  if (thread() < 16) counts[thread()] = bins[thread()];
}

// Stream-K's fix-up: workgroup 0 waits for the flag of each of the others and adds its partial tile.
// The parameters leave out one of the steps that make this safe.
template <bool kRelease, bool kBarrier, bool kAcquire>
DEVICE void fix_up(const float* inputs, float* partials, int* flags, float* sums, int workgroups) {
  const unsigned index = workgroup() * 128 + thread();
  float sum = 2 * inputs[index];
  if (workgroup() != 0) {
    partials[index] = sum;
    if (kRelease) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    if (kBarrier) __builtin_amdgcn_s_barrier();
    if (thread() == 0) __hip_atomic_store(&flags[workgroup()], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    return;
  }
  for (int other = 1; other < workgroups; ++other) {
    while (__hip_atomic_load(&flags[other], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) == 0)
      __builtin_amdgcn_s_sleep(1);
    if (kAcquire) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    asm volatile("" ::: "memory");
    sum += partials[other * 128 + thread()];
  }
  sums[thread()] = sum;
}

#define FIX_UP(name, ...)                                                                      \
  KERNEL name(const float* inputs, float* partials, int* flags, float* sums, int workgroups) { \
    fix_up<__VA_ARGS__>(inputs, partials, flags, sums, workgroups);                            \
  }
FIX_UP(fix_up_safely, true, true, true)
FIX_UP(fix_up_without_release, false, true, true)
FIX_UP(fix_up_without_barrier, true, false, true)
FIX_UP(fix_up_without_acquire, true, true, false)

// Split-K's: whichever workgroup finishes last adds all the partial tiles.
KERNEL last_one_adds(const float* inputs, float* partials, int* arrivals, float* sums, int workgroups) {
  SHARED int earlier;
  partials[workgroup() * 128 + thread()] = 2 * inputs[workgroup() * 128 + thread()];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  synchronise();
  if (thread() == 0)
    earlier = __hip_atomic_fetch_add(arrivals, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT);
  synchronise();
  if (earlier != workgroups - 1) return;
  float sum = 0;
  for (int other = 0; other < workgroups; ++other) sum += partials[other * 128 + thread()];
  sums[thread()] = sum;
}

#if defined(__gfx950__) || defined(__gfx1250__)
KERNEL swap_rows_of_16(unsigned* first, unsigned* second) {
  const auto swapped =
      __builtin_amdgcn_permlane16_swap(first[thread()] + 1, second[thread()] + 1, false, false);
  first[thread()] = swapped[0];
  second[thread()] = swapped[1];
}

// Lane l reads at 16 * l.
#define TRANSPOSE(name, builtin, dwords)                                  \
  KERNEL name(const Vector<int, 4>* inputs, char* outputs) {              \
    using Result = Vector<int, dwords>;                                   \
    SHARED Vector<int, 4> staged[64];                                     \
    staged[thread()] = inputs[thread()];                                  \
    synchronise();                                                        \
    Registers{outputs} = builtin(LDS_POINTER(Result, &staged[thread()])); \
  }
#endif

#ifdef __gfx950__
TRANSPOSE(transpose_4_bits, __builtin_amdgcn_ds_read_tr4_b64_v2i32, 2)
TRANSPOSE(transpose_6_bits, __builtin_amdgcn_ds_read_tr6_b96_v3i32, 3)
#endif

#ifdef __gfx1250__
// Each workgroup reads what its neighbour in the cluster wrote, and says where it stands.
KERNEL pass_round_cluster(int* mailboxes, Vector<int, 4>* reports) {
  const int cluster = __builtin_amdgcn_cluster_id_x();
  const int member = __builtin_amdgcn_cluster_workgroup_id_x();
  const int size = __builtin_amdgcn_cluster_workgroup_max_id_x() + 1;
  mailboxes[workgroup() * 64 + thread()] = 1000 * workgroup() + thread();
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  __builtin_amdgcn_s_cluster_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  const int neighbour = cluster * size + (member + 1 == size ? 0 : member + 1);
  reports[workgroup() * 64 + thread()] = {cluster, member, size, mailboxes[neighbour * 64 + thread()]};
}

// The four workgroups of a cluster ask for one tile, which reaches each one's LDS, and store it reversed.
KERNEL multicast(Vector<int, 4>* tiles, Vector<int, 4>* copies) {
  using Quad = Vector<int, 4>;
  SHARED Quad staged[64];
  __builtin_amdgcn_cluster_load_async_to_lds_b128(
      GLOBAL_POINTER(Quad, &tiles[__builtin_amdgcn_cluster_id_x() * 64 + thread()]),
      LDS_POINTER(Quad, &staged[thread()]), 0, 0, 0xF);
  __builtin_amdgcn_s_wait_asynccnt(0);
  synchronise();
  copies[workgroup() * 64 + thread()] = staged[63 - thread()];
}
#endif
