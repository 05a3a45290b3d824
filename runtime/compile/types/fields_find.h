/* fields_find.h: finds the layouts of the structs that a unit's kernels take by value.
 * Both functions leave alone a parameter whose whole layout is known. */
#ifndef COMPILE_TYPES_FIELDS_FIND_H
#define COMPILE_TYPES_FIELDS_FIND_H

#include "compile/unit.h"
#include "parser/ptx.h"

/* From the debug information of `ptx`, if it has any. It may be of another compile. */
pk_status fields_from_debug(const char *ptx, unit *);

/* From the loads in the unit's own code, which show the fields that are used, but no names. */
pk_status fields_from_loads(const ptx_module *, unit *);

#endif
