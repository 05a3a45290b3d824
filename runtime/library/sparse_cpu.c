/* sparse_cpu.c: SPARSE on the CPU back end. Unlike cuSPARSE, it checks every index. */
#include "library/sparse.h"

#include <inttypes.h>

static int64_t stored_index(const sparse_call *c, const void *indices, int64_t at)
{
    return c->index_type == SPARSE_INT32 ? ((const int32_t *)indices)[at]
                                         : ((const int64_t *)indices)[at];
}

static int64_t index_at(const sparse_call *c, const void *indices, int64_t at)
{
    return stored_index(c, indices, at) - c->base;
}

/* After the base is subtracted, each index must be at most `last`. */
static pk_status check_list(const sparse_call *c, const char *name, const void *indices,
                            int64_t count, int64_t last, bool is_sorted)
{
    for (int64_t at = 0; at < count; at++) {
        int64_t index = stored_index(c, indices, at);
        if (index < c->base || index - c->base > last)
            return error_set(PK_ERR_FAULT,
                             "%s: %s[%" PRId64 "] is %" PRId64 ", and must be from %u to %" PRId64,
                             c->name, name, at, index, c->base, last + c->base);
        if (is_sorted && at && index < stored_index(c, indices, at - 1))
            return error_set(PK_ERR_FAULT, "%s: %s must be sorted, and falls at index %" PRId64,
                             c->name, name, at);
    }
    return PK_OK;
}

static pk_status check_indices(const sparse_call *c)
{
    if (c->format == SPARSE_VECTOR)
        return check_list(c, "xInd", c->indices, c->nnz, sparse_x_length(c) - 1, false);
    TRY(check_list(c, "colIdx", c->indices, c->nnz, c->columns - 1, false));
    if (c->format == SPARSE_COO)
        return check_list(c, "rowIdx", c->row_indices, c->nnz, c->rows - 1, true);
    TRY(check_list(c, "rowOffsets", c->row_indices, c->rows + 1, c->nnz, true));
    if (index_at(c, c->row_indices, 0) != 0 || index_at(c, c->row_indices, c->rows) != c->nnz)
        return error_set(PK_ERR_FAULT, "%s: rowOffsets must run from idxBase to idxBase + nnz",
                         c->name);
    return PK_OK;
}

/* y[to] += alpha * a[entry] * x[from] */
static void accumulate(const sparse_call *c, scalar alpha, int64_t entry, int64_t from, int64_t to)
{
    number_type type = c->type;
    scalar a = number_load(type, c->a, entry);
    if (c->op == OP_CONJUGATE)
        a.im = -a.im;
    scalar term = number_fma(type, a, number_load(type, c->x, from), (scalar){0});
    number_store(type, c->y, to, number_fma(type, alpha, term, number_load(type, c->y, to)));
}

static void multiply_sparse_matrix(const sparse_call *c, scalar alpha)
{
    for (int64_t entry = 0, row = 0; entry < c->nnz; entry++) {
        if (c->format == SPARSE_COO)
            row = index_at(c, c->row_indices, entry);
        while (c->format == SPARSE_CSR && index_at(c, c->row_indices, row + 1) <= entry)
            row++;
        int64_t column = index_at(c, c->indices, entry);
        accumulate(c, alpha, entry, c->op ? row : column, c->op ? column : row);
    }
}

static void multiply_sparse_vector(const sparse_call *c, scalar alpha)
{
    for (int64_t from = 0; from < c->nnz; from++) {
        int64_t j = index_at(c, c->indices, from);
        for (int64_t i = 0; i < sparse_y_length(c); i++)
            accumulate(c, alpha, c->op ? j + i * c->lda : i + j * c->lda, from, i);
    }
}

pk_status sparse_run_on_cpu(void *data, void *stream)
{
    const sparse_call *c = data;
    scalar alpha = number_load(c->type, c->alpha, 0), beta = number_load(c->type, c->beta, 0);
    (void)stream;
    TRY(check_indices(c));
    for (int64_t i = 0; i < sparse_y_length(c); i++)
        number_store(c->type, c->y, i, number_scaled(c->type, beta, c->y, i));
    if (c->format == SPARSE_VECTOR)
        multiply_sparse_vector(c, alpha);
    else
        multiply_sparse_matrix(c, alpha);
    return PK_OK;
}
