/* sparse.c: the SPARSE namespace: GrCUDA's arguments, checked. */
#include "library/sparse.h"

#include "library/blas.h"

#include <string.h>

/* With no entries, y is only scaled. cuSPARSE may refuse an empty matrix, so gemm does it. */
static pk_status scale_only(operands *o, const sparse_call *c)
{
    int length = (int)sparse_y_length(c);
    if (o->status == PK_OK && length != sparse_y_length(c))
        o->status = error_set(PK_ERR_UNSUPPORTED, "with no entries, y has at most 2^31 - 1");
    blas_call gemm = {
        .routine = BLAS_GEMM, .m = length, .n = 1, .lda = length, .ldb = 1, .ldc = length};
    for (array_use *use = o->uses; use < o->uses + o->use_count; use++) {
        if (use->address == &c->alpha)
            use->address = (void *)&gemm.alpha;
        else if (use->address == &c->beta)
            use->address = (void *)&gemm.beta;
        else
            use->address = use->writes ? (void *)&gemm.c : NULL;
    }
    return blas_submit(o, &gemm);
}

static pk_status submit(operands *o, sparse_call *c)
{
    library_context *libraries = o->request->libraries;
    c->name = o->request->name;
    c->type = o->type;
    if (!c->nnz)
        return scale_only(o, c);
    if (o->status == PK_OK && libraries->driver && sparse_y_length(c))
        o->status = library_set_up(libraries, sparse_prepare_gpu, c);
    backend_call call = {libraries->driver ? sparse_run_on_gpu : sparse_run_on_cpu, c, sizeof *c};
    return operands_finish(o, call, c->workspace_size, (void *)&c->workspace);
}

/* ---- SpMV ---- */

static number_type read_data_type(operands *o, size_t index, const char *name)
{
    int64_t type = operands_integer(o, index, name, 0, INT32_MAX);
    if (type == DATA_S || type == DATA_D)
        return type == DATA_S ? NUMBER_S : NUMBER_D;
    if (type != DATA_C && type != DATA_Z)
        o->status = error_set(PK_ERR_VALUE,
                              "%s is 0 (float), 1 (double), 4 or 5 (their complex types), not %d",
                              name, (int)type);
    return type == DATA_C ? NUMBER_C : NUMBER_Z;
}

static pk_status check_spmv(const sparse_call *c, bool types_agree)
{
    bool is_for_csr = c->algorithm == SPMV_CSR_1 || c->algorithm == SPMV_CSR_2;
    uint64_t cells = 0;
    if (!types_agree)
        return error_set(PK_ERR_VALUE, "vecType must be the same as valueType");
    if (c->algorithm && is_for_csr != (c->format == SPARSE_CSR))
        return error_set(PK_ERR_VALUE, "alg %u is for the %s format", c->algorithm,
                         is_for_csr ? "CSR" : "COO");
    if (!__builtin_mul_overflow(c->rows, c->columns, &cells) && (uint64_t)c->nnz > cells)
        return error_set(PK_ERR_VALUE, "nnz is more than rows * cols");
    return PK_OK;
}

/* op, alpha, rows, cols, nnz, rowIdx or rowOffsets, colIdx, values, idxType, idxBase, valueType,
 * x, vecType, beta, y, alg, format */
pk_status sparse_spmv(const library_request *request)
{
    operands o = {request};
    sparse_call c = {0};
    o.type = read_data_type(&o, 10, "valueType");
    bool types_agree = read_data_type(&o, 12, "vecType") == o.type;
    c.op = operands_operation(&o, 0, "op");
    c.index_type = (unsigned)operands_integer(&o, 8, "idxType", SPARSE_INT32, SPARSE_INT64);
    pk_type index = c.index_type == SPARSE_INT32 ? PK_TYPE_INT32 : PK_TYPE_INT64;
    int64_t max = c.index_type == SPARSE_INT32 ? INT32_MAX : INT64_MAX;
    c.rows = operands_integer(&o, 2, "rows", 0, max);
    c.columns = operands_integer(&o, 3, "cols", 0, max);
    c.nnz = operands_integer(&o, 4, "nnz", 0, max);
    c.base = (unsigned)operands_integer(&o, 9, "idxBase", 0, 1);
    c.algorithm = (unsigned)operands_integer(&o, 15, "alg", 0, SPMV_COO_2);
    c.format = (sparse_format)operands_integer(&o, 16, "format", SPARSE_COO, SPARSE_CSR);
    if (o.status == PK_OK)
        o.status = check_spmv(&c, types_agree);
    uint64_t nnz = (uint64_t)c.nnz;
    operands_scalar(&o, 1, "alpha", (void *)&c.alpha);
    if (c.format == SPARSE_CSR)
        operands_indices(&o, 5, "rowOffsets", index, (uint64_t)c.rows + 1, (void *)&c.row_indices);
    else
        operands_indices(&o, 5, "rowIdx", index, nnz, (void *)&c.row_indices);
    operands_indices(&o, 6, "colIdx", index, nnz, (void *)&c.indices);
    operands_input(&o, 7, "values", nnz, (void *)&c.a);
    operands_input(&o, 11, "x", (uint64_t)sparse_x_length(&c), (void *)&c.x);
    operands_scalar(&o, 13, "beta", (void *)&c.beta);
    operands_output(&o, 14, "y", (uint64_t)sparse_y_length(&c), (void *)&c.y);
    return submit(&o, &c);
}

/* ---- gemvi ---- */

enum { LETTER_AT = sizeof "cusparse" - 1, LETTER_ARGUMENT = 12 };

/* A host's character type may arrive as an integer. */
static bool is_letter(pk_value value, char letter)
{
    const char *given = pk_string_text(value, NULL);
    return given ? given[0] == letter && !given[1] : value.tag == PK_INT && value.as.i == letter;
}

static pk_status check_gemvi(const library_request *request, const sparse_call *c)
{
    char letter = request->name[LETTER_AT];
    if (request->count > LETTER_ARGUMENT && !is_letter(request->args[LETTER_ARGUMENT], letter))
        return error_set(PK_ERR_VALUE, "the type must be \"%c\", or be left out", letter);
    if (c->op == OP_CONJUGATE)
        return error_set(PK_ERR_UNSUPPORTED, "cuSPARSE has no conjugate transpose for gemvi");
    return PK_OK;
}

/* op, m, n, alpha, A, lda, nnz, xVal, xInd, beta, y, idxBase[, type] */
pk_status sparse_gemvi(const library_request *request)
{
    operands o = operands_begin(request, LETTER_AT);
    sparse_call c = {.format = SPARSE_VECTOR, .index_type = SPARSE_INT32};
    c.op = operands_operation(&o, 0, "op");
    int m = operands_size(&o, 1, "m"), n = operands_size(&o, 2, "n");
    c.rows = m;
    c.columns = n;
    c.lda = operands_leading(&o, 5, "lda", m);
    c.nnz = operands_integer(&o, 6, "nnz", 0, sparse_x_length(&c));
    c.base = (unsigned)operands_integer(&o, 11, "idxBase", 0, 1);
    if (o.status == PK_OK)
        o.status = check_gemvi(request, &c);
    operands_scalar(&o, 3, "alpha", (void *)&c.alpha);
    operands_input(&o, 4, "A", matrix_span(m, n, c.lda), (void *)&c.a);
    operands_input(&o, 7, "xVal", (uint64_t)c.nnz, (void *)&c.x);
    operands_indices(&o, 8, "xInd", PK_TYPE_INT32, (uint64_t)c.nnz, (void *)&c.indices);
    operands_scalar(&o, 9, "beta", (void *)&c.beta);
    operands_output(&o, 10, "y", (uint64_t)sparse_y_length(&c), (void *)&c.y);
    return submit(&o, &c);
}
