/* declared.h: what a declared signature adds to a kernel's real parameters. */
#ifndef KERNEL_DECLARED_H
#define KERNEL_DECLARED_H

#include "kernel/parameter.h"
#include "parser/signature.h"

/* Refuses a signature whose count or kinds differ from the kernel's, and shows both.
 * Otherwise applies its names, its directions, and the arrays that it lets in. */
pk_status declared_apply(const signature *, const char *kernel, parameter_list *);

#endif
