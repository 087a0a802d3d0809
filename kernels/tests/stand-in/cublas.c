/* The stand-in for cuBLAS: one column-major product, through OpenBLAS. */
#include <cblas.h>
#include <cublas_v2.h>
#include <stdlib.h>

#include "driver.h"

enum { WORKSPACE_BYTES = 8 * MACHINE_MIB };

struct cublasContext {
    int ordinal;
    CUstream stream;
    CUdeviceptr workspace;
};

typedef struct {
    bool transpose_a, transpose_b;
    int m, n, k, lda, ldb, ldc;
    float alpha, beta;
    const float *a, *b;
    float *c;
} Product;

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_NOT_INITIALIZED ? "cuBLAS did not start"
           : status == CUBLAS_STATUS_INVALID_VALUE ? "a bad shape"
                                                   : "cuBLAS could not execute";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    struct cublasContext made = {.ordinal = stand_in_context()->ordinal};
    if (machine_fault("blas-start", 0) || cuMemAlloc(&made.workspace, WORKSPACE_BYTES) != CUDA_SUCCESS ||
        !(*handle = malloc(sizeof made)))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    **handle = made;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    CUresult status = cuMemFree(handle->workspace);
    free(handle);
    return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

static bool open_matrix(int ordinal, const float *matrix, int rows, int columns, int leading) {
    return stand_in_open(ordinal, matrix, ((size_t)(columns - 1) * leading + rows) * sizeof *matrix);
}

static CUresult multiply(int ordinal, void *arguments) {
    const Product *p = arguments;
    if (!open_matrix(ordinal, p->a, p->transpose_a ? p->k : p->m, p->transpose_a ? p->m : p->k, p->lda) ||
        !open_matrix(ordinal, p->b, p->transpose_b ? p->n : p->k, p->transpose_b ? p->k : p->n, p->ldb) ||
        !open_matrix(ordinal, p->c, p->m, p->n, p->ldc))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    cblas_sgemm(CblasColMajor, p->transpose_a ? CblasTrans : CblasNoTrans, p->transpose_b ? CblasTrans : CblasNoTrans,
                p->m, p->n, p->k, p->alpha, p->a, p->lda, p->b, p->ldb, p->beta, p->c, p->ldc);
    return CUDA_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
                           const float *alpha, const float *a, int lda, const float *b, int ldb, const float *beta,
                           float *c, int ldc) {
    Product product = {on_a != CUBLAS_OP_N, on_b != CUBLAS_OP_N, m, n, k, lda, ldb, ldc, *alpha, *beta, a, b, c};
    if (m < 1 || n < 1 || k < 1 || lda < (product.transpose_a ? k : m) || ldb < (product.transpose_b ? n : k) ||
        ldc < m)
        return CUBLAS_STATUS_INVALID_VALUE;
    bool queued = handle->ordinal == stand_in_context()->ordinal &&
                  stand_in_enqueue(handle->stream, multiply, &product, sizeof product) == CUDA_SUCCESS;
    return queued ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
