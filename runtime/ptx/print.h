/* print.h: the IR as PTX text. */
#ifndef PTX_PRINT_H
#define PTX_PRINT_H

#include "core/text.h"
#include "ptx/ir.h"

/* Appends the whole module, with its notes as comments. Builds the functions that are not built.
 * Reading the text and printing it again gives the same text, but for those comments. */
pk_status ir_print(ir_module *, text *out);

/* Appends one module-level symbol, which may be a changed copy, without the directives before it.
 */
pk_status ir_print_symbol(ir_module *, const ptx_symbol *, text *out);

#endif
