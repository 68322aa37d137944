// As much of HIP's header as the twins use, written on clang's builtins, so that they build with no ROCm.
// Where HIP has a choice, this takes the faster: native float atomics and the hardware's reciprocal square root.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define INLINE __attribute__((device, always_inline)) inline

using hipStream_t = void*;
int hipGetLastError();
// clang looks this up for every kernel.
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t);

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
INLINE float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

#define AXES(builtin) (dim3{builtin##_x(), builtin##_y(), builtin##_z()})
#define threadIdx AXES(__builtin_amdgcn_workitem_id)
#define blockIdx AXES(__builtin_amdgcn_workgroup_id)
#define blockDim AXES(__builtin_amdgcn_workgroup_size)
// Code object v5 starts its hidden arguments with the block counts.
#define gridDim (*(const dim3*)__builtin_amdgcn_implicitarg_ptr())

INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class T> INLINE T atomicAdd(T* address, T value) {
    return __hip_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

INLINE unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value) {
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

INLINE int min(int a, int b) { return a < b ? a : b; }
INLINE int max(int a, int b) { return a > b ? a : b; }
INLINE float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
INLINE unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }

INLINE float __shfl_xor(float value, int mask) {
    int lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute((lane ^ mask) << 2, __builtin_bit_cast(int, value)));
}

#define fmaf __builtin_fmaf
#define rsqrtf __builtin_amdgcn_rsqf
#define fmaxf __builtin_fmaxf
#define sqrtf __builtin_sqrtf
#define expf __builtin_expf
