/* gemm.c: loads the library, and queues its products as calls.
 *
 * cuBLASLt is column-major, so it is asked for c' = b' a'. Sums are kept in float32, or float64,
 * and TF32 is not used. */
#include "ops/gemm.h"

#include "array/launch.h"
#include "array/view.h"
#include "core/digest.h"
#include "library/load.h"
#include "ops/expression.h"

#include <stdlib.h>
#include <string.h>

/* From cublasLt.h, library_types.h and cblas.h. */
enum { LT_FLOAT32 = 0, LT_FLOAT64 = 1, LT_FLOAT16 = 2, LT_BFLOAT16 = 14 };
enum { LT_COMPLEX64 = 4, LT_COMPLEX128 = 5 };
enum { LT_COMPUTE_32F = 68, LT_COMPUTE_64F = 70, LT_ALLOC_FAILED = 3 };
enum { LT_TRANSPOSE_A = 3, LT_TRANSPOSE_B = 4, LT_BATCH_COUNT = 5, LT_BATCH_STRIDE = 6 };
enum { LT_MAX_WORKSPACE = 1, LT_REDUCTION_MASK = 3, LT_ALIGNMENT_A = 5 /* then B, C and D */ };
enum { LT_REDUCE_IN_COMPUTE_TYPE = 2, LT_SPLIT_COUNT = 2 };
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
    X(algorithm_get, "cublasLtMatmulAlgoConfigGetAttribute",                                       \
      (const void *, int, void *, size_t, size_t *))                                               \
    X(algorithm_set, "cublasLtMatmulAlgoConfigSetAttribute", (void *, int, const void *, size_t))  \
    X(multiply, "cublasLtMatmul",                                                                  \
      (void *, void *, const void *, const void *, void *, const void *, void *, const void *,     \
       const void *, void *, void *, void *, const void *, void *, size_t, void *))
// clang-format on

typedef struct {
    int64_t leading, batch_stride;
    int32_t is_column_major;
    uint32_t alignment;
} matrix_shape;

/* A problem without its arrays. The order of the matrices is cuBLASLt's: b, a, c. It has no
 * padding, since it is compared as bytes. */
typedef struct {
    int64_t type, m, n, k, batches;
    matrix_shape matrices[3];
} gemm_shape;

typedef struct {
    gemm_shape shape;
    uint64_t algorithm[8];
    size_t workspace_size;
} gemm_plan;

enum { PLAN_SETS = 64, PLANS_IN_SET = 4 };

typedef void complex_gemm(int, int, int, int, int, int, const void *, const void *, int,
                          const void *, int, const void *, void *, int);

/* These serve as the factors of a product, real or complex. */
static const float ONE_SINGLE[2] = {1};
static const double ONE_DOUBLE[2] = {1}, ZERO[2];

struct gemm_library {
#define X(field, symbol, parameters) int(*field) parameters; // NOLINT(bugprone-macro-parentheses)
    LT_SYMBOLS(X)
#undef X
    void *handle;
    void (*sgemm)(int, int, int, int, int, int, float, const float *, int, const float *, int,
                  float, float *, int);
    void (*dgemm)(int, int, int, int, int, int, double, const double *, int, const double *, int,
                  double, double *, int);
    complex_gemm *cgemm, *zgemm;
    sched_kernel scheduled;
    gemm_plan plans[PLAN_SETS][PLANS_IN_SET]; /* the newest first; guarded by the context's lock */
};

/* The data of a queued call. Equal products have equal bytes, so that replay recognises them. */
typedef struct {
    gemm_library *library;
    gemm_plan plan;
    void *addresses[3], *workspace;
} gemm_call;

typedef struct {
    void *product, *layouts[3], *limits;
} lt_descriptors;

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
                                      {"cblas_dgemm", (void *)&l->dgemm},
                                      {"cblas_cgemm", (void *)&l->cgemm},
                                      {"cblas_zgemm", (void *)&l->zgemm}};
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
    *work = element_promote(type, on_cpu                    ? PK_TYPE_FLOAT32
                                  : pk_type_size(type) == 1 ? PK_TYPE_FLOAT16
                                                            : type);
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
    const gemm_shape *p = &call->plan.shape;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    int a_form = p->matrices[1].is_column_major ? CBLAS_TRANSPOSED : CBLAS_AS_IS;
    int b_form = p->matrices[0].is_column_major ? CBLAS_TRANSPOSED : CBLAS_AS_IS;
    int lda = (int)p->matrices[1].leading, ldb = (int)p->matrices[0].leading;
    int64_t size = (int64_t)pk_type_size((pk_type)p->type);
    for (int64_t i = 0; i < p->batches; i++) {
        void *b = (char *)call->addresses[0] + i * p->matrices[0].batch_stride * size;
        void *a = (char *)call->addresses[1] + i * p->matrices[1].batch_stride * size;
        void *c = (char *)call->addresses[2] + i * p->matrices[2].batch_stride * size;
        if (p->type == PK_TYPE_FLOAT32)
            call->library->sgemm(CBLAS_ROW_MAJOR, a_form, b_form, m, n, k, 1, a, lda, b, ldb, 0, c,
                                 n);
        else if (p->type == PK_TYPE_COMPLEX64)
            call->library->cgemm(CBLAS_ROW_MAJOR, a_form, b_form, m, n, k, ONE_SINGLE, a, lda, b,
                                 ldb, ZERO, c, n);
        else if (p->type == PK_TYPE_COMPLEX128)
            call->library->zgemm(CBLAS_ROW_MAJOR, a_form, b_form, m, n, k, ONE_DOUBLE, a, lda, b,
                                 ldb, ZERO, c, n);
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
    return type == PK_TYPE_FLOAT16      ? LT_FLOAT16
           : type == PK_TYPE_BFLOAT16   ? LT_BFLOAT16
           : type == PK_TYPE_FLOAT32    ? LT_FLOAT32
           : type == PK_TYPE_FLOAT64    ? LT_FLOAT64
           : type == PK_TYPE_COMPLEX64  ? LT_COMPLEX64
           : type == PK_TYPE_COMPLEX128 ? LT_COMPLEX128
                                        : -1;
}

/* A row-major matrix is, to cuBLASLt, its own transpose. */
static pk_status describe_matrix(const gemm_call *call, int nth, int64_t rows, int64_t columns,
                                 lt_descriptors *d)
{
    const gemm_library *l = call->library;
    const gemm_shape *p = &call->plan.shape;
    int type = lt_type((pk_type)p->type);
    if (type < 0)
        return error_set(PK_ERR_UNSUPPORTED, "matmul has no %s", pk_type_name((pk_type)p->type));
    int32_t transposes = p->matrices[nth].is_column_major, batches = (int32_t)p->batches;
    void **layout = &d->layouts[nth];
    TRY(check(l->layout_create(layout, type, (uint64_t)(transposes ? rows : columns),
                               (uint64_t)(transposes ? columns : rows), p->matrices[nth].leading)));
    if (batches > 1) {
        TRY(check(l->layout_set(*layout, LT_BATCH_COUNT, &batches, sizeof batches)));
        TRY(check(l->layout_set(*layout, LT_BATCH_STRIDE, &p->matrices[nth].batch_stride,
                                sizeof(int64_t))));
    }
    return nth == 2 ? PK_OK
                    : check(l->product_set(d->product, nth ? LT_TRANSPOSE_B : LT_TRANSPOSE_A,
                                           &transposes, sizeof transposes));
}

/* Call destroy_descriptors() whatever this returns. */
static pk_status describe(const gemm_call *call, lt_descriptors *d)
{
    const gemm_shape *p = &call->plan.shape;
    pk_type sums = element_promote((pk_type)p->type, PK_TYPE_FLOAT32);
    bool is_double = element_real_type(sums) == PK_TYPE_FLOAT64;
    *d = (lt_descriptors){0};
    TRY(check(call->library->product_create(
        &d->product, is_double ? LT_COMPUTE_64F : LT_COMPUTE_32F, lt_type(sums))));
    TRY(describe_matrix(call, 0, p->k, p->n, d));
    TRY(describe_matrix(call, 1, p->m, p->k, d));
    return describe_matrix(call, 2, p->m, p->n, d);
}

static void destroy_descriptors(const gemm_library *l, const lt_descriptors *d)
{
    for (size_t i = 0; i < COUNT_OF(d->layouts); i++) {
        if (d->layouts[i])
            l->layout_destroy(d->layouts[i]);
    }
    if (d->limits)
        l->limits_destroy(d->limits);
    if (d->product)
        l->product_destroy(d->product);
}

/* cuBLASLt 13.1 splits a long sum of 16-bit floats into parts of k / splits terms, rounded up to a
 * multiple of 64. The division rounds down, so if its result is such a multiple already, the last
 * k % splits terms are silently left out. Fewer splits avoid that, and need no more workspace. */
static pk_status keep_last_terms(const gemm_library *l, gemm_plan *plan)
{
    int32_t chosen = 0;
    size_t size;
    TRY(check(l->algorithm_get(plan->algorithm, LT_SPLIT_COUNT, &chosen, sizeof chosen, &size)));
    int32_t splits = chosen;
    while (splits > 1 && plan->shape.k % splits && plan->shape.k / splits % 64 == 0)
        splits--;
    return splits == chosen
               ? PK_OK
               : check(l->algorithm_set(plan->algorithm, LT_SPLIT_COUNT, &splits, sizeof splits));
}

static pk_status ask_for_algorithm(const gemm_library *l, lt_descriptors *d, gemm_plan *plan)
{
    const uint64_t workspace = WORKSPACE_BYTES;
    const uint32_t reductions = LT_REDUCE_IN_COMPUTE_TYPE;
    TRY(check(l->limits_create(&d->limits)));
    TRY(check(l->limits_set(d->limits, LT_MAX_WORKSPACE, &workspace, sizeof workspace)));
    if (pk_type_size((pk_type)plan->shape.type) == 2)
        TRY(check(l->limits_set(d->limits, LT_REDUCTION_MASK, &reductions, sizeof reductions)));
    for (int i = 0; i < 4; i++) { /* c is both C and D */
        const uint32_t *alignment = &plan->shape.matrices[i < 3 ? i : 2].alignment;
        TRY(check(l->limits_set(d->limits, LT_ALIGNMENT_A + i, alignment, sizeof *alignment)));
    }
    lt_choice choice = {0};
    int found = 0;
    TRY(check(l->choose(l->handle, d->product, d->layouts[0], d->layouts[1], d->layouts[2],
                        d->layouts[2], d->limits, 1, &choice, &found)));
    memcpy(plan->algorithm, choice.algorithm, sizeof plan->algorithm);
    plan->workspace_size = choice.workspace_size;
    if (!found)
        return error_set(PK_ERR_UNSUPPORTED, "cuBLASLt has no kernel for this product");
    return pk_type_size((pk_type)plan->shape.type) == 2 ? keep_last_terms(l, plan) : PK_OK;
}

static pk_status choose_algorithm(void *data, void *stream)
{
    (void)stream;
    gemm_call *call = data;
    lt_descriptors d;
    pk_status status = describe(call, &d);
    if (status == PK_OK)
        status = ask_for_algorithm(call->library, &d, &call->plan);
    destroy_descriptors(call->library, &d);
    return status;
}

/* Choosing may load code, so it is done before the call, without the lock. */
static pk_status complete_plan(scheduler *s, gemm_call *call)
{
    const gemm_shape *shape = &call->plan.shape;
    gemm_plan *set =
        call->library->plans[fingerprint_bytes(shape, sizeof *shape).words[0] % PLAN_SETS];
    size_t at = 0;
    TRY(sched_lock_if_open(s));
    while (at < PLANS_IN_SET && memcmp(&set[at].shape, shape, sizeof *shape) != 0)
        at++;
    if (at < PLANS_IN_SET)
        call->plan = set[at];
    sched_unlock(s);
    if (at < PLANS_IN_SET)
        return PK_OK;
    TRY(sched_call_now(s, choose_algorithm, call));
    sched_lock(s);
    memmove(set + 1, set, (PLANS_IN_SET - 1) * sizeof *set);
    *set = call->plan;
    sched_unlock(s);
    return PK_OK;
}

static pk_status multiply_on_gpu(void *data, void *stream)
{
    const gemm_call *call = data;
    bool is_double = element_real_type((pk_type)call->plan.shape.type) == PK_TYPE_FLOAT64;
    const void *one = is_double ? (const void *)ONE_DOUBLE : ONE_SINGLE;
    lt_descriptors d;
    pk_status status = describe(call, &d);
    if (status == PK_OK)
        status = check(call->library->multiply(
            call->library->handle, d.product, one, call->addresses[0], d.layouts[0],
            call->addresses[1], d.layouts[1], ZERO, call->addresses[2], d.layouts[2],
            call->addresses[2], d.layouts[2], call->plan.algorithm, call->workspace,
            call->plan.workspace_size, stream));
    destroy_descriptors(call->library, &d);
    return status;
}

pk_status gemm_queue(ops *o, const gemm_problem *p)
{
    bool on_cpu = o->kernels->device.is_host_memory;
    gemm_call call = {atomic_load(&o->gemm), {{p->c.array->type, p->m, p->n, p->k, p->batches}}};
    const gemm_matrix *matrices[] = {&p->b, &p->a, &p->c};
    array_use uses[COUNT_OF(matrices)];
    for (size_t i = 0; i < COUNT_OF(matrices); i++) {
        const gemm_matrix *x = matrices[i];
        call.plan.shape.matrices[i] =
            (matrix_shape){x->leading, x->batch_stride, x->is_column_major, alignment_of(x)};
        uses[i] =
            (array_use){x->array, x == &p->c, (void *)&call.addresses[i], .overwrites = x == &p->c};
    }
    if (!on_cpu)
        TRY(complete_plan(o->kernels->scheduler, &call));
    array_call_request request = {{on_cpu ? multiply_on_cpu : multiply_on_gpu, &call, sizeof call},
                                  uses,
                                  COUNT_OF(uses),
                                  call.plan.workspace_size,
                                  (void *)&call.workspace,
                                  &call.library->scheduled};
    return array_call(o->arrays, &request, NULL);
}
