/* jitlink.h: nvJitLink, which is loaded on first need. Any thread may call this at any time. */
#ifndef COMPILE_LINK_JITLINK_H
#define COMPILE_LINK_JITLINK_H

#include "compile/image/image.h"
#include "compile/link/jitlink_api.h"

typedef struct {
    unsigned kind;     /* JITLINK_PTX, JITLINK_LTO_IR or JITLINK_LIBRARY */
    image_bytes bytes; /* PTX includes its NUL */
} jitlink_input;

typedef struct {
    int cuda_major; /* of the compiler that made the inputs */
    const jitlink_input *inputs;
    size_t input_count;
    const text *options; /* each ends in a NUL */
    bool wants_ptx;      /* and not a cubin; the options must say so too */
} jitlink_job;

/* Gives the result and the linker's report, in texts that start empty. Fails with PK_ERR_DRIVER if
 * there is no nvJitLink that is new enough for the inputs, and with PK_ERR_COMPILE and its log. */
pk_status jitlink_run(const jitlink_job *, text *out, text *report);

#endif
