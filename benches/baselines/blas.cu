// cuBLAS in plain f32 arithmetic. Its default math mode does not use the TF32 matrix units.
// nvcc: -lcublas
#include <cublas_v2.h>

#include "baseline.h"

// Arguments: a, b, c, side. cuBLAS is column-major, so the row-major product a × b is its product b × a.
BASELINE(blas_sgemm) {
    static cublasHandle_t handle = nullptr;
    if (int status = handle ? 0 : cublasCreate(&handle)) return status;
    if (int status = cublasSetStream(handle, stream)) return status;
    const float one = 1, zero = 0, *a = args[0], *b = args[1];
    int side = args[3];
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, b, side, a, side, &zero, args[2], side);
}
