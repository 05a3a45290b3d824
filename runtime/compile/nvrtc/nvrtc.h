/* nvrtc.h: compiles CUDA C++ with NVRTC, which is loaded on first need.
 * Any thread may call these at any time. */
#ifndef COMPILE_NVRTC_NVRTC_H
#define COMPILE_NVRTC_NVRTC_H

#include "compile/job.h"
#include "compile/nvcc/need.h"
#include "compile/nvrtc/toolkit.h"

/* With PK_ERR_COMPILE, the message is NVRTC's log, and *need says whether to try nvcc.
 * PK_ERR_DRIVER means that no suitable NVRTC was found. On failure *out is all zeros. */
pk_status nvrtc_compile(const compile_job *, compile_output *out, nvcc_need *need);

/* Gives the toolkit in use, which is never freed. If none is loaded yet and `must_load` is false,
 * it gives the one that loading would try first. */
pk_status nvrtc_toolkit(bool must_load, const toolkit **out);

#endif
