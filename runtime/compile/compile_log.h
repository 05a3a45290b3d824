/* compile_log.h: turns NVRTC's log into error messages, and reads a kernel's resources from it. */
#ifndef COMPILE_COMPILE_LOG_H
#define COMPILE_COMPILE_LOG_H

#include "compile/unit.h"

/* The thread's error message must be the log of a failed compile. This rewrites it without the
 * errors that the probe caused, and returns PK_ERR_NAME or PK_ERR_COMPILE. */
pk_status compile_log_explain(const unit_request *);

/* Fails with PK_ERR_NAME. The message lists the source's kernels. */
pk_status compile_log_refuse_name(const char *source, const char *name, const char *why);

/* Whether the log says that the compiler rejected this name expression. */
bool compile_log_blames(const char *log, const char *expression);

/* Leaves *out alone if the assembler did not report on the kernel. */
void compile_log_resources(const char *log, const char *symbol, unit_resources *out);

#endif
