/* dump.h: notes that show what the passes found, for `polykern inspect --pass`. */
#ifndef PTX_DUMP_H
#define PTX_DUMP_H

#include "ptx/ir.h"

/* The analysis of accesses follows the passes of ir.h. */
enum { DUMP_ACCESSES = IR_LAST_PASS + 1 };

/* Gives an ir_pass or DUMP_ACCESSES. The error lists the names. */
pk_status dump_find_pass(const char *name, int *out);

/* Builds every function, and notes the results of each pass up to the module's last. */
pk_status dump_passes(ir_module *);

#endif
