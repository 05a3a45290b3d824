/* nvidia_api.h: the parts of cuBLAS and cuSPARSE that BLAS and SPARSE use.
 *
 * tests/c/library_abi_test.c includes the real headers first, and checks every declaration here
 * against them. A routine that exists for each type is declared once, over `T`. */
#ifndef LIBRARY_NVIDIA_API_H
#define LIBRARY_NVIDIA_API_H

#include <stddef.h>
#include <stdint.h>

/* Columns: our name, NVIDIA's name, and the value. */
#define NVIDIA_CONSTANTS(X)                                                                        \
    X(OP_NONE, CUBLAS_OP_N, 0)                                                                     \
    X(OP_TRANSPOSE, CUBLAS_OP_T, 1)                                                                \
    X(OP_CONJUGATE, CUBLAS_OP_C, 2)                                                                \
    X(BLAS_NO_MEMORY, CUBLAS_STATUS_ALLOC_FAILED, 3)                                               \
    X(BLAS_DEVICE_SCALARS, CUBLAS_POINTER_MODE_DEVICE, 1)                                          \
    X(SPARSE_NO_MEMORY, CUSPARSE_STATUS_ALLOC_FAILED, 2)                                           \
    X(SPARSE_DEVICE_SCALARS, CUSPARSE_POINTER_MODE_DEVICE, 1)                                      \
    X(SPARSE_INT32, CUSPARSE_INDEX_32I, 2)                                                         \
    X(SPARSE_INT64, CUSPARSE_INDEX_64I, 3)                                                         \
    X(SPMV_COO_1, CUSPARSE_SPMV_COO_ALG1, 1)                                                       \
    X(SPMV_CSR_1, CUSPARSE_SPMV_CSR_ALG1, 2)                                                       \
    X(SPMV_CSR_2, CUSPARSE_SPMV_CSR_ALG2, 3)                                                       \
    X(SPMV_COO_2, CUSPARSE_SPMV_COO_ALG2, 4)                                                       \
    X(DATA_S, CUDA_R_32F, 0)                                                                       \
    X(DATA_D, CUDA_R_64F, 1)                                                                       \
    X(DATA_C, CUDA_C_32F, 4)                                                                       \
    X(DATA_Z, CUDA_C_64F, 5)

enum {
#define X(ours, theirs, value) ours = (value),
    NVIDIA_CONSTANTS(X)
#undef X
};

/* Statuses and enums are `unsigned`. */
struct cublasContext;
struct cusparseContext;
struct cusparseSpMatDescr;
struct cusparseDnVecDescr;
struct CUstream_st;

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type
#define CUBLAS_SYMBOLS(X)                                                                          \
    X(unsigned, create, cublasCreate_v2, (struct cublasContext **))                                \
    X(unsigned, destroy, cublasDestroy_v2, (struct cublasContext *))                               \
    X(unsigned, set_stream, cublasSetStream_v2, (struct cublasContext *, struct CUstream_st *))    \
    X(unsigned, set_workspace, cublasSetWorkspace_v2, (struct cublasContext *, void *, size_t))    \
    X(unsigned, set_pointer_mode, cublasSetPointerMode_v2, (struct cublasContext *, unsigned))     \
    X(const char *, error_string, cublasGetStatusString, (unsigned))

#define CUBLAS_TYPED_SYMBOLS(X, L, T)                                                              \
    X(unsigned, axpy, cublas##L##axpy_v2,                                                          \
      (struct cublasContext *, int, const T *, const T *, int, T *, int))                          \
    X(unsigned, gemv, cublas##L##gemv_v2,                                                          \
      (struct cublasContext *, unsigned, int, int, const T *, const T *, int, const T *, int,      \
       const T *, T *, int))                                                                       \
    X(unsigned, gemm, cublas##L##gemm_v2,                                                          \
      (struct cublasContext *, unsigned, unsigned, int, int, int, const T *, const T *, int,       \
       const T *, int, const T *, T *, int))

#define SPMV_PARAMETERS                                                                            \
    struct cusparseContext *, unsigned, const void *, const struct cusparseSpMatDescr *,           \
    const struct cusparseDnVecDescr *, const void *, struct cusparseDnVecDescr *, unsigned, unsigned
#define MATRIX_PARAMETERS                                                                          \
    struct cusparseSpMatDescr **, int64_t, int64_t, int64_t, void *, void *, void *, unsigned,     \
    unsigned, unsigned

#define CUSPARSE_SYMBOLS(X)                                                                        \
    X(unsigned, create, cusparseCreate, (struct cusparseContext **))                               \
    X(unsigned, destroy, cusparseDestroy, (struct cusparseContext *))                              \
    X(unsigned, set_stream, cusparseSetStream, (struct cusparseContext *, struct CUstream_st *))   \
    X(unsigned, set_pointer_mode, cusparseSetPointerMode, (struct cusparseContext *, unsigned))    \
    X(const char *, error_string, cusparseGetErrorString, (unsigned))                              \
    X(unsigned, create_coo, cusparseCreateCoo, (MATRIX_PARAMETERS))                                \
    X(unsigned, create_csr, cusparseCreateCsr, (MATRIX_PARAMETERS, unsigned))                      \
    X(unsigned, destroy_matrix, cusparseDestroySpMat, (const struct cusparseSpMatDescr *))         \
    X(unsigned, create_vector, cusparseCreateDnVec,                                                \
      (struct cusparseDnVecDescr **, int64_t, void *, unsigned))                                   \
    X(unsigned, destroy_vector, cusparseDestroyDnVec, (const struct cusparseDnVecDescr *))         \
    X(unsigned, spmv_size, cusparseSpMV_bufferSize, (SPMV_PARAMETERS, size_t *))                   \
    X(unsigned, spmv, cusparseSpMV, (SPMV_PARAMETERS, void *))

#define CUSPARSE_TYPED_SYMBOLS(X, L, T)                                                            \
    X(unsigned, gemvi_size, cusparse##L##gemvi_bufferSize,                                         \
      (struct cusparseContext *, unsigned, int, int, int, int *))                                  \
    X(unsigned, gemvi, cusparse##L##gemvi,                                                         \
      (struct cusparseContext *, unsigned, int, int, const T *, const T *, int, int, const T *,    \
       const int *, const T *, T *, unsigned, void *))

/* For an X that declares a struct's function pointers. */
#define NVIDIA_FIELD(result, field, symbol, params) result(*field) params;

/* These list library_symbols for such a struct at `state`, whose `typed` has one for each type. */
#define NVIDIA_SYMBOL(result, field, symbol, params) {#symbol, (void *)&state->field},
#define NVIDIA_S(result, field, symbol, params) {#symbol, (void *)&state->typed[NUMBER_S].field},
#define NVIDIA_D(result, field, symbol, params) {#symbol, (void *)&state->typed[NUMBER_D].field},
#define NVIDIA_C(result, field, symbol, params) {#symbol, (void *)&state->typed[NUMBER_C].field},
#define NVIDIA_Z(result, field, symbol, params) {#symbol, (void *)&state->typed[NUMBER_Z].field},
#define NVIDIA_EACH_TYPE(LIST)                                                                     \
    LIST(NVIDIA_S, S, void) LIST(NVIDIA_D, D, void) LIST(NVIDIA_C, C, void) LIST(NVIDIA_Z, Z, void)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#endif
