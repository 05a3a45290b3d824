/* blas.c: the BLAS namespace, and its calls of cuBLAS.
 *
 * Scalars stay on the device, so a kernel may compute them. Each call brings its own workspace,
 * so one handle serves all streams. */
#include "library/blas.h"

#include "library/load.h"

#include <stdlib.h>

enum { LETTER_AT = sizeof "cublas" - 1 };

/* cuBLAS advises the small workspace before Hopper, and the large one from Hopper on. The pool
 * gives out few large blocks at once, so small products use the small one and can run together. */
enum { SMALL_WORKSPACE = 4 << 20, LARGE_WORKSPACE = 32 << 20, LARGE_PRODUCT = 1 << 27 };

struct blas_state {
    CUBLAS_SYMBOLS(NVIDIA_FIELD)
    struct {
        CUBLAS_TYPED_SYMBOLS(NVIDIA_FIELD, S, void)
    } typed[NUMBER_TYPES];
    /* The context's lock guards `handle`, and library_context.set_up guards `warm_up_handle`. */
    struct cublasContext *handle, *warm_up_handle;
    atomic_uint warmed_up; /* a bit for each routine and type */
    openblas_api openblas;
};

/* ---- cuBLAS ---- */

static pk_status check(const blas_state *state, unsigned result, const char *doing)
{
    if (!result)
        return PK_OK;
    return error_set(result == BLAS_NO_MEMORY ? PK_ERR_MEMORY : PK_ERR_DRIVER,
                     "cuBLAS cannot %s: %s (%u)", doing, state->error_string(result), result);
}

static pk_status run_cublas(const blas_call *c, struct cublasContext *handle)
{
    const blas_state *state = c->state;
    /* With k = 0 these are empty, and not read, but must not be NULL. */
    const void *a = c->a ? c->a : c->alpha, *b = c->b ? c->b : c->alpha;
    unsigned result = 0;
    if (c->routine == BLAS_AXPY)
        result = state->typed[c->type].axpy(handle, c->m, c->alpha, b, c->ldb, c->c, c->ldc);
    else if (c->routine == BLAS_GEMV)
        result = state->typed[c->type].gemv(handle, c->op_a, c->m, c->n, c->alpha, a, c->lda, b,
                                            c->ldb, c->beta, c->c, c->ldc);
    else
        result = state->typed[c->type].gemm(handle, c->op_a, c->op_b, c->m, c->n, c->k, c->alpha, a,
                                            c->lda, b, c->ldb, c->beta, c->c, c->ldc);
    return check(state, result, "run the routine");
}

static size_t workspace_size(const blas_call *c)
{
    if (c->routine == BLAS_AXPY)
        return 0;
    return (double)c->m * c->n * c->k > LARGE_PRODUCT ? LARGE_WORKSPACE : SMALL_WORKSPACE;
}

static pk_status run_on_gpu(void *data, void *stream)
{
    const blas_call *c = data;
    const blas_state *state = c->state;
    /* In this order, because setting the stream resets the workspace. */
    TRY(check(state, state->set_stream(state->handle, stream), "use the stream"));
    if (c->workspace)
        TRY(check(state, state->set_workspace(state->handle, c->workspace, workspace_size(c)),
                  "use the workspace"));
    return run_cublas(c, state->handle);
}

static pk_status load_cublas(blas_state *state)
{
    const library_symbol symbols[] = {CUBLAS_SYMBOLS(NVIDIA_SYMBOL)
                                          NVIDIA_EACH_TYPE(CUBLAS_TYPED_SYMBOLS)};
    return library_load(LIBRARY_CUBLAS, symbols, COUNT_OF(symbols));
}

static pk_status open_handle(const blas_state *state, struct cublasContext **out)
{
    struct cublasContext *handle = NULL;
    TRY(check(state, state->create(&handle), "start"));
    *out = handle;
    return check(state, state->set_pointer_mode(handle, BLAS_DEVICE_SCALARS), "start");
}

static void close_handles(const blas_state *state)
{
    if (state->handle)
        state->destroy(state->handle);
    if (state->warm_up_handle)
        state->destroy(state->warm_up_handle);
}

static pk_status start_cublas(blas_state *state)
{
    TRY(load_cublas(state));
    TRY(open_handle(state, &state->handle));
    return open_handle(state, &state->warm_up_handle);
}

void blas_close(library_context *libraries)
{
    if (libraries->blas)
        close_handles(libraries->blas);
}

/* ---- Setting up ---- */

static pk_status open_state(library_context *libraries)
{
    blas_state *state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory();
    if (!libraries->driver)
        blas_load_openblas(&state->openblas);
    pk_status status = libraries->driver ? start_cublas(state) : PK_OK;
    if (status == PK_OK) {
        libraries->blas = state;
        return PK_OK;
    }
    close_handles(state);
    free(state);
    return status;
}

static unsigned warm_up_bit(const blas_call *c)
{
    return 1U << ((unsigned)c->routine * NUMBER_TYPES + c->type);
}

/* A routine's first call loads code, which is slow and may wait for the device. So it is made
 * here, on scratch memory, with the context's lock free. */
static pk_status prepare(library_context *libraries, void *call)
{
    const blas_call *c = call;
    if (!libraries->blas)
        TRY(open_state(libraries));
    blas_state *state = libraries->blas;
    if (libraries->driver) {
        char *in = (char *)(uintptr_t)libraries->scratch; /* NOLINT(performance-no-int-to-ptr) */
        blas_call tiny = {state,      c->routine,
                          c->type,    .m = 2,
                          .n = 2,     .k = 2,
                          .lda = 2,   .ldb = 2,
                          .ldc = 2,   .alpha = in,
                          .a = in,    .b = in,
                          .beta = in, .c = in + LIBRARY_SCRATCH_BYTES / 2};
        TRY(run_cublas(&tiny, state->warm_up_handle));
    }
    state->warmed_up |= warm_up_bit(c);
    return PK_OK;
}

static pk_status run_on_cpu(void *data, void *stream)
{
    const blas_call *c = data;
    (void)stream;
    blas_run_on_cpu(&c->state->openblas, c);
    return PK_OK;
}

pk_status blas_submit(operands *o, blas_call *c)
{
    library_context *libraries = o->request->libraries;
    c->type = o->type;
    if (o->status == PK_OK && !(libraries->blas && libraries->blas->warmed_up & warm_up_bit(c)))
        o->status = library_set_up(libraries, prepare, c);
    c->state = libraries->blas;
    backend_call call = {libraries->driver ? run_on_gpu : run_on_cpu, c, sizeof *c};
    return operands_finish(o, call, libraries->driver ? workspace_size(c) : 0,
                           (void *)&c->workspace);
}

/* ---- The routines ---- */

/* n, alpha, x, incx, y, incy */
pk_status blas_axpy(const library_request *request)
{
    operands o = operands_begin(request, LETTER_AT);
    blas_call c = {.routine = BLAS_AXPY};
    c.m = operands_size(&o, 0, "n");
    c.ldb = operands_increment(&o, 3, "incx");
    c.ldc = operands_increment(&o, 5, "incy");
    operands_scalar(&o, 1, "alpha", (void *)&c.alpha);
    operands_input(&o, 2, "x", vector_span(c.m, c.ldb), (void *)&c.b);
    operands_output(&o, 4, "y", vector_span(c.m, c.ldc), (void *)&c.c);
    return blas_submit(&o, &c);
}

/* op, m, n, alpha, A, lda, x, incx, beta, y, incy */
pk_status blas_gemv(const library_request *request)
{
    operands o = operands_begin(request, LETTER_AT);
    blas_call c = {.routine = BLAS_GEMV};
    c.op_a = operands_operation(&o, 0, "op");
    c.m = operands_size(&o, 1, "m");
    c.n = operands_size(&o, 2, "n");
    c.lda = operands_leading(&o, 5, "lda", c.m);
    c.ldb = operands_increment(&o, 7, "incx");
    c.ldc = operands_increment(&o, 10, "incy");
    if (!c.m || !c.n)
        c.m = c.n = 0; /* BLAS then leaves y as it is */
    operands_scalar(&o, 3, "alpha", (void *)&c.alpha);
    operands_input(&o, 4, "A", matrix_span(c.m, c.n, c.lda), (void *)&c.a);
    operands_input(&o, 6, "x", vector_span(c.op_a ? c.m : c.n, c.ldb), (void *)&c.b);
    operands_scalar(&o, 8, "beta", (void *)&c.beta);
    operands_output(&o, 9, "y", vector_span(c.op_a ? c.n : c.m, c.ldc), (void *)&c.c);
    if (c.ldc == 1)
        operands_note_beta(&o, 8);
    return blas_submit(&o, &c);
}

/* opA, opB, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc */
pk_status blas_gemm(const library_request *request)
{
    operands o = operands_begin(request, LETTER_AT);
    blas_call c = {.routine = BLAS_GEMM};
    c.op_a = operands_operation(&o, 0, "opA");
    c.op_b = operands_operation(&o, 1, "opB");
    c.m = operands_size(&o, 2, "m");
    c.n = operands_size(&o, 3, "n");
    c.k = operands_size(&o, 4, "k");
    int a_rows = c.op_a ? c.k : c.m, a_columns = c.op_a ? c.m : c.k;
    int b_rows = c.op_b ? c.n : c.k, b_columns = c.op_b ? c.k : c.n;
    c.lda = operands_leading(&o, 7, "lda", a_rows);
    c.ldb = operands_leading(&o, 9, "ldb", b_rows);
    c.ldc = operands_leading(&o, 12, "ldc", c.m);
    operands_scalar(&o, 5, "alpha", (void *)&c.alpha);
    operands_input(&o, 6, "A", matrix_span(a_rows, a_columns, c.lda), (void *)&c.a);
    operands_input(&o, 8, "B", matrix_span(b_rows, b_columns, c.ldb), (void *)&c.b);
    operands_scalar(&o, 10, "beta", (void *)&c.beta);
    operands_output(&o, 11, "C", matrix_span(c.m, c.n, c.ldc), (void *)&c.c);
    if (c.ldc == c.m && c.k)
        operands_note_beta(&o, 10);
    return blas_submit(&o, &c);
}
