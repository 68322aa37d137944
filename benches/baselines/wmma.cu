// The short product on fragments of benches/gpu/matrix.rs, as one would write it with CUDA's WMMA.
// nvcc:
#include <mma.h>

#include "baseline.h"

using namespace nvcuda;

// Each wave sums a square of 32 by 32, from fragments that it loads straight from device memory.
__global__ __launch_bounds__(512) void gemm(const half* __restrict__ a, const half* __restrict__ b, float* __restrict__ c,
                                            int side) {
    int x = (blockIdx.x * 128 + threadIdx.x) / WAVE * 32, y = (blockIdx.y * 4 + threadIdx.y) * 32;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left[2];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right[2];
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][2];
#pragma unroll
    for (int i = 0; i < 4; i++) wmma::fill_fragment(sums[i / 2][i % 2], 0.0f);
    for (int k = 0; k < side; k += 16) {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            wmma::load_matrix_sync(left[i], a + size_t(y + 16 * i) * side + k, side);
            wmma::load_matrix_sync(right[i], b + size_t(k) * side + x + 16 * i, side);
        }
#pragma unroll
        for (int i = 0; i < 4; i++) wmma::mma_sync(sums[i / 2][i % 2], left[i / 2], right[i % 2], sums[i / 2][i % 2]);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        float* corner = c + size_t(y + i / 2 * 16) * side + x + i % 2 * 16;
        wmma::store_matrix_sync(corner, sums[i / 2][i % 2], side, wmma::mem_row_major);
    }
}

// Arguments: a, b, c, side.
BASELINE(wmma_gemm) {
    int side = args[3];
    gemm<<<dim3(side / 128, side / 128), dim3(128, 4), 0, stream>>>(args[0], args[1], args[2], side);
    return last_error();
}
