// cuBLAS, in plain f32: its default math mode keeps away from the TF32 matrix units.
// nvcc: -lcublas
#include <cublas_v2.h>

#include "peer.h"

// cuBLAS stores columns, so the product of matrices in rows is that of the same memory the other way round.
PEER(blas_sgemm) {
    static cublasHandle_t handle = nullptr;
    if (int status = handle ? 0 : cublasCreate(&handle)) return status;
    if (int status = cublasSetStream(handle, stream)) return status;
    const float one = 1, zero = 0, *a = args[0], *b = args[1];
    int side = args[3];
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, b, side, a, side, &zero, args[2], side);
}
