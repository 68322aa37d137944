// The kernels of tests/support/twins as one would write them in CUDA or HIP C++.
#include "baseline.h"

extern "C" __global__ __launch_bounds__(256) void saxpy(float a, const float4* __restrict__ x, float4* __restrict__ y,
                                                        size_t n) {
    size_t i = size_t(blockIdx.x) * 256 + threadIdx.x;
    if (i < n) {
        float4 u = x[i], v = y[i];
        y[i] = make_float4(fmaf(a, u.x, v.x), fmaf(a, u.y, v.y), fmaf(a, u.z, v.z), fmaf(a, u.w, v.w));
    }
}

extern "C" __global__ __launch_bounds__(256) void sum(const float4* __restrict__ x, size_t n, float* total) {
    __shared__ float partials[8];
    float sum = 0;
    for (size_t i = size_t(blockIdx.x) * 256 + threadIdx.x; i < n; i += size_t(gridDim.x) * 256) {
        float4 v = x[i];
        sum += (v.x + v.y) + (v.z + v.w);
    }
#pragma unroll
    for (int mask = 1; mask < WAVE; mask *= 2) sum += SHUFFLE_XOR(sum, mask);
    if (threadIdx.x % WAVE == 0) partials[threadIdx.x / WAVE] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        sum = partials[0];
#pragma unroll
        for (int wave = 1; wave < 256 / WAVE; wave++) sum += partials[wave];
        atomicAdd(total, sum);
    }
}

extern "C" __global__ __launch_bounds__(256) void transpose(const float* __restrict__ from, float* __restrict__ to,
                                                            size_t rows, size_t columns) {
    __shared__ float staged[32][33];
    unsigned tx = threadIdx.x, ty = threadIdx.y;
    size_t first_row = size_t(blockIdx.x) * 32, first_column = size_t(blockIdx.y) * 32;
    float values[4];
#pragma unroll
    for (int j = 0; j < 4; j++) {
        size_t row = first_row + ty + 8 * j, column = first_column + tx;
        values[j] = row < rows && column < columns ? from[row * columns + column] : 0;
    }
#pragma unroll
    for (int j = 0; j < 4; j++) staged[ty + 8 * j][tx] = values[j];
    __syncthreads();
#pragma unroll
    for (int j = 0; j < 32; j += 8) {
        size_t row = first_row + tx, column = first_column + ty + j;
        if (row < rows && column < columns) to[column * rows + row] = staged[tx][ty + j];
    }
}

extern "C" __global__ __launch_bounds__(256) void histogram(const uint4* __restrict__ bytes, size_t n, unsigned* bins) {
    __shared__ unsigned local[256];
    local[threadIdx.x] = 0;
    __syncthreads();
    for (size_t i = size_t(blockIdx.x) * 256 + threadIdx.x; i < n; i += size_t(gridDim.x) * 256) {
        uint4 v = bytes[i];
        unsigned words[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
        for (int k = 0; k < 16; k++) atomicAdd(&local[words[k / 4] >> k % 4 * 8 & 255], 1u);
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

extern "C" __global__ __launch_bounds__(256) void stencil(float rate, const float4* __restrict__ from,
                                                          float4* __restrict__ to, size_t width, size_t height) {
    size_t x = size_t(blockIdx.x) * 32 + threadIdx.x, y = size_t(blockIdx.y) * 8 + threadIdx.y;
    if (x >= width || y >= height) return;
    size_t i = y * width + x;
    float4 c = from[i], above = from[y > 0 ? i - width : i], below = from[y + 1 < height ? i + width : i];
    float left = x > 0 ? from[i - 1].w : c.x, right = x + 1 < width ? from[i + 1].x : c.w;
    auto step = [=](float centre, float around) { return fmaf(rate, fmaf(centre, -4.0f, around), centre); };
    to[i] = make_float4(step(c.x, (left + c.y) + (above.x + below.x)), step(c.y, (c.x + c.z) + (above.y + below.y)),
                        step(c.z, (c.y + c.w) + (above.z + below.z)), step(c.w, (c.z + right) + (above.w + below.w)));
}

// The bare reciprocal square root instruction, which the Rust twin uses too. CUDA's rsqrtf adds three instructions to
// handle subnormal numbers.
#ifdef __HIP__
#define fast_rsqrt __builtin_amdgcn_rsqf
#else
__device__ float fast_rsqrt(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#endif

// Tells nvcc how many blocks to fit on a multiprocessor. In HIP the second number means something else.
#ifdef __HIP__
#define MIN_BLOCKS(blocks) __launch_bounds__(256)
#else
#define MIN_BLOCKS(blocks) __launch_bounds__(256, blocks)
#endif

extern "C" __global__ MIN_BLOCKS(4) void nbody(const float4* __restrict__ bodies, float4* __restrict__ pulls, size_t n) {
    __shared__ float4 staged[256];
    auto body = [=](size_t i) { return i < n ? bodies[i] : make_float4(0, 0, 0, 0); };
    size_t i = size_t(blockIdx.x) * 256 + threadIdx.x;
    float4 me = body(i), pull = make_float4(0, 0, 0, 0);
    for (size_t first = 0; first < n; first += 256) {
        staged[threadIdx.x] = body(first + threadIdx.x);
        __syncthreads();
#pragma unroll 16
        for (int j = 0; j < 256; j++) {
            float4 other = staged[j];
            float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            float inverse = fast_rsqrt(fmaf(dx, dx, fmaf(dy, dy, fmaf(dz, dz, 0.01f))));
            float scale = (other.w * inverse) * (inverse * inverse);
            pull = make_float4(fmaf(dx, scale, pull.x), fmaf(dy, scale, pull.y), fmaf(dz, scale, pull.z), 0);
        }
        __syncthreads();
    }
    if (i < n) pulls[i] = pull;
}

// Without the limit nvcc uses 129 registers, which leaves room for only one block.
extern "C" __global__ MIN_BLOCKS(2) void sgemm(size_t depth, const float4* __restrict__ a, const float4* __restrict__ b,
                                            float4* __restrict__ c, size_t width) {
    __shared__ float4 staged_a[8 * 32], staged_b[8 * 32];
    unsigned tx = threadIdx.x, ty = threadIdx.y, rank = ty * 16 + tx, slot = rank / 2;
    size_t left = size_t(blockIdx.x) * 32, top = size_t(blockIdx.y) * 128;
    a += (top + slot % 64 / 4 + 16 * (slot / 64 * 4 + slot % 4)) * (depth / 4) + rank % 2;
    b += rank / 32 * width + left + rank % 32;
    float sums[8][8] = {};
    for (size_t step = 0; step < depth / 8; step++, a += 2, b += 8 * width) {
        float4 next_a = *a, next_b = *b;
        float* column = reinterpret_cast<float*>(staged_a) + rank % 2 * 4 * 128 + slot;
        column[0] = next_a.x, column[128] = next_a.y, column[256] = next_a.z, column[384] = next_a.w;
        staged_b[rank] = next_b;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float4 a0 = staged_a[k * 32 + ty], a1 = staged_a[k * 32 + 16 + ty];
            float4 b0 = staged_b[k * 32 + tx], b1 = staged_b[k * 32 + 16 + tx];
            float as[8] = {a0.x, a0.y, a0.z, a0.w, a1.x, a1.y, a1.z, a1.w};
            float bs[8] = {b0.x, b0.y, b0.z, b0.w, b1.x, b1.y, b1.z, b1.w};
#pragma unroll
            for (int j = 0; j < 8; j++)
#pragma unroll
                for (int i = 0; i < 8; i++) sums[j][i] = fmaf(as[j], bs[i], sums[j][i]);
        }
        __syncthreads();
    }
#pragma unroll
    for (int j = 0; j < 8; j++)
#pragma unroll
        for (int i = 0; i < 2; i++)
            c[(top + ty + 16 * j) * width + left + tx + 16 * i] =
                make_float4(sums[j][4 * i], sums[j][4 * i + 1], sums[j][4 * i + 2], sums[j][4 * i + 3]);
}

#ifndef KERNELS_ONLY
BASELINE(twin_saxpy) {
    saxpy<<<blocks_for(args[3], 256), 256, 0, stream>>>(args[0], args[1], args[2], args[3]);
    return last_error();
}

BASELINE(twin_sum) {
    sum<<<unsigned(args[3]), 256, 0, stream>>>(args[0], args[1], args[2]);
    return last_error();
}

BASELINE(twin_transpose) {
    dim3 grid(blocks_for(args[2], 32), blocks_for(args[3], 32));
    transpose<<<grid, dim3(32, 8), 0, stream>>>(args[0], args[1], args[2], args[3]);
    return last_error();
}

BASELINE(twin_histogram) {
    histogram<<<unsigned(args[3]), 256, 0, stream>>>(args[0], args[1], args[2]);
    return last_error();
}

BASELINE(twin_stencil) {
    dim3 grid(blocks_for(args[3], 32), blocks_for(args[4], 8));
    stencil<<<grid, dim3(32, 8), 0, stream>>>(args[0], args[1], args[2], args[3], args[4]);
    return last_error();
}

BASELINE(twin_nbody) {
    nbody<<<blocks_for(args[2], 256), 256, 0, stream>>>(args[0], args[1], args[2]);
    return last_error();
}

BASELINE(twin_sgemm) {
    dim3 grid(blocks_for(args[4], 32), blocks_for(args[5], 128));
    sgemm<<<grid, dim3(16, 16), 0, stream>>>(args[0], args[1], args[2], args[3], args[4]);
    return last_error();
}
#endif
