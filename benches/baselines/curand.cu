// cuRAND's Philox4x32-10: its host API, which is timed, and its device API, which gives the words to check hipr's by.
// nvcc: -lcurand
#include <curand.h>
#include <curand_kernel.h>

#include "baseline.h"

// Calls `generate` with the generator for `stream` and `ordering`. Each ordering's generator is made and seeded once.
template <class Generate> int with_generator(Stream stream, size_t ordering, Generate generate) {
    const curandOrdering_t orderings[] = {CURAND_ORDERING_PSEUDO_DEFAULT, CURAND_ORDERING_PSEUDO_DYNAMIC};
    static curandGenerator_t generators[2] = {};
    curandGenerator_t& generator = generators[ordering];
    if (!generator) {
        if (int status = curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10)) return status;
        if (int status = curandSetGeneratorOrdering(generator, orderings[ordering])) return status;
        if (int status = curandSetPseudoRandomGeneratorSeed(generator, 1)) return status;
    }
    if (int status = curandSetStream(generator, stream)) return status;
    return generate(generator);
}

// Arguments of these four: out, count, ordering.
BASELINE(curand_fill_uniform_f32) {
    return with_generator(stream, args[2], [&](auto rng) { return curandGenerateUniform(rng, args[0], args[1]); });
}

BASELINE(curand_fill_uniform_f64) {
    return with_generator(stream, args[2], [&](auto rng) { return curandGenerateUniformDouble(rng, args[0], args[1]); });
}

BASELINE(curand_fill_normal_f32) {
    return with_generator(stream, args[2], [&](auto rng) { return curandGenerateNormal(rng, args[0], args[1], 0, 1); });
}

BASELINE(curand_fill_normal_f64) {
    return with_generator(stream, args[2], [&](auto rng) { return curandGenerateNormalDouble(rng, args[0], args[1], 0, 1); });
}

__global__ void write_words(uint4* out, size_t count, uint64_t seed, uint64_t subsequence, uint64_t offset) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    curandStatePhilox4_32_10_t state;
    curand_init(seed, subsequence, offset + 4 * i, &state);
    out[i] = curand4(&state);
}

// Arguments: out, the number of words over 4, seed, subsequence, offset.
BASELINE(curand_words) {
    write_words<<<blocks_for(args[1], 256), 256, 0, stream>>>(args[0], args[1], args[2], args[3], args[4]);
    return last_error();
}
