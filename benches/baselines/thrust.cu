// Thrust's and CUB's algorithms with functors. A reduction calls CUB, as thrust::transform_reduce does, but so needs no
// allocation and no wait for its result. Its last two arguments are its scratch and the scratch's size in bytes.
// nvcc:
#include <thrust/execution_policy.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/transform.h>

#include <cub/device/device_reduce.cuh>
#include <cuda/functional>

#include "baseline.h"

struct Saxpy {
    float a;
    __device__ float operator()(float x, float y) const { return fmaf(a, x, y); }
};

struct Product {
    template <class Row> __device__ float operator()(Row row) const { return thrust::get<0>(row) * thrust::get<1>(row); }
};

struct WeightedSquare {
    template <class Row> __device__ float operator()(Row row) const {
        float difference = thrust::get<0>(row) - thrust::get<1>(row);
        return thrust::get<2>(row) * difference * difference;
    }
};

// A transform is Thrust's fastest form of saxpy. It may use bulk copies only if the functor is declared not to need the
// addresses of its arguments.
BASELINE(thrust_saxpy) {
    const float* x = args[1];
    float* y = args[2];
    thrust::transform(thrust::cuda::par_nosync.on(stream), x, x + int(args[3]), y, y,
                      cuda::proclaim_copyable_arguments(Saxpy{args[0]}));
    return last_error();
}

BASELINE(cub_dot) {
    size_t bytes = args[5];
    auto rows = thrust::make_zip_iterator((const float*)args[0], (const float*)args[1]);
    return cub::DeviceReduce::TransformReduce((void*)args[4], bytes, rows, (float*)args[2], int(args[3]),
                                              cuda::std::plus<>{}, Product{}, 0.0f, stream);
}

BASELINE(cub_weighted_distance) {
    size_t bytes = args[6];
    auto rows = thrust::make_zip_iterator((const float*)args[0], (const float*)args[1], (const float*)args[2]);
    return cub::DeviceReduce::TransformReduce((void*)args[5], bytes, rows, (float*)args[3], int(args[4]),
                                              cuda::std::plus<>{}, WeightedSquare{}, 0.0f, stream);
}
