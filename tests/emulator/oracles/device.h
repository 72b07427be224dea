// The little of HIP's headers that the test kernels need.
#pragma once

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define GLOBAL_POINTER(type, pointer) ((__attribute__((address_space(1))) type*)(pointer))
#define LDS_POINTER(type, pointer) ((__attribute__((address_space(3))) type*)(pointer))

template <typename T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));

DEVICE inline unsigned thread() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE inline unsigned workgroup() { return __builtin_amdgcn_workgroup_id_x(); }

DEVICE inline void synchronise() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A lane's 256 bytes of a buffer, as whatever type a builtin takes or returns.
struct Registers {
  char* buffer;

  template <typename T>
  DEVICE operator T() const {
    return *reinterpret_cast<const T*>(buffer + 256 * thread());
  }
  template <typename T>
  DEVICE void operator=(T value) const {
    *reinterpret_cast<T*>(buffer + 256 * thread()) = value;
  }
};
