// The twins of the kernels in benches/gpu/math.rs, which call the vendor's own accurate functions.
#include "baseline.h"

#define SUMS(name, Float, value)                                                                                  \
    extern "C" __global__ __launch_bounds__(256) void name(unsigned count, float step,                            \
                                                           const float* __restrict__ starts,                      \
                                                           float* __restrict__ sums, size_t n) {                  \
        size_t i = size_t(blockIdx.x) * 256 + threadIdx.x;                                                        \
        if (i >= n) return;                                                                                       \
        Float x = starts[i], y = 1.5, sum = 0;                                                                    \
        for (unsigned k = 0; k < count; k++) {                                                                    \
            sum += value;                                                                                         \
            x += step;                                                                                            \
            y -= step;                                                                                            \
        }                                                                                                         \
        sums[i] = sum;                                                                                            \
    }                                                                                                             \
    BASELINE(math_##name) {                                                                                       \
        name<<<blocks_for(args[4], 256), 256, 0, stream>>>(args[0], args[1], args[2], args[3], args[4]);          \
        return last_error();                                                                                      \
    }

SUMS(sin_f32, float, sinf(x))
SUMS(exp_f32, float, expf(x))
SUMS(log_f32, float, logf(x))
SUMS(pow_f32, float, powf(x, y))
SUMS(sin_f64, double, sin(x))
SUMS(exp_f64, double, exp(x))
SUMS(log_f64, double, log(x))
SUMS(pow_f64, double, pow(x, y))

__device__ inline float normal(float d) { return fmaf(erff(d * 0.70710678f), 0.5f, 0.5f); }

extern "C" __global__ __launch_bounds__(256) void black_scholes(float rate, float volatility,
                                                                const float* __restrict__ spots,
                                                                const float* __restrict__ strikes,
                                                                const float* __restrict__ expiries,
                                                                float2* __restrict__ prices, size_t n) {
    size_t i = size_t(blockIdx.x) * 256 + threadIdx.x;
    if (i >= n) return;
    float spot = spots[i], strike = strikes[i], years = expiries[i];
    float spread = volatility * sqrtf(years);
    float d1 = fmaf(fmaf(0.5f * volatility, volatility, rate), years, logf(spot / strike)) / spread;
    float discounted = strike * expf(-rate * years);
    float call = fmaf(spot, normal(d1), -discounted * normal(d1 - spread));
    prices[i] = make_float2(call, call + (discounted - spot));
}

BASELINE(twin_black_scholes) {
    black_scholes<<<blocks_for(args[6], 256), 256, 0, stream>>>(args[0], args[1], args[2], args[3], args[4], args[5],
                                                                args[6]);
    return last_error();
}
