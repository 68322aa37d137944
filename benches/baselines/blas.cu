// cuBLAS's products of square matrices. It is column-major, so the row-major product a × b is its product b × a.
// nvcc: -lcublas
#include <cublas_v2.h>

#include "baseline.h"

static cublasHandle_t handle = nullptr;

static int use_stream(Stream stream) {
    if (int status = handle ? 0 : cublasCreate(&handle)) return status;
    return cublasSetStream(handle, stream);
}

// Arguments: a, b, c, side. The default math mode keeps to plain f32 arithmetic, and does not use the TF32 matrix units.
BASELINE(blas_sgemm) {
    if (int status = use_stream(stream)) return status;
    const float one = 1, zero = 0, *a = args[0], *b = args[1];
    int side = args[3];
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, b, side, a, side, &zero, args[2], side);
}

// A product on the matrix units, with sums of type `Sum`. `of_b` says whether b is transposed. Arguments: a, b, c, side.
template <class Sum>
int gemm(Stream stream, const Word* args, cublasOperation_t of_b, cudaDataType in, cudaDataType out, cublasComputeType_t sums) {
    if (int status = use_stream(stream)) return status;
    const Sum one = 1, zero = 0;
    void *a = args[0], *b = args[1], *c = args[2];
    int side = args[3];
    return cublasGemmEx(handle, of_b, CUBLAS_OP_N, side, side, side, &one, b, in, side, a, in, side, &zero, c, out, side, sums,
                        CUBLAS_GEMM_DEFAULT);
}

BASELINE(blas_bf16) { return gemm<float>(stream, args, CUBLAS_OP_N, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F); }
BASELINE(blas_f16) { return gemm<float>(stream, args, CUBLAS_OP_N, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F); }
BASELINE(blas_f64) { return gemm<double>(stream, args, CUBLAS_OP_N, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F); }
// cuBLAS's fast integer kernels take only this layout.
BASELINE(blas_i8) { return gemm<int>(stream, args, CUBLAS_OP_T, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I); }
