// Definitions that all the baselines share. A baseline is a C function that queues work on a stream and returns the
// runtime's status.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __HIP__
#include <hip/hip_runtime.h>
using Stream = hipStream_t;
inline int last_error() { return hipGetLastError(); }
#define SHUFFLE_XOR(value, mask) __shfl_xor(value, mask)
#ifdef __GFX9__
#define WAVE 64
#else
#define WAVE 32
#endif
#else
#include <cuda_runtime.h>
using Stream = cudaStream_t;
inline int last_error() { return cudaGetLastError(); }
#define SHUFFLE_XOR(value, mask) __shfl_xor_sync(~0u, value, mask)
#define WAVE 32
#endif

// One argument of a baseline: an address, an integer or the bits of a float. It converts to any type by its low bytes.
struct Word {
    uint64_t bits;
    template <class T> operator T() const {
        T value;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }
};

// Starts the definition of a baseline, with the signature that benches/gpu/baseline.rs calls it by.
#define BASELINE(name) extern "C" int name(Stream stream, const Word* args)

inline unsigned blocks_for(size_t count, size_t each) { return (count + each - 1) / each; }
