/* blas_cpu.c: BLAS on the CPU back end: OpenBLAS where it is installed, and else plain loops. */
#include "library/blas.h"

#include "library/load.h"

#include <stdio.h>

/* ---- OpenBLAS, through the Fortran interface, which takes all four types alike ---- */

typedef void fortran_axpy(const int *n, const void *alpha, const void *x, const int *incx, void *y,
                          const int *incy);
/* The length of each string comes after the other arguments. */
typedef void fortran_gemv(const char *op, const int *m, const int *n, const void *alpha,
                          const void *a, const int *lda, const void *x, const int *incx,
                          const void *beta, void *y, const int *incy, size_t);
typedef void fortran_gemm(const char *op_a, const char *op_b, const int *m, const int *n,
                          const int *k, const void *alpha, const void *a, const int *lda,
                          const void *b, const int *ldb, const void *beta, void *c, const int *ldc,
                          size_t, size_t);

void blas_load_openblas(openblas_api *api)
{
    static const char *const routines[] = {"axpy", "gemv", "gemm"};
    char names[NUMBER_TYPES * COUNT_OF(routines)][sizeof "saxpy_"];
    library_symbol symbols[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t type = i / COUNT_OF(routines), routine = i % COUNT_OF(routines);
        snprintf(names[i], sizeof names[i], "%c%.4s_", "sdcz"[type], routines[routine]);
        symbols[i] = (library_symbol){names[i], (void *)&api->routines[type][routine]};
    }
    error_pause();
    api->is_loaded = library_load(LIBRARY_OPENBLAS, symbols, COUNT_OF(symbols)) == PK_OK;
    error_resume();
}

static void run_openblas(void (*routine)(void), const blas_call *c)
{
    const char *op_a = &"NTC"[c->op_a], *op_b = &"NTC"[c->op_b];
    if (c->routine == BLAS_AXPY)
        ((fortran_axpy *)routine)(&c->m, c->alpha, c->b, &c->ldb, c->c, &c->ldc);
    else if (c->routine == BLAS_GEMV)
        ((fortran_gemv *)routine)(op_a, &c->m, &c->n, c->alpha, c->a, &c->lda, c->b, &c->ldb,
                                  c->beta, c->c, &c->ldc, 1);
    else
        ((fortran_gemm *)routine)(op_a, op_b, &c->m, &c->n, &c->k, c->alpha, c->a, &c->lda, c->b,
                                  &c->ldb, c->beta, c->c, &c->ldc, 1, 1);
}

/* ---- Plain loops ---- */

/* Element (i, j) is number `first + i * down + j * across`. */
typedef struct {
    const void *data;
    int64_t first, down, across;
    bool is_conjugated;
} matrix;

static matrix matrix_of(const void *data, unsigned op, int leading)
{
    return (matrix){data, 0, op ? leading : 1, op ? 1 : leading, op == OP_CONJUGATE};
}

/* A negative increment runs backwards from the far end. */
static matrix column_of(const void *data, int length, int increment)
{
    return (matrix){data, increment < 0 ? (int64_t)(1 - length) * increment : 0, increment};
}

static int64_t place(const matrix *m, int64_t i, int64_t j)
{
    return m->first + i * m->down + j * m->across;
}

static scalar element(number_type type, const matrix *m, int64_t i, int64_t j)
{
    scalar value = number_load(type, m->data, place(m, i, j));
    return (scalar){value.re, m->is_conjugated ? -value.im : value.im};
}

static void plain_axpy(const blas_call *c)
{
    scalar alpha = number_load(c->type, c->alpha, 0);
    matrix x = column_of(c->b, c->m, c->ldb), y = column_of(c->c, c->m, c->ldc);
    for (int i = 0; i < c->m && !number_is_zero(alpha); i++) {
        scalar sum =
            number_fma(c->type, alpha, element(c->type, &x, i, 0), element(c->type, &y, i, 0));
        number_store(c->type, c->c, place(&y, i, 0), sum);
    }
}

static void plain_product(const blas_call *c)
{
    number_type type = c->type;
    scalar alpha = number_load(type, c->alpha, 0), beta = number_load(type, c->beta, 0);
    int rows = c->m, columns = c->n, depth = c->k;
    matrix a = matrix_of(c->a, c->op_a, c->lda), b = matrix_of(c->b, c->op_b, c->ldb);
    matrix out = matrix_of(c->c, OP_NONE, c->ldc);
    if (c->routine == BLAS_GEMV) {
        rows = c->op_a ? c->n : c->m;
        depth = c->op_a ? c->m : c->n;
        columns = 1;
        b = column_of(c->b, depth, c->ldb);
        out = column_of(c->c, rows, c->ldc);
    }
    for (int j = 0; j < columns; j++) {
        for (int i = 0; i < rows; i++) {
            scalar sum = {0}, old = number_scaled(type, beta, c->c, place(&out, i, j));
            for (int l = 0; l < depth && !number_is_zero(alpha); l++)
                sum = number_fma(type, element(type, &a, i, l), element(type, &b, l, j), sum);
            number_store(type, c->c, place(&out, i, j), number_fma(type, alpha, sum, old));
        }
    }
}

void blas_run_on_cpu(const openblas_api *api, const blas_call *c)
{
    /* With k = 0, `a` and `b` are NULL. */
    if (api->is_loaded && c->b)
        run_openblas(api->routines[c->type][c->routine], c);
    else if (c->routine == BLAS_AXPY)
        plain_axpy(c);
    else
        plain_product(c);
}
