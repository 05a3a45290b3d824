/* nvrtc.h: compiles CUDA C++ with NVRTC, which is loaded on first need.
 * Any thread may call these at any time. */
#ifndef COMPILE_NVRTC_NVRTC_H
#define COMPILE_NVRTC_NVRTC_H

#include "compile/nvrtc/toolkit.h"

/* All but `source` and `architecture` may be zero. */
typedef struct {
    const char *source;  /* after utf8_normalize(): NVRTC knows no byte-order mark or lone CR */
    const char *path;    /* see unit_request */
    const char *prelude; /* compiled before the source, leaving its line numbers alone */
    const char *const *names; /* C++ expressions, such as "k<int>", whose symbols are wanted */
    size_t name_count;
    const char *const *options; /* as NVRTC takes them */
    size_t option_count;
    const char *const *include_dirs;
    size_t include_dir_count;
    const char *headers; /* in memory: a name, its text, and so on, each ending in a NUL */
    size_t headers_size;
    int architecture; /* 90 for sm_90 */
    bool for_gpu;     /* the code must run on that very architecture; asks for a cubin too */
    bool names_only;  /* only the symbols are wanted, which is quicker */
} nvrtc_request;

typedef struct {
    char *ptx;
    void *cubin; /* NULL without `for_gpu`, or if NVRTC is older than the GPU */
    size_t cubin_size;
    char *log;        /* with the assembler's report, if there is a cubin */
    char **symbols;   /* one for each name, then NULL */
    int major, minor; /* NVRTC's version */
} nvrtc_output;

/* With PK_ERR_COMPILE, the message is NVRTC's log. PK_ERR_DRIVER means that no suitable NVRTC was
 * found. On failure *out is all zeros. */
pk_status nvrtc_compile(const nvrtc_request *, nvrtc_output *out);
void nvrtc_output_free(nvrtc_output *);

/* Whether these options already put source lines in the code. */
bool nvrtc_asks_for_lines(const char *const *options, size_t count);

/* Gives the toolkit in use, which is never freed. If none is loaded yet and `must_load` is false,
 * it gives the one that loading would try first. */
pk_status nvrtc_toolkit(bool must_load, const toolkit **out);

#endif
