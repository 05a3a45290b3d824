/* nvcc.h: compiles the device code of a source with nvcc, in a child process.
 * Any thread may call these at any time. */
#ifndef COMPILE_NVCC_NVCC_H
#define COMPILE_NVCC_NVCC_H

#include "compile/job.h"

#include <limits.h>

/* With PK_ERR_COMPILE, the message is nvcc's log. PK_ERR_DRIVER means that there is no nvcc that
 * works. On failure *out is all zeros. */
pk_status nvcc_compile(const compile_job *, compile_output *out);

/* The error lists each place tried, and says how to install nvcc. */
pk_status nvcc_find(char out[PATH_MAX]);
const char *nvcc_how_to_install(void);

/* Appends text that changes with the nvcc that would run, its host compiler, and the variables that
 * they read. It starts no process. */
void nvcc_identify(text *out);

#endif
