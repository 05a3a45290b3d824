/* merge.h: makes one unit of the parts of a link, once their symbols are resolved. */
#ifndef COMPILE_LINK_MERGE_H
#define COMPILE_LINK_MERGE_H

#include "compile/link/symbols.h"

/* Appends one PTX module with all that was kept. This changes the parts' trees, so call it once. */
pk_status merge_ptx(link_set *, text *out);

/* `ptx` is the merged module, or what link-time optimization made of the same sources. The unit has
 * the parts' names and types, accesses that are inferred anew, and no cubin. */
pk_status merge_unit(const link_set *, const char *ptx, unit *out);

#endif
