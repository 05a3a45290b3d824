/* probe.h: gets a kernel's parameter types from the compiler.
 *
 * The probe is two templates that add no code. The mangled
 * symbols of their specialisations contain the types. */
#ifndef COMPILE_TYPES_PROBE_H
#define COMPILE_TYPES_PROBE_H

#include "compile/unit.h"
#include "parser/ptx.h"

/* Name expressions, and the symbols that they give. */
enum { PROBE_KERNEL, PROBE_FACTS, PROBE_TYPES, PROBE_NAME_COUNT };

/* Goes before the source. Every name that it declares starts with PROBE_PREFIX. */
extern const char probe_prelude[];
#define PROBE_PREFIX "__pk_"

/* The expressions to ask the compiler about. Free `names` even on failure. */
pk_status probe_names(const char *kernel, text names[PROBE_NAME_COUNT]);

/* Reads the parameters from the probe's symbols, and their offsets from `entry`. Every pointer is
 * marked as written, and the names stay NULL. Free *out even on failure. */
pk_status probe_read(char *const symbols[PROBE_NAME_COUNT], const ptx_symbol *entry,
                     parameter_list *out);

/* The same for a variable: the expressions, and the type and shape that their symbols give. */
pk_status probe_variable_names(const char *variable, text names[PROBE_NAME_COUNT]);
pk_status probe_read_variable(char *const symbols[PROBE_NAME_COUNT], unit_variable *);

/* Describes a kernel from its symbol alone, without a compiler. Free the kernel even on failure. */
pk_status probe_symbol(const ptx_symbol *entry, unit_kernel *);

#endif
