// NVIDIA's image filters, on RGBA pictures of 8 bits a channel.
// nvcc: -lnppif -lnppig -lnppc
//
// The arguments of each function are the source's first pixel and pitch, the destination, the sides of the source and
// the destination, the mask's size, the form of the call, and the Gaussian's weights. The source has a margin of
// repeated pixels, so that a filter can be called with (form 1) or without (form 0) NPP's own handling of the border.
#include <npp.h>

#include "baseline.h"

// Returns NPP's description of the current device, with `stream` as its stream.
static NppStreamContext context(Stream stream) {
    static NppStreamContext context = [] {
        NppStreamContext context{};
        cudaDeviceProp device;
        cudaGetDevice(&context.nCudaDeviceId);
        cudaGetDeviceProperties(&device, context.nCudaDeviceId);
        context.nMultiProcessorCount = device.multiProcessorCount;
        context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
        context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
        context.nSharedMemPerBlock = device.sharedMemPerBlock;
        context.nCudaDevAttrComputeCapabilityMajor = device.major;
        context.nCudaDevAttrComputeCapabilityMinor = device.minor;
        context.nStreamFlags = cudaStreamNonBlocking;
        return context;
    }();
    context.hStream = stream;
    return context;
}

struct Job {
    const Npp8u* from;
    int from_pitch;
    Npp8u* to;
    int from_side, to_side, taps;
    bool border;

    explicit Job(const Word* args)
        : from(args[0]), from_pitch(args[1]), to(args[2]), from_side(args[3]), to_side(args[4]), taps(args[5]), border(args[6].bits == 1) {}
};

// Calls the filter `name` with or without NPP's handling of the border, as `job.border` chooses. The other arguments
// are those that NPP takes between the size and the border's type.
#define FILTER(name, ...)                                                                                             \
    (job.border ? nppiFilter##name##Border_8u_C4R_Ctx(job.from, job.from_pitch, size, {0, 0}, job.to, 4 * job.to_side, \
                                                      size, ##__VA_ARGS__, NPP_BORDER_REPLICATE, context(stream))   \
                : nppiFilter##name##_8u_C4R_Ctx(job.from, job.from_pitch, job.to, 4 * job.to_side, size, ##__VA_ARGS__, context(stream)))

BASELINE(npp_gaussian) {
    Job job(args);
    NppiSize size{job.to_side, job.to_side};
    if (args[6].bits == 2)
        return nppiFilterGaussAdvanced_8u_C4R_Ctx(job.from, job.from_pitch, job.to, 4 * job.to_side, size, job.taps,
                                                  args[7], context(stream));
    return FILTER(Gauss, job.taps == 5 ? NPP_MASK_SIZE_5_X_5 : NPP_MASK_SIZE_15_X_15);
}

BASELINE(npp_box) {
    Job job(args);
    NppiSize size{job.to_side, job.to_side}, mask{job.taps, job.taps};
    NppiPoint centre{job.taps / 2, job.taps / 2};
    return FILTER(Box, mask, centre);
}

BASELINE(npp_sobel) {
    Job job(args);
    NppiSize size{job.to_side, job.to_side};
    return FILTER(SobelHoriz);
}

BASELINE(npp_median) {
    Job job(args);
    NppiSize size{job.to_side, job.to_side}, mask{job.taps, job.taps};
    NppiPoint centre{job.taps / 2, job.taps / 2};
    static Npp8u* scratch = [&] {
        Npp32u plain = 0, border = 0;
        nppiFilterMedianGetBufferSize_8u_C4R_Ctx(size, mask, &plain, context(stream));
        nppiFilterMedianBorderGetBufferSize_8u_C4R_Ctx(size, mask, &border, NPP_BORDER_REPLICATE, context(stream));
        Npp8u* memory = nullptr;
        cudaMalloc(&memory, size_t{plain} + border + 1);
        return memory;
    }();
    return FILTER(Median, mask, centre, scratch);
}

BASELINE(npp_resize) {
    Job job(args);
    int from = job.from_side, to = job.to_side;
    return nppiResize_8u_C4R_Ctx(job.from, job.from_pitch, {from, from}, {0, 0, from, from}, job.to, 4 * to, {to, to},
                                 {0, 0, to, to}, NPPI_INTER_LINEAR, context(stream));
}
