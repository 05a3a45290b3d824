/* unit_ptx.h: the steps that fill in a unit from its PTX. */
#ifndef COMPILE_UNIT_PTX_H
#define COMPILE_UNIT_PTX_H

#include "compile/unit.h"
#include "parser/ptx.h"

pk_status unit_parse_ptx(const char *ptx, ptx_module **out);
bool unit_is_kernel(const ptx_symbol *);

/* Typed by its symbol. Its parameters have no names yet. */
pk_status unit_append_kernel(unit *, const ptx_symbol *entry);

/* Adds all the variables; and with `wants_kernels`, the kernels that the unit lacks. */
pk_status unit_add_contents(unit *, const ptx_module *, bool wants_kernels);

/* Names parameters from the source, which may be "", or else by their places. */
pk_status unit_name_parameters(const char *source, unit_kernel *);

/* Names every kernel's parameters, and finds the accesses and layouts that the PTX shows. */
pk_status unit_finish(unit *, const ptx_module *, const char *source);

#endif
