/* nvtx.h: ranges for NVIDIA's profilers. Any thread may call these. */
#ifndef SCHEDULE_TRACE_NVTX_H
#define SCHEDULE_TRACE_NVTX_H

#include <stdbool.h>

/* Whether a profiler started this process, and takes ranges. The first call loads its library. */
bool nvtx_attach(void);

/* Whether a profiler started this process, even one that takes no ranges. */
bool nvtx_is_under_profiler(void);

/* Call these only after nvtx_attach() has returned true. Ranges nest, on each thread. */
void nvtx_push(const char *name);
void nvtx_pop(void);

#endif
