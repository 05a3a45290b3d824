/* fields_find.h: finds the layouts of the structs that a unit's kernels take by value.
 * Both functions leave alone a parameter whose whole layout is known. */
#ifndef COMPILE_TYPES_FIELDS_FIND_H
#define COMPILE_TYPES_FIELDS_FIND_H

#include "compile/unit.h"
#include "parser/ptx.h"

/* Reads layouts and targets from the debug information in `ptx`, if any. That PTX may come from
 * another compile of the same source. */
pk_status fields_from_debug(const char *ptx, unit *);

/* Infers layouts from the loads in the unit's code. Those show only the fields that are used, and
 * no names. */
pk_status fields_from_loads(const ptx_module *, unit *);

#endif
