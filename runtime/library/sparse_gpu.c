/* sparse_gpu.c: the calls of cuSPARSE.
 *
 * As in blas.c, scalars stay on the device and each call brings its own workspace. */
#include "library/sparse.h"

#include "library/load.h"

#include <stdlib.h>

struct sparse_state {
    CUSPARSE_SYMBOLS(NVIDIA_FIELD)
    struct {
        CUSPARSE_TYPED_SYMBOLS(NVIDIA_FIELD, S, void)
    } typed[NUMBER_TYPES];
    bool has_gemvi; /* NVIDIA has deprecated it, so SpMV must not need it */
    /* The context's lock guards `handle`, and library_context.set_up guards `sizing_handle`. */
    struct cusparseContext *handle, *sizing_handle;
};

static pk_status check(const sparse_state *state, unsigned result, const char *doing)
{
    if (!result)
        return PK_OK;
    return error_set(result == SPARSE_NO_MEMORY ? PK_ERR_MEMORY : PK_ERR_DRIVER,
                     "cuSPARSE cannot %s: %s (%u)", doing, state->error_string(result), result);
}

/* ---- The routines ---- */

/* Sets *size to the workspace that the call needs. With `runs`, runs it too. */
static pk_status spmv(const sparse_call *c, struct cusparseContext *handle, bool runs, size_t *size)
{
    static const unsigned data_types[] = {DATA_S, DATA_D, DATA_C, DATA_Z};
    const sparse_state *state = c->state;
    unsigned type = data_types[c->type];
    struct cusparseSpMatDescr *a = NULL;
    struct cusparseDnVecDescr *x = NULL, *y = NULL;
    unsigned result =
        c->format == SPARSE_CSR
            ? state->create_csr(&a, c->rows, c->columns, c->nnz, c->row_indices, c->indices, c->a,
                                c->index_type, c->index_type, c->base, type)
            : state->create_coo(&a, c->rows, c->columns, c->nnz, c->row_indices, c->indices, c->a,
                                c->index_type, c->base, type);
    if (!result)
        result = state->create_vector(&x, sparse_x_length(c), c->x, type);
    if (!result)
        result = state->create_vector(&y, sparse_y_length(c), c->y, type);
    if (!result)
        result =
            state->spmv_size(handle, c->op, c->alpha, a, x, c->beta, y, type, c->algorithm, size);
    if (!result && runs && *size <= c->workspace_size)
        result = state->spmv(handle, c->op, c->alpha, a, x, c->beta, y, type, c->algorithm,
                             c->workspace);
    if (y)
        state->destroy_vector(y);
    if (x)
        state->destroy_vector(x);
    if (a)
        state->destroy_matrix(a);
    return check(state, result, "multiply");
}

pk_status sparse_run_on_gpu(void *data, void *stream)
{
    const sparse_call *c = data;
    const sparse_state *state = c->state;
    TRY(check(state, state->set_stream(state->handle, stream), "use the stream"));
    if (c->format == SPARSE_VECTOR)
        return check(state,
                     state->typed[c->type].gemvi(state->handle, c->op, (int)c->rows,
                                                 (int)c->columns, c->alpha, c->a, c->lda,
                                                 (int)c->nnz, c->x, c->indices, c->beta, c->y,
                                                 c->base, c->workspace),
                     "multiply");
    size_t size = 0;
    TRY(spmv(c, state->handle, true, &size));
    if (size > c->workspace_size)
        return error_set(PK_ERR_DRIVER,
                         "cuSPARSE wants %zu bytes of workspace, after asking for %zu", size,
                         c->workspace_size);
    return PK_OK;
}

/* ---- Setting up ---- */

static pk_status open_handle(const sparse_state *state, struct cusparseContext **out)
{
    struct cusparseContext *handle = NULL;
    TRY(check(state, state->create(&handle), "start"));
    *out = handle;
    return check(state, state->set_pointer_mode(handle, SPARSE_DEVICE_SCALARS), "start");
}

static void close_handles(const sparse_state *state)
{
    if (state->handle)
        state->destroy(state->handle);
    if (state->sizing_handle)
        state->destroy(state->sizing_handle);
}

static pk_status start_cusparse(sparse_state *state)
{
    const library_symbol symbols[] = {CUSPARSE_SYMBOLS(NVIDIA_SYMBOL)};
    const library_symbol typed[] = {NVIDIA_EACH_TYPE(CUSPARSE_TYPED_SYMBOLS)};
    TRY(library_load(LIBRARY_CUSPARSE, symbols, COUNT_OF(symbols)));
    state->has_gemvi = library_load(LIBRARY_CUSPARSE, typed, COUNT_OF(typed)) == PK_OK;
    TRY(open_handle(state, &state->handle));
    return open_handle(state, &state->sizing_handle);
}

static pk_status open_state(library_context *libraries)
{
    sparse_state *state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory();
    pk_status status = start_cusparse(state);
    if (status == PK_OK) {
        libraries->sparse = state;
        return PK_OK;
    }
    close_handles(state);
    free(state);
    return status;
}

void sparse_close(library_context *libraries)
{
    if (libraries->sparse)
        close_handles(libraries->sparse);
}

static pk_status size_gemvi(const sparse_call *c, size_t *size)
{
    const sparse_state *state = c->state;
    int bytes = 0;
    if (!state->has_gemvi)
        return error_set(PK_ERR_UNSUPPORTED, "this version of cuSPARSE has no gemvi");
    unsigned result = state->typed[c->type].gemvi_size(state->sizing_handle, c->op, (int)c->rows,
                                                       (int)c->columns, (int)c->nnz, &bytes);
    *size = (size_t)bytes;
    return check(state, result, "size the workspace");
}

pk_status sparse_prepare_gpu(library_context *libraries, void *data)
{
    sparse_call *call = data;
    if (!libraries->sparse)
        TRY(open_state(libraries));
    call->state = libraries->sparse;
    /* The addresses are not known yet, and nothing is read through them. */
    sparse_call c = *call;
    char *scratch = (char *)(uintptr_t)libraries->scratch; /* NOLINT(performance-no-int-to-ptr) */
    c.row_indices = c.indices = c.alpha = c.a = c.x = c.beta = scratch;
    c.y = scratch + LIBRARY_SCRATCH_BYTES / 2;
    size_t size = 0;
    TRY(c.format == SPARSE_VECTOR ? size_gemvi(&c, &size)
                                  : spmv(&c, c.state->sizing_handle, false, &size));
    call->workspace_size = size + BACKEND_ALIGNMENT; /* never NULL */
    return PK_OK;
}
