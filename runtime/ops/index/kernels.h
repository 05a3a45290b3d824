/* kernels.h: launches the kernels of this folder. */
#ifndef OPS_INDEX_KERNELS_H
#define OPS_INDEX_KERNELS_H

#include "ops/codegen/template.h"
#include "ops/index/selection.h"

enum { INDEX_BLOCK = 256, INDEX_WARPS = INDEX_BLOCK / 32 };

typedef struct {
    int64_t size;
    int64_t indexed, index, value; /* strides: in bytes, but in elements for `index` */
} dimension;

/* The kernels of indexed.cuh visit each position of a shape. There they find an index, an element
 * of the indexed array, and a value. This is their Geometry, but with room for any rank. */
typedef struct {
    _Alignas(16) unsigned char number[16]; /* the value, if there is no array of them */
    int64_t count, start, length, stride, wrap;
    int64_t entries, value_stride; /* see the kernels that use them */
    dimension dimensions[ARRAY_MAX_RANK];
} walk;

/* Sets all but the dimensions. */
void walk_begin(const selection *, walk *out);

/* Describes a walk over a selection's result, and gives its rank. `values` has that shape, or is
 * NULL. */
size_t walk_selection(const selection *, const array *values, walk *out);

typedef enum { GATHER, SCATTER, CLAIM, SCATTER_CLAIMED, ACCUMULATE, TALLY, FOLD } walk_kernel;

typedef struct {
    walk_kernel kernel;
    const array *indexed, *index, *values, *table; /* NULL if the kernel does not use them */
    const char *definitions;                       /* NULL if it only moves bytes */
} walk_launch;

/* Changes the walk, by merging its dimensions. */
void kernels_walk(op_call *, const walk_launch *, walk *, size_t rank);

/* The kernels of survey.cuh take an array in runs, one for each warp. This gives their blocks. */
int64_t kernels_survey_blocks(int64_t count);

typedef enum { MEASURE, COUNT, COMPRESS, LOCATE } survey_kernel;

/* The kernel's first parameter is `surveyed`, which is packed and not empty. Its last is the
 * Extent. `args` has the four between those. `Element` is the type of `typed`. */
void kernels_survey(op_call *, survey_kernel, const array *surveyed, const array *typed,
                    const template_argument args[4]);

#endif
