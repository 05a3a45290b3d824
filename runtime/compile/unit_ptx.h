/* unit_ptx.h: the steps that fill in a unit from its PTX. */
#ifndef COMPILE_UNIT_PTX_H
#define COMPILE_UNIT_PTX_H

#include "compile/unit.h"
#include "parser/ptx.h"
#include "parser/signature.h"
#include "ptx/slots.h"

pk_status unit_parse_ptx(const char *ptx, ptx_module **out);
bool unit_is_kernel(const ptx_symbol *);

/* Adds a kernel, and takes its parameters' types from its mangled name. They have no names yet. */
pk_status unit_append_kernel(unit *, const ptx_symbol *entry);

/* Adds all the variables; and with `wants_kernels`, the kernels that the unit lacks. */
pk_status unit_add_contents(unit *, const ptx_module *, bool wants_kernels);

/* Names parameters from the source, which may be "", or else by their positions. */
pk_status unit_name_parameters(const char *source, unit_kernel *);

/* Finds the architecture, accesses and layouts that the PTX shows. */
pk_status unit_analyze(unit *, const ptx_module *);

/* The same, and it names every kernel's parameters. */
pk_status unit_finish(unit *, const ptx_module *, const char *source);

/* For a kernel with no signature, whose mangled name has a type such as `typename T::size_type`:
 * makes each such parameter a pointer, a signed integer or a struct, as the PTX uses it. Any other
 * kernel with untyped parameters is refused. */
pk_status unit_guess_types(const unit *, unit_kernel *);

/* Like unit_infer_again(), for launches that fill these slots: see access_assume(). */
pk_status unit_infer_with_slots(const unit *, unit_kernel *, ptx_slot_list, uint32_t *slot_uses);

/* Refuses a signature that declares a number where the kernel's PTX plainly takes an address,
 * because that launch would fault. It looks only at parameters that have no type of their own. */
pk_status unit_check_declared(const unit *, const unit_kernel *, const signature *);

/* Appends the unit's PTX as it stands after a pass, which dump_find_pass gives. What the passes
 * found is in comments. */
pk_status unit_print_pass(const unit *, int pass, text *out);

#endif
