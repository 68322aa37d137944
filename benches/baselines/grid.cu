// The grid barrier and conjugate gradients, written with the vendor's cooperative groups.
#include "baseline.h"

#ifdef __HIP__
#include <hip/hip_cooperative_groups.h>
#define LAUNCH_COOPERATIVE hipLaunchCooperativeKernel
#define OCCUPANCY hipOccupancyMaxActiveBlocksPerMultiprocessor
#else
#include <cooperative_groups.h>
#define LAUNCH_COOPERATIVE cudaLaunchCooperativeKernel
#define OCCUPANCY cudaOccupancyMaxActiveBlocksPerMultiprocessor
#endif

namespace cg = cooperative_groups;

constexpr int BLOCK = 256;

// The twin of `barriers` in benches/gpu/barrier.rs.
__global__ __launch_bounds__(BLOCK) void barriers(unsigned* numbers, unsigned rounds, unsigned delay) {
    cg::grid_group grid = cg::this_grid();
    if (threadIdx.x == 0) {
        if (blockIdx.x % 2 == 1)
            for (unsigned i = 0, seen = 0; i < delay; i++) seen = atomicAdd(numbers + gridDim.x + blockIdx.x, (seen & 2) | 1);
        numbers[blockIdx.x] = blockIdx.x + 1;
    }
    for (unsigned round = 0; round < rounds; round++) grid.sync();
    if (threadIdx.x == 0) numbers[gridDim.x + blockIdx.x] = numbers[(blockIdx.x + 1) % gridDim.x];
}

// Replaces each of `values` with its sum over the block.
template <int N> __device__ void block_sum(double (&values)[N]) {
    __shared__ double totals[BLOCK / WAVE][N];
    for (int k = 0; k < N; k++) {
        for (int mask = 1; mask < WAVE; mask *= 2) values[k] += SHUFFLE_XOR(values[k], mask);
        if (threadIdx.x % WAVE == 0) totals[threadIdx.x / WAVE][k] = values[k];
    }
    __syncthreads();
    for (int k = 0; k < N; k++) {
        values[k] = totals[0][k];
        for (int wave = 1; wave < BLOCK / WAVE; wave++) values[k] += totals[wave][k];
    }
    __syncthreads();
}

// Replaces each of `values` with its sum over the grid. Like hipr's sum, it uses one grid barrier and gives the same
// bits in every run. Successive calls must use different `slots`.
template <int N> __device__ void grid_sum(cg::grid_group grid, double (&values)[N], double* slots) {
    block_sum(values);
    if (threadIdx.x == 0)
        for (int k = 0; k < N; k++) slots[blockIdx.x * N + k] = values[k];
    grid.sync();
    for (int k = 0; k < N; k++) values[k] = 0;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += BLOCK)
        for (int k = 0; k < N; k++) values[k] += slots[block * N + k];
    block_sum(values);
}

// The twin of `hipr::prefetch`.
__device__ void prefetch(const void* address) {
#ifdef __HIP__
    __builtin_prefetch(address);
#else
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

// The conjugate gradient solver. `work` holds three vectors of `len`, and then three slots for each block's sums.
__global__ __launch_bounds__(BLOCK) void solve(const unsigned* __restrict__ starts, const unsigned* __restrict__ columns,
                                               const double* __restrict__ values,
                                               const double* __restrict__ inverse_diagonal, const double* __restrict__ b,
                                               unsigned len, unsigned max_steps, double* x, double* work) {
    cg::grid_group grid = cg::this_grid();
    double *residual = work, *direction = residual + len, *image = direction + len;
    double *pair_slots = image + len, *single_slots = pair_slots + 2 * gridDim.x;
    unsigned first = blockIdx.x * BLOCK + threadIdx.x, threads = gridDim.x * BLOCK;

    double squares[2] = {};
    for (unsigned i = first; i < len; i += threads) {
        x[i] = 0, residual[i] = b[i], direction[i] = b[i] * inverse_diagonal[i];
        squares[0] += b[i] * b[i], squares[1] += b[i] * b[i] * inverse_diagonal[i];
    }
    grid_sum(grid, squares, pair_slots);
    for (unsigned step = 0; step < max_steps && squares[0] > 0; step++) {
        double curvature[1] = {};
        for (unsigned i = first; i < len; i += threads) {
            if (i + threads <= len) prefetch(starts + i + threads);
            double product = 0;
            for (unsigned entry = starts[i]; entry < starts[i + 1]; entry++)
                product += values[entry] * direction[columns[entry]];
            curvature[0] += product * direction[i];
            image[i] = product;
        }
        grid_sum(grid, curvature, single_slots);
        if (!(curvature[0] > 0)) break;

        double before = squares[1], stride = before / curvature[0];
        squares[0] = squares[1] = 0;
        for (unsigned i = first; i < len; i += threads) {
            double moved = x[i] + stride * direction[i], left = residual[i] - stride * image[i];
            x[i] = moved, residual[i] = left;
            squares[0] += left * left, squares[1] += left * left * inverse_diagonal[i];
        }
        grid_sum(grid, squares, pair_slots);

        double kept = squares[1] / before;
        for (unsigned i = first; i < len; i += threads)
            direction[i] = residual[i] * inverse_diagonal[i] + kept * direction[i];
        grid.sync();
    }
}

// Launches a cooperative kernel on the first N of `args`. A word's low bytes are the argument, so the launch's
// parameter pointers can point straight at the words.
template <int N> int launch(const void* kernel, unsigned blocks, const Word* args, Stream stream) {
    void* pointers[N];
    for (int i = 0; i < N; i++) pointers[i] = const_cast<Word*>(args + i);
    return LAUNCH_COOPERATIVE(kernel, dim3(blocks), dim3(BLOCK), pointers, 0, stream);
}

BASELINE(grid_barriers) { return launch<3>((const void*)barriers, args[3], args, stream); }

// Launches as many blocks as can be resident and have work. The occupancy is queried for this kernel, since it depends
// on the kernel's own use of registers.
BASELINE(grid_solve) {
    int each = 0;
    if (int status = OCCUPANCY(&each, solve, BLOCK, 0)) return status;
    unsigned resident = each * unsigned(args[9]), useful = blocks_for(args[5], BLOCK);
    return launch<9>((const void*)solve, resident < useful ? resident : useful, args, stream);
}
