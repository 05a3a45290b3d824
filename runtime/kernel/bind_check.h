/* bind_check.h: what PTX tells about parameters that have only a declared type. */
#ifndef KERNEL_BIND_CHECK_H
#define KERNEL_BIND_CHECK_H

#include "compile/unit.h"
#include "parser/signature.h"

/* Refuses a signature that declares a number where the kernel `symbol` plainly takes an
 * address, which would fault. `declared` may be NULL. */
pk_status bind_check_addresses(const unit *, const char *symbol, const signature *declared);

#endif
