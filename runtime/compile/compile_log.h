/* compile_log.h: what NVRTC's log says, for the user and about a kernel. */
#ifndef COMPILE_COMPILE_LOG_H
#define COMPILE_COMPILE_LOG_H

#include "compile/unit.h"

/* Rewrites the log of a failed compile, which is the present message, without the
 * probe's share of it. Gives PK_ERR_NAME or PK_ERR_COMPILE. */
pk_status compile_log_explain(const unit_request *);

/* Gives PK_ERR_NAME, with the kernels that the source does have. */
pk_status compile_log_refuse_name(const char *source, const char *name, const char *why);

/* Whether the compiler could make nothing of this name expression. */
bool compile_log_blames(const char *log, const char *expression);

/* Leaves *out alone if the assembler did not report on the kernel. */
void compile_log_resources(const char *log, const char *symbol, unit_resources *out);

#endif
