/* b11m.c: a dense matrix times a vector. Independent products, each copied into its slice of the
 * result. n is the matrix's side.
 *
 * The matrix is random: GrCUDA's blocks are all equal, so using the wrong one would not show. */
#include "workloads/dense.h"
#include "workloads/sparse.h"

#include <stdlib.h>

void build_b11m(plan *p)
{
    size_t n = plan_size(p, 256, 8192, 64, 1024), rows = n / PARTITIONS;
    plan_include(p, "b9.cu");
    plan_include(p, "dense.cu");
    dense_matrix a = dense_new(p, n);
    buffer *y = plan_random(p, "y", n, 0, 1), *z = plan_floats(p, "z", n), *parts[PARTITIONS];

    double *vector = host_alloc(n, sizeof *vector), *product = host_alloc(n, sizeof *product);
    for (size_t j = 0; j < n; j++)
        vector[j] = ((const float *)y->input)[j];
    dense_multiply(product, &a, vector);
    free(vector);
    vector_expect(z, product, 2e-4, 1e-5);

    plan_upload(p, 0, y);
    for (size_t k = 0; k < PARTITIONS; k++) {
        parts[k] = plan_floats(p, "part", rows);
        plan_upload(p, 0, a.blocks[k]);
    }
    dense_launch(p, parts, &a, y);
    for (size_t k = 0; k < PARTITIONS; k++) {
        const buffer *slice = plan_slice(p, z, k, PARTITIONS);
        LAUNCH(p, 0, "copy", plan_grid_1d(p, rows), OUT(slice), IN(parts[k]), INT(rows));
    }
    plan_download(p, 0, z);
}
