/* need.h: tells from NVRTC's log whether nvcc might build what NVRTC refused. */
#ifndef COMPILE_NVCC_NEED_H
#define COMPILE_NVCC_NEED_H

#include "compile/unit.h"

typedef enum {
    NVCC_CANNOT_HELP, /* any compiler would report this mistake */
    NVCC_MAY_HELP,
    NVCC_IS_NEEDED, /* the source was written for nvcc, so no retry with NVRTC can succeed */
} nvcc_need;

nvcc_need nvcc_need_of(const unit_request *, const char *log);

/* Whether the log objects to a function or variable with no __device__ or the like. That is either
 * host code, or device code that was written for NVRTC. */
bool nvcc_need_log_has_unmarked_code(const char *log);

/* The same as nvcc_need_of(), once NVRTC has also failed with unmarked code taken as the
 * device's. */
nvcc_need nvcc_need_of_unmarked(const unit_request *, const char *log);

/* The length of the log up to the end of its first error. */
size_t nvcc_need_excerpt(const char *log);

#endif
