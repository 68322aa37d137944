// The driver's own calls, with nothing around them.
#include "peer.h"

#ifdef __HIP__
#define API(name) hip##name
using Function = hipFunction_t;
static const auto launch_kernel = hipModuleLaunchKernel;
#else
#include <cuda.h>
#include <dlfcn.h>
#define API(name) cuda##name
using Function = CUfunction;
// The runtime's `<<<>>>` adds a look-up to every launch, so the peer goes to the driver.
static const auto launch_kernel =
    reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
#endif

__global__ void axpy(uint32_t a, const uint32_t* x, uint32_t* y, size_t len) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < len) y[i] += a * x[i];
}

// x, y, len, count
PEER(launches) {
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

// As `launches`, waiting after each.
PEER(round_trips) {
    const Word one[] = {args[0], args[1], args[2], {1}};
    for (uint64_t i = 0; i < args[3].bits; ++i) {
        if (int status = launches(stream, one)) return status;
        if (int status = API(StreamSynchronize)(stream)) return status;
    }
    return 0;
}

// As `launches`, from a graph that the first call makes.
PEER(replay) {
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

// from, to, bytes
PEER(copy) {
    return API(MemcpyAsync)(static_cast<void*>(args[1]), static_cast<const void*>(args[0]), args[2].bits, API(MemcpyDefault), stream);
}
