// The twin of `count_fragments.rs`, on clang's builtins. It checks nothing. It comes in several forms, and
// the one with the fewest instructions counts.
#include <stddef.h>

#include "hip/hip_runtime.h"

#ifdef __GFX9__
constexpr unsigned LANES = 64;
#else
constexpr unsigned LANES = 32;
#endif

// One instruction goes DEPTH deep, and a lane holds RUN adjacent depths of each factor.
#if defined(__gfx950__)
constexpr unsigned DEPTH = 32, RUN = 8;
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0)
#elif defined(__GFX9__)
constexpr unsigned DEPTH = 16, RUN = 4;
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif defined(__GFX11__)
constexpr unsigned DEPTH = 16, RUN = 16;
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#else
constexpr unsigned DEPTH = 16, RUN = 8;
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#endif

constexpr unsigned SUMS = 256 / LANES;
using Factor = _Float16 __attribute__((ext_vector_type(RUN)));
using Words = unsigned __attribute__((ext_vector_type(RUN / 2)));
using Sums = float __attribute__((ext_vector_type(SUMS)));

// With NARROW, a lane's part of each address is 32 bits. With PAIRED, neighbouring lanes load pairs of columns of `b` from two
// rows, and swap halves.
template <bool NARROW, bool PAIRED>
INLINE void gemm(const _Float16* __restrict__ a, const _Float16* __restrict__ b, float* __restrict__ c, size_t width, size_t depth) {
    unsigned wave = __builtin_amdgcn_readfirstlane(threadIdx.x / LANES);
    unsigned line = threadIdx.x % 16, group = threadIdx.x % LANES / 16, first = group * RUN % DEPTH, odd = line % 2;
    size_t x = 32 * blockIdx.x, y = 32 * (blockIdx.y * (256 / LANES) + wave);
    auto at = [](const _Float16* common, size_t own) {
        return NARROW ? (const _Float16*)((const char*)common + unsigned(2 * own)) : common + own;
    };
    Sums sums[2][2] = {};
    for (size_t k = 0; k < depth; k += 32) {
#pragma unroll
        for (unsigned d = 0; d < 32; d += DEPTH) {
            Factor left[2], right[2];
#pragma unroll
            for (unsigned i = 0; i < 2; i++) {
                left[i] = *(const Factor*)(at(a + y * depth + k, (16 * i + line) * depth + first) + d);
                auto row = [&](size_t e, unsigned column) { return at(b + k * width + x, (d + first + e) * width + column) + 16 * i; };
                Words words;
#pragma unroll
                for (unsigned e = 0; e < RUN; e++) {
                    if (!PAIRED) right[i][e] = *row(e, line);
                    if (!PAIRED || e % 2) continue;
                    unsigned own = *(const unsigned*)row(e + odd, line - odd);
                    unsigned other = __builtin_amdgcn_mov_dpp(own, 0xb1, 15, 15, true);
                    words[e / 2] = __builtin_amdgcn_perm(other, own, odd ? 0x03020706 : 0x05040100);
                }
                if (PAIRED) right[i] = __builtin_bit_cast(Factor, words);
            }
            for (unsigned i = 0; i < 2; i++)
                for (unsigned j = 0; j < 2; j++) sums[i][j] = MULTIPLY(left[i], right[j], sums[i][j]);
        }
    }
    for (unsigned i = 0; i < 2; i++)
        for (unsigned e = 0; e < SUMS; e++) {
            unsigned row = RUN == 16 ? 2 * e + group : SUMS * group + e;
            for (unsigned j = 0; j < 2; j++) c[(y + 16 * i + row) * width + x + 16 * j + line] = sums[i][j][e];
        }
}

#define FORM(name, narrow, paired)                                                                                           \
    extern "C" __global__ __launch_bounds__(256) void name(const _Float16* a, const _Float16* b, float* c, size_t width,     \
                                                           size_t depth) {                                                   \
        gemm<narrow, paired>(a, b, c, width, depth);                                                                         \
    }

FORM(plain, false, false)
FORM(narrow, true, false)
FORM(paired, false, true)
FORM(narrow_paired, true, true)
