// The kernels of benches/gpu/natural as one would first write them in CUDA or HIP C++: `int` indexes, `__restrict__`, and no
// pragmas. Each takes the memory that it reads, then the memory that it writes, and then its values.
#include "baseline.h"

#ifdef __HIP__
#include <hip/hip_fp16.h>
#define LAUNCH_KERNEL hipLaunchKernel
#else
#include <cuda_fp16.h>
#define LAUNCH_KERNEL cudaLaunchKernel
#endif

// The words of a launch are the grid, the block, and then the kernel's arguments, each in the low bytes of its word.
#ifdef KERNELS_ONLY
#define LAUNCHER(name)
#else
#define LAUNCHER(name)                                                                                       \
    BASELINE(natural_##name) {                                                                               \
        void* pointers[16];                                                                                  \
        for (int i = 0; i < 16; i++) pointers[i] = const_cast<Word*>(args + 6 + i);                          \
        dim3 grid{args[0], args[1], args[2]}, block{args[3], args[4], args[5]};                              \
        return LAUNCH_KERNEL((const void*)name, grid, block, pointers, 0, stream);                           \
    }
#endif

#define KERNEL extern "C" __global__ void
#define IN(T) const T* __restrict__
#define OUT(T) T* __restrict__

template <int LANES> __device__ float lanes_sum(float value) {
    for (int mask = 1; mask < LANES; mask *= 2) value += SHUFFLE_XOR(value, mask);
    return value;
}

KERNEL saxpy(IN(float) x, OUT(float) y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
LAUNCHER(saxpy)

KERNEL layernorm(IN(float) x, IN(float) weights, IN(float) biases, OUT(float) out, OUT(float) means, OUT(float) scales,
                 int rows, int width) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    x += row * width;
    float sum = 0;
    for (int i = lane; i < width; i += 32) sum += x[i];
    float mean = lanes_sum<32>(sum) / width;
    sum = 0;
    for (int i = lane; i < width; i += 32) sum += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(lanes_sum<32>(sum) / width + 1e-5f);
    if (lane == 0) means[row] = mean, scales[row] = scale;
    for (int i = lane; i < width; i += 32) out[row * width + i] = scale * (x[i] - mean) * weights[i] + biases[i];
}
LAUNCHER(layernorm)

struct Partial {
    float max, sum;
};

__device__ Partial merge(Partial a, Partial b) {
    float max = fmaxf(a.max, b.max);
    return {max, a.sum * expf(a.max - max) + b.sum * expf(b.max - max)};
}

KERNEL softmax(IN(float) x, OUT(float) out, int width) {
    __shared__ Partial partials[512 / WAVE];
    x += blockIdx.x * width, out += blockIdx.x * width;
    Partial all = {-3.4028235e38f, 0};
    for (int i = threadIdx.x; i < width; i += 512) all = merge(all, {x[i], 1});
    for (int mask = 1; mask < WAVE; mask *= 2) all = merge(all, {SHUFFLE_XOR(all.max, mask), SHUFFLE_XOR(all.sum, mask)});
    if (threadIdx.x % WAVE == 0) partials[threadIdx.x / WAVE] = all;
    __syncthreads();
    all = partials[0];
    for (int wave = 1; wave < 512 / WAVE; wave++) all = merge(all, partials[wave]);
    for (int i = threadIdx.x; i < width; i += 512) out[i] = expf(x[i] - all.max) / all.sum;
}
LAUNCHER(softmax)

constexpr int HEAD = 64, QUERIES = 128, KEYS = 32;

// Without the bound, clang leaves room for 1024 threads, and spills the two arrays.
KERNEL __launch_bounds__(QUERIES) attention(IN(float) queries, IN(float) keys, IN(float) values, OUT(float) out, int len) {
    __shared__ float staged_keys[KEYS * HEAD], staged_values[KEYS * HEAD];
    int rank = blockIdx.x * QUERIES + threadIdx.x, sequence = rank / len, position = rank % len;
    float query[HEAD], total[HEAD] = {}, max = -3.4028235e38f, sum = 0;
    for (int d = 0; d < HEAD; d++) query[d] = queries[rank * HEAD + d];
    for (int start = 0, end = blockIdx.x * QUERIES % len + QUERIES; start < end; start += KEYS) {
        for (int i = threadIdx.x; i < KEYS * HEAD; i += QUERIES) {
            staged_keys[i] = keys[(sequence * len + start) * HEAD + i];
            staged_values[i] = values[(sequence * len + start) * HEAD + i];
        }
        __syncthreads();
        for (int j = 0; j < KEYS; j++) {
            if (start + j <= position) {
                float score = 0;
                for (int d = 0; d < HEAD; d++) score += query[d] * staged_keys[j * HEAD + d];
                score *= 0.125f;
                float new_max = fmaxf(max, score), scale = expf(max - new_max), weight = expf(score - new_max);
                sum = sum * scale + weight;
                for (int d = 0; d < HEAD; d++) total[d] = total[d] * scale + weight * staged_values[j * HEAD + d];
                max = new_max;
            }
        }
        __syncthreads();
    }
    for (int d = 0; d < HEAD; d++) out[rank * HEAD + d] = total[d] / sum;
}
LAUNCHER(attention)

KERNEL gemv(IN(__half2) weights, IN(__half2) x, OUT(__half) y, int rows, int width) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    float sum = 0;
    for (int i = lane; i < width; i += 32) {
        float2 a = __half22float2(weights[row * width + i]), b = __half22float2(x[i]);
        sum += a.x * b.x;
        sum += a.y * b.y;
    }
    sum = lanes_sum<32>(sum);
    if (lane == 0) y[row] = __float2half(sum);
}
LAUNCHER(gemv)

KERNEL gemm(IN(__half) a, IN(__half) b, OUT(__half) c, int width, int depth) {
    __shared__ float staged_a[16][65], staged_b[16][64];
    int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * 64, top = blockIdx.y * 64;
    float sums[4][4] = {};
    for (int first = 0; first < depth; first += 16) {
        for (int i = ty * 16 + tx; i < 1024; i += 256) {
            staged_a[i % 16][i / 16] = __half2float(a[(top + i / 16) * depth + first + i % 16]);
            staged_b[i / 64][i % 64] = __half2float(b[(first + i / 64) * width + left + i % 64]);
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int j = 0; j < 4; j++)
                for (int i = 0; i < 4; i++) sums[j][i] += staged_a[k][ty + 16 * j] * staged_b[k][tx + 16 * i];
        __syncthreads();
    }
    for (int j = 0; j < 4; j++)
        for (int i = 0; i < 4; i++) c[(top + ty + 16 * j) * width + left + tx + 16 * i] = __float2half(sums[j][i]);
}
LAUNCHER(gemm)

KERNEL adamw(IN(float) gradients, OUT(float) weights, OUT(float) m, OUT(float) v, float rate, float c1, float c2, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float gradient = gradients[i];
    m[i] = 0.9f * m[i] + 0.1f * gradient;
    v[i] = 0.999f * v[i] + 0.001f * gradient * gradient;
    weights[i] -= rate * (m[i] / c1 / (sqrtf(v[i] / c2) + 1e-8f) + 0.01f * weights[i]);
}
LAUNCHER(adamw)

KERNEL spmv(IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[columns[j]];
    y[row] = sum;
}
LAUNCHER(spmv)

KERNEL spmv_vector(IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y, int rows) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 8, lane = threadIdx.x % 8;
    if (row >= rows) return;
    float sum = 0;
    for (int j = starts[row] + lane; j < starts[row + 1]; j += 8) sum += values[j] * x[columns[j]];
    sum = lanes_sum<8>(sum);
    if (lane == 0) y[row] = sum;
}
LAUNCHER(spmv_vector)

KERNEL stencil_3d(IN(float) a, OUT(float) out, float c0, float c1, int width, int height, int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x > 0 && y > 0 && z > 0 && x + 1 < width && y + 1 < height && z + 1 < depth) {
        int layer = width * height, i = z * layer + y * width + x;
        out[i] = (a[i + layer] + a[i - layer] + a[i + width] + a[i - width] + a[i + 1] + a[i - 1]) * c1 - a[i] * c0;
    }
}
LAUNCHER(stencil_3d)

KERNEL hotspot(IN(float) power, IN(float) heat, OUT(float) out, float step, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int i = y * width + x;
    float here = heat[i];
    float north = y > 0 ? heat[i - width] : here, south = y + 1 < height ? heat[i + width] : here;
    float west = x > 0 ? heat[i - 1] : here, east = x + 1 < width ? heat[i + 1] : here;
    float flow = (north + south - 2 * here) * 0.1f + (east + west - 2 * here) * 0.1f + (80 - here) * 0.01f;
    out[i] = here + step * (power[i] + flow);
}
LAUNCHER(hotspot)

KERNEL lattice_boltzmann(IN(float) from, OUT(float) to, float omega, int width, int height) {
    constexpr int CX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, CY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    constexpr float WEIGHTS[9] = {4.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    auto upstream = [](int at, int speed, int len) {
        return speed == 0 ? at : speed == 1 ? (at == 0 ? len - 1 : at - 1) : (at + 1 == len ? 0 : at + 1);
    };
    float f[9], density = 0, ux = 0, uy = 0;
    for (int q = 0; q < 9; q++) {
        f[q] = from[(q * height + upstream(y, CY[q], height)) * width + upstream(x, CX[q], width)];
        density += f[q], ux += CX[q] * f[q], uy += CY[q] * f[q];
    }
    ux /= density, uy /= density;
    for (int q = 0; q < 9; q++) {
        float along = CX[q] * ux + CY[q] * uy;
        float equilibrium = WEIGHTS[q] * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
        to[(q * height + y) * width + x] = f[q] + omega * (equilibrium - f[q]);
    }
}
LAUNCHER(lattice_boltzmann)

KERNEL molecular_dynamics(IN(float4) atoms, IN(int) starts, OUT(float4) forces, int side, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 atom = atoms[i];
    int cx = atom.x, cy = atom.y, cz = atom.z;
    float fx = 0, fy = 0, fz = 0;
    for (int z = max(cz - 1, 0); z <= min(cz + 1, side - 1); z++)
        for (int y = max(cy - 1, 0); y <= min(cy + 1, side - 1); y++)
            for (int x = max(cx - 1, 0); x <= min(cx + 1, side - 1); x++) {
                int cell = (z * side + y) * side + x;
                for (int j = starts[cell]; j < starts[cell + 1]; j++) {
                    float4 other = atoms[j];
                    float dx = atom.x - other.x, dy = atom.y - other.y, dz = atom.z - other.z;
                    float squared = dx * dx + dy * dy + dz * dz;
                    if (j != i && squared < 1) {
                        float inverse = 0.1f / squared, sixth = inverse * inverse * inverse;
                        float size = sixth * (2 * sixth - 1) * inverse;
                        fx += size * dx, fy += size * dy, fz += size * dz;
                    }
                }
            }
    forces[i] = make_float4(fx, fy, fz, 0);
}
LAUNCHER(molecular_dynamics)

KERNEL kmeans(IN(float) points, IN(float) centres, OUT(int) labels, int n, int features, int clusters) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float nearest = 3.4028235e38f;
    int label = 0;
    for (int cluster = 0; cluster < clusters; cluster++) {
        float distance = 0;
        for (int feature = 0; feature < features; feature++) {
            float difference = points[feature * n + i] - centres[cluster * features + feature];
            distance += difference * difference;
        }
        if (distance < nearest) nearest = distance, label = cluster;
    }
    labels[i] = label;
}
LAUNCHER(kmeans)

KERNEL convolution(IN(float) image, IN(float) mask, OUT(float) out, int radius, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            int column = x + dx, row = y + dy;
            if (column >= 0 && column < width && row >= 0 && row < height)
                sum += mask[(dy + radius) * (2 * radius + 1) + dx + radius] * image[row * width + column];
        }
    out[y * width + x] = sum;
}
LAUNCHER(convolution)

KERNEL matmul(IN(float) a, IN(float) b, OUT(float) c, int width, int height, int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int k = 0; k < depth; k++) sum += a[y * depth + k] * b[k * width + x];
    c[y * width + x] = sum;
}
LAUNCHER(matmul)

KERNEL nbody(IN(float4) bodies, OUT(float4) pulls, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 body = bodies[i];
    float x = 0, y = 0, z = 0;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), size = other.w * inverse * inverse * inverse;
        x += size * dx, y += size * dy, z += size * dz;
    }
    pulls[i] = make_float4(x, y, z, 0);
}
LAUNCHER(nbody)

// Adds each token's gradient to its row of a table of bf16, by compare-and-swap on the word that holds the element.
KERNEL embedding(IN(int) tokens, IN(unsigned short) gradients, unsigned* table, int width, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int at = tokens[i / width] * width + i % width, shift = at % 2 * 16;
    unsigned old = table[at / 2], seen;
    do {
        seen = old;
        unsigned sum = __float_as_uint(__uint_as_float(seen >> shift << 16) + __uint_as_float(gradients[i] << 16));
        unsigned rounded = (sum + 0x7fff + (sum >> 16 & 1)) >> 16;
        old = atomicCAS(table + at / 2, seen, (seen & ~(0xffffu << shift)) | rounded << shift);
    } while (old != seen);
}
LAUNCHER(embedding)
