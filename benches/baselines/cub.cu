// CUB's device-wide algorithms. The last two arguments of each are its scratch and the scratch's size in bytes.
// nvcc:
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "baseline.h"

struct Below {
    uint32_t limit;
    __device__ bool operator()(uint32_t value) const { return value < limit; }
};

// Every function here passes lengths and counts as 32-bit integers, with which CUB is fastest.
BASELINE(cub_sum) {
    size_t bytes = args[4];
    return cub::DeviceReduce::Sum((void*)args[3], bytes, (const float*)args[0], (float*)args[1], int(args[2]), stream);
}

BASELINE(cub_scan) {
    size_t bytes = args[4];
    return cub::DeviceScan::InclusiveSum((void*)args[3], bytes, (const uint32_t*)args[0], (uint32_t*)args[1],
                                         int(args[2]), stream);
}

BASELINE(cub_select) {
    size_t bytes = args[6];
    return cub::DeviceSelect::If((void*)args[5], bytes, (const uint32_t*)args[0], (uint32_t*)args[1], (int*)args[2],
                                 int(args[3]), Below{args[4]}, stream);
}

BASELINE(cub_histogram) {
    size_t bytes = args[4];
    return cub::DeviceHistogram::HistogramEven((void*)args[3], bytes, (const uint8_t*)args[0], (unsigned*)args[1], 257,
                                               0, 256, int(args[2]), stream);
}

BASELINE(cub_sort) {
    size_t bytes = args[4];
    return cub::DeviceRadixSort::SortKeys((void*)args[3], bytes, (const uint32_t*)args[0], (uint32_t*)args[1],
                                          int(args[2]), 0, 32, stream);
}

BASELINE(cub_sort_pairs) {
    size_t bytes = args[6];
    return cub::DeviceRadixSort::SortPairs((void*)args[5], bytes, (const uint32_t*)args[0], (uint32_t*)args[1],
                                           (const uint32_t*)args[2], (uint32_t*)args[3], int(args[4]), 0, 32, stream);
}
