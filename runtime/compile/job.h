/* job.h: one run of a compiler, whether that is NVRTC or nvcc. */
#ifndef COMPILE_JOB_H
#define COMPILE_JOB_H

#include "compile/unit.h"

/* What messages call a source that has no path. */
#define JOB_SOURCE_NAME "kernel.cu"

/* A log reports on name expressions as if they were in a file of this name. It quotes one that it
 * rejects after JOB_NAME_QUOTE. */
#define JOB_NAME_FILE "__nv_name_map"
#define JOB_NAME_QUOTE "expression was: \" "

/* All but the request's `source` and `architecture` may be zero. */
typedef struct {
    /* Its kernels are ignored. Its source has passed utf8_normalize(), since NVRTC knows no
     * byte-order mark or lone CR. */
    unit_request request;
    const char *prelude;      /* compiled before the source, leaving its line numbers alone */
    const char *const *names; /* C++ expressions, such as "k<int>", whose symbols are wanted */
    size_t name_count;
    const char *headers; /* for NVRTC: a name, its text, and so on, each ending in a NUL */
    size_t headers_size;
    bool names_only; /* only the symbols are wanted, which may be quicker */
} compile_job;

typedef struct {
    char *ptx;
    /* NULL without `for_gpu`, or if the compiler is older than the GPU. With -dlto it is LTO IR,
     * which nvcc wraps in a fatbin, and there is no PTX. */
    void *cubin;
    size_t cubin_size;
    char *log;        /* with the assembler's report, if there is a cubin */
    char **symbols;   /* one for each name, then NULL */
    int major, minor; /* NVRTC's version; 0 for nvcc */
} compile_output;

/* Compiles with NVRTC, or with nvcc if the options ask for it or NVRTC cannot build the source.
 * With PK_ERR_COMPILE, the message is one compiler's log. On failure *out is all zeros. */
pk_status job_run(const compile_job *, compile_output *out);
void job_output_free(compile_output *);

#endif
