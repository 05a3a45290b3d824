/* gemm.c: loads the library, and queues its products as calls.
 *
 * cuBLASLt is column-major, so it is asked for c' = b' a'. Sums are kept in float32, or float64,
 * and TF32 is not used. */
#include "ops/gemm.h"

#include "array/launch.h"
#include "array/view.h"
#include "library/load.h"
#include "ops/expression.h"

#include <stdlib.h>

/* From cublasLt.h, library_types.h and cblas.h. */
enum { LT_FLOAT32 = 0, LT_FLOAT64 = 1, LT_FLOAT16 = 2, LT_BFLOAT16 = 14 };
enum { LT_COMPUTE_32F = 68, LT_COMPUTE_64F = 70, LT_ALLOC_FAILED = 3 };
enum { LT_TRANSPOSE_A = 3, LT_TRANSPOSE_B = 4, LT_BATCH_COUNT = 5, LT_BATCH_STRIDE = 6 };
enum { LT_MAX_WORKSPACE = 1, LT_REDUCTION_MASK = 3, LT_ALIGNMENT_A = 5 /* then B, C and D */ };
enum { LT_REDUCE_IN_COMPUTE_TYPE = 2 };
enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IS = 111, CBLAS_TRANSPOSED = 112 };

enum { WORKSPACE_BYTES = 32 << 20 }; /* what NVIDIA advises for Hopper */

typedef struct {
    uint64_t algorithm[8];
    size_t workspace_size;
    int state;
    float waves;
    int reserved[4];
} lt_choice;

// clang-format off
#define LT_SYMBOLS(X)                                                                              \
    X(create, "cublasLtCreate", (void **))                                                         \
    X(destroy, "cublasLtDestroy", (void *))                                                        \
    X(product_create, "cublasLtMatmulDescCreate", (void **, int, int))                             \
    X(product_set, "cublasLtMatmulDescSetAttribute", (void *, int, const void *, size_t))          \
    X(product_destroy, "cublasLtMatmulDescDestroy", (void *))                                      \
    X(layout_create, "cublasLtMatrixLayoutCreate", (void **, int, uint64_t, uint64_t, int64_t))    \
    X(layout_set, "cublasLtMatrixLayoutSetAttribute", (void *, int, const void *, size_t))         \
    X(layout_destroy, "cublasLtMatrixLayoutDestroy", (void *))                                     \
    X(limits_create, "cublasLtMatmulPreferenceCreate", (void **))                                  \
    X(limits_set, "cublasLtMatmulPreferenceSetAttribute", (void *, int, const void *, size_t))     \
    X(limits_destroy, "cublasLtMatmulPreferenceDestroy", (void *))                                 \
    X(choose, "cublasLtMatmulAlgoGetHeuristic",                                                    \
      (void *, void *, void *, void *, void *, void *, void *, int, lt_choice *, int *))           \
    X(multiply, "cublasLtMatmul",                                                                  \
      (void *, void *, const void *, const void *, void *, const void *, void *, const void *,     \
       const void *, void *, void *, void *, const void *, void *, size_t, void *))
// clang-format on

struct gemm_library {
#define X(field, symbol, parameters) int(*field) parameters; // NOLINT(bugprone-macro-parentheses)
    LT_SYMBOLS(X)
#undef X
    void *handle;
    void (*sgemm)(int, int, int, int, int, int, float, const float *, int, const float *, int,
                  float, float *, int);
    void (*dgemm)(int, int, int, int, int, int, double, const double *, int, const double *, int,
                  double, double *, int);
    sched_kernel scheduled;
};

/* The data of a queued call. The order of the matrices is cuBLASLt's: b, a, c. */
typedef struct {
    gemm_library *library;
    gemm_problem problem; /* on the CPU, its arrays may be freed before the body runs */
    pk_type type;
    void *addresses[3], *workspace;
    void *product, *layouts[3], *limits;
    uint32_t alignments[3];
    lt_choice choice;
} gemm_call;

static pk_status check(int status)
{
    if (status == LT_ALLOC_FAILED)
        return error_set(PK_ERR_MEMORY, "cuBLASLt ran out of memory");
    return status ? error_set(PK_ERR_DRIVER, "cuBLASLt failed with status %d", status) : PK_OK;
}

/* ---- Loading ---- */

static pk_status open_cublas(void *data, void *stream)
{
    (void)stream;
    gemm_library *l = data;
    const library_symbol symbols[] = {
#define X(field, symbol, parameters) {symbol, (void *)&l->field},
        LT_SYMBOLS(X)
#undef X
    };
    TRY(library_load(LIBRARY_CUBLAS_LT, symbols, COUNT_OF(symbols)));
    return check(l->create(&l->handle));
}

static pk_status close_cublas(void *data, void *stream)
{
    (void)stream;
    gemm_library *l = data;
    if (l->handle)
        l->destroy(l->handle);
    l->handle = NULL;
    return PK_OK;
}

static pk_status open_openblas(void *data, void *stream)
{
    (void)stream;
    gemm_library *l = data;
    const library_symbol symbols[] = {{"cblas_sgemm", (void *)&l->sgemm},
                                      {"cblas_dgemm", (void *)&l->dgemm}};
    if (library_load(LIBRARY_OPENBLAS, symbols, COUNT_OF(symbols)) != PK_OK)
        l->dgemm = NULL;
    return PK_OK;
}

pk_status gemm_prepare(ops *o, pk_type type, pk_type *work, bool *is_available)
{
    bool on_cpu = o->kernels->device.is_host_memory;
    if (!atomic_load(&o->gemm)) {
        gemm_library *l = calloc(1, sizeof *l), *none = NULL;
        if (!l)
            return error_no_memory();
        l->scheduled.name = "matmul";
        scheduler *s = o->kernels->scheduler;
        pk_status status = sched_call_now(s, on_cpu ? open_openblas : open_cublas, l);
        if (status != PK_OK || !atomic_compare_exchange_strong(&o->gemm, &none, l)) {
            if (l->handle)
                sched_call_now(s, close_cublas, l);
            free(l);
        }
        TRY(status);
    }
    *work = on_cpu ? element_promote(type, PK_TYPE_FLOAT32) : type;
    *is_available = !on_cpu || atomic_load(&o->gemm)->dgemm;
    return PK_OK;
}

void gemm_close(ops *o)
{
    gemm_library *l = atomic_load(&o->gemm);
    backend *device = o->kernels->scheduler->backend;
    if (l && l->handle)
        device->ops->call(device, NULL, &(backend_call){close_cublas, l, sizeof *l});
}

void gemm_destroy(ops *o)
{
    free(atomic_load(&o->gemm));
}

/* ---- OpenBLAS ---- */

static pk_status multiply_on_cpu(void *data, void *stream)
{
    (void)stream;
    const gemm_call *call = data;
    const gemm_problem *p = &call->problem;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    int a_form = p->a.is_column_major ? CBLAS_TRANSPOSED : CBLAS_AS_IS, lda = (int)p->a.leading;
    int b_form = p->b.is_column_major ? CBLAS_TRANSPOSED : CBLAS_AS_IS, ldb = (int)p->b.leading;
    int64_t size = (int64_t)pk_type_size(call->type);
    for (int64_t i = 0; i < p->batches; i++) {
        void *b = (char *)call->addresses[0] + i * p->b.batch_stride * size;
        void *a = (char *)call->addresses[1] + i * p->a.batch_stride * size;
        void *c = (char *)call->addresses[2] + i * p->c.batch_stride * size;
        if (call->type == PK_TYPE_FLOAT32)
            call->library->sgemm(CBLAS_ROW_MAJOR, a_form, b_form, m, n, k, 1, a, lda, b, ldb, 0, c,
                                 n);
        else
            call->library->dgemm(CBLAS_ROW_MAJOR, a_form, b_form, m, n, k, 1, a, lda, b, ldb, 0, c,
                                 n);
    }
    return PK_OK;
}

/* ---- cuBLASLt ---- */

static uint32_t alignment_of(const gemm_matrix *matrix)
{
    uint32_t bytes = BACKEND_ALIGNMENT;
    int64_t size = (int64_t)matrix->array->element_size;
    while (bytes > size &&
           (!view_is_aligned(matrix->array, bytes) || matrix->batch_stride * size % bytes))
        bytes /= 2;
    return bytes;
}

/* -1 for a type that is not listed here. */
static int lt_type(pk_type type)
{
    return type == PK_TYPE_FLOAT16    ? LT_FLOAT16
           : type == PK_TYPE_BFLOAT16 ? LT_BFLOAT16
           : type == PK_TYPE_FLOAT32  ? LT_FLOAT32
           : type == PK_TYPE_FLOAT64  ? LT_FLOAT64
                                      : -1;
}

/* A row-major matrix is, to cuBLASLt, its own transpose. */
static pk_status describe(gemm_call *call, int nth, const gemm_matrix *matrix, int64_t rows,
                          int64_t columns)
{
    int type = lt_type(call->type);
    if (type < 0)
        return error_set(PK_ERR_UNSUPPORTED, "matmul has no %s", pk_type_name(call->type));
    const gemm_library *l = call->library;
    int32_t transposes = matrix->is_column_major, batches = (int32_t)call->problem.batches;
    void **layout = &call->layouts[nth];
    TRY(check(l->layout_create(layout, type, (uint64_t)(transposes ? rows : columns),
                               (uint64_t)(transposes ? columns : rows), matrix->leading)));
    if (batches > 1) {
        TRY(check(l->layout_set(*layout, LT_BATCH_COUNT, &batches, sizeof batches)));
        TRY(check(l->layout_set(*layout, LT_BATCH_STRIDE, &matrix->batch_stride, sizeof(int64_t))));
    }
    const uint32_t *alignment = &call->alignments[nth];
    TRY(check(l->limits_set(call->limits, LT_ALIGNMENT_A + nth, alignment, sizeof *alignment)));
    if (nth == 2)
        return check(l->limits_set(call->limits, LT_ALIGNMENT_A + 3, alignment, sizeof *alignment));
    return check(l->product_set(call->product, nth ? LT_TRANSPOSE_B : LT_TRANSPOSE_A, &transposes,
                                sizeof transposes));
}

static void destroy_descriptors(gemm_call *call)
{
    for (size_t i = 0; i < COUNT_OF(call->layouts); i++) {
        if (call->layouts[i])
            call->library->layout_destroy(call->layouts[i]);
        call->layouts[i] = NULL;
    }
    if (call->limits)
        call->library->limits_destroy(call->limits);
    if (call->product)
        call->library->product_destroy(call->product);
    call->limits = call->product = NULL;
}

/* Choosing may load code, so it is done before the call, without the lock. */
static pk_status choose_algorithm(void *data, void *stream)
{
    (void)stream;
    gemm_call *call = data;
    const gemm_library *l = call->library;
    const gemm_problem *p = &call->problem;
    bool is_double = call->type == PK_TYPE_FLOAT64;
    const uint64_t workspace = WORKSPACE_BYTES;
    const uint32_t reductions = LT_REDUCE_IN_COMPUTE_TYPE;
    destroy_descriptors(call); /* left by an attempt that ran out of memory */
    TRY(check(l->product_create(&call->product, is_double ? LT_COMPUTE_64F : LT_COMPUTE_32F,
                                is_double ? LT_FLOAT64 : LT_FLOAT32)));
    TRY(check(l->limits_create(&call->limits)));
    TRY(check(l->limits_set(call->limits, LT_MAX_WORKSPACE, &workspace, sizeof workspace)));
    if (pk_type_size(call->type) == 2)
        TRY(check(l->limits_set(call->limits, LT_REDUCTION_MASK, &reductions, sizeof reductions)));
    TRY(describe(call, 0, &p->b, p->k, p->n));
    TRY(describe(call, 1, &p->a, p->m, p->k));
    TRY(describe(call, 2, &p->c, p->m, p->n));
    int found = 0;
    TRY(check(l->choose(l->handle, call->product, call->layouts[0], call->layouts[1],
                        call->layouts[2], call->layouts[2], call->limits, 1, &call->choice,
                        &found)));
    return found ? PK_OK : error_set(PK_ERR_UNSUPPORTED, "cuBLASLt has no kernel for this product");
}

static pk_status multiply_on_gpu(void *data, void *stream)
{
    static const float singles[] = {1, 0};
    static const double doubles[] = {1, 0};
    const gemm_call *call = data;
    const char *one = call->type == PK_TYPE_FLOAT64 ? (const char *)doubles : (const char *)singles;
    const char *zero = one + (call->type == PK_TYPE_FLOAT64 ? sizeof *doubles : sizeof *singles);
    return check(call->library->multiply(
        call->library->handle, call->product, one, call->addresses[0], call->layouts[0],
        call->addresses[1], call->layouts[1], zero, call->addresses[2], call->layouts[2],
        call->addresses[2], call->layouts[2], call->choice.algorithm, call->workspace,
        call->choice.workspace_size, stream));
}

pk_status gemm_queue(ops *o, const gemm_problem *p)
{
    bool on_cpu = o->kernels->device.is_host_memory;
    gemm_call call = {
        atomic_load(&o->gemm), *p, p->c.array->type,
        .alignments = {alignment_of(&p->b), alignment_of(&p->a), alignment_of(&p->c)}};
    pk_status status =
        on_cpu ? PK_OK : sched_call_now(o->kernels->scheduler, choose_algorithm, &call);
    const array_use uses[] = {{p->b.array, false, (void *)&call.addresses[0]},
                              {p->a.array, false, (void *)&call.addresses[1]},
                              {p->c.array, true, (void *)&call.addresses[2], .overwrites = true}};
    array_call_request request = {{on_cpu ? multiply_on_cpu : multiply_on_gpu, &call, sizeof call},
                                  uses,
                                  COUNT_OF(uses),
                                  call.choice.workspace_size,
                                  (void *)&call.workspace,
                                  &call.library->scheduled};
    if (status == PK_OK)
        status = array_call(o->arrays, &request, NULL);
    destroy_descriptors(&call);
    return status;
}
