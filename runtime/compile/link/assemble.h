/* assemble.h: the steps of a link that nvJitLink does. Both fail with PK_ERR_DRIVER if it is
 * missing. */
#ifndef COMPILE_LINK_ASSEMBLE_H
#define COMPILE_LINK_ASSEMBLE_H

#include "compile/unit.h"

/* Gives a linked unit the cubin of its PTX, with the device runtime if it needs that. */
pk_status assemble_unit(const unit_request *, unit *);

/* Compiles the requests again, to LTO IR, and gives the PTX of them all, optimized together.
 * `merged` is their link without that. */
pk_status assemble_optimized_ptx(const unit_request *parts, size_t count, const unit *merged,
                                 text *out);

#endif
