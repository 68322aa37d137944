// The baselines for the runtime: the driver's own calls, with no checks or tracking around them.
#include "baseline.h"

#ifdef __HIP__
#define API(name) hip##name
using Function = hipFunction_t;
static const auto launch_kernel = hipModuleLaunchKernel;
#else
#include <cuda.h>
#include <dlfcn.h>
#define API(name) cuda##name
using Function = CUfunction;
// The runtime's `<<<>>>` adds a look-up to every launch, so the baseline calls the driver directly.
static const auto launch_kernel =
    reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
#endif

__global__ void axpy(uint32_t a, const uint32_t* x, uint32_t* y, size_t len) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < len) y[i] += a * x[i];
}

// Queues `count` launches of `axpy`. Arguments: x, y, len, count.
BASELINE(launches) {
    static Function function;
    if (!function) API(GetFuncBySymbol)(&function, reinterpret_cast<const void*>(axpy));
    uint32_t a = 3;
    uint64_t x = args[0], y = args[1], len = args[2], count = args[3];
    void* parameters[] = {&a, &x, &y, &len};
    for (uint64_t i = 0; i < count; ++i) {
        int status = launch_kernel(function, blocks_for(len, 256), 1, 1, 256, 1, 1, 0, stream, parameters, nullptr);
        if (status) return status;
    }
    return 0;
}

// Launches `axpy` `count` times, and waits for the stream after each launch. Arguments: x, y, len, count.
BASELINE(round_trips) {
    const Word one[] = {args[0], args[1], args[2], {1}};
    for (uint64_t i = 0; i < args[3].bits; ++i) {
        if (int status = launches(stream, one)) return status;
        if (int status = API(StreamSynchronize)(stream)) return status;
    }
    return 0;
}

// Replays a graph of `count` launches of `axpy`, which the first call captures. Arguments: x, y, len, count.
BASELINE(replay) {
    static API(GraphExec_t) executable;
    if (!executable) {
        const Word none[] = {args[0], args[1], args[2], {0}};
        launches(stream, none);
        API(Graph_t) graph;
        API(StreamBeginCapture)(stream, API(StreamCaptureModeRelaxed));
        launches(stream, args);
        API(StreamEndCapture)(stream, &graph);
        API(GraphInstantiateWithFlags)(&executable, graph, 0);
    }
    return API(GraphLaunch)(executable, stream);
}

// Queues one copy. Arguments: from, to, bytes.
BASELINE(copy) {
    return API(MemcpyAsync)(static_cast<void*>(args[1]), static_cast<const void*>(args[0]), args[2].bits, API(MemcpyDefault), stream);
}
