/* builtin.h: the tables of builtins. To add a builtin, write its function and give it a row. */
#ifndef LANG_BUILTIN_H
#define LANG_BUILTIN_H

#include "lang/state.h"

/* The caller has checked that the context is open and that `count` fits the row. `args` are
 * borrowed. */
typedef pk_status builtin_function(lang *, const pk_value *args, size_t count, pk_value *out);

/* One row of a table. A table ends with a row whose name is NULL. A row with no `help` is a
 * namespace, and sets only `name` and `members`. */
typedef struct builtin_def builtin_def;
struct builtin_def {
    const char *name;
    size_t min_args, max_args;
    const char *help;
    builtin_function *function;
    const builtin_def *members; /* optional: a table of members, such as Map.arg */
    /* If one of these is set, it is called instead of `function`. */
    library_function *in_library;
    pk_status (*in_kernels)(kernel_context *, const pk_value *args, size_t count, pk_value *out);
    const char *parameters; /* optional, for help: "array, filter='point'" */
};

/* The tables of the members of the root namespace, CU. The list ends with NULL. */
extern const builtin_def *const root_tables[];
/* Those tables: devices and the CUDA runtime's functions, and the namespaces. */
extern const builtin_def runtime_table[], namespace_table[];
/* The members of TOOLS. */
extern const builtin_def tools_table[];

/* The builtins that have a file of their own, and export nothing else. */
builtin_function array_file_load, array_file_save;
builtin_function bindall, doctor_report, help_print, map_function, record_start, show_array;
builtin_function builtin_texture, builtin_surface, builtin_tensor_map;
extern const builtin_def map_members[];

pk_status builtin_define(lang *, const builtin_def *table, scope *into);

/* Returns a builtin's row, or NULL if the value is not a builtin. */
const builtin_def *builtin_row(pk_value);

/* Appends "<function name: help>". */
void builtin_describe(const builtin_def *, text *out);

/* Makes a function that calls def->function with `first` before its own arguments. The row's
 * argument counts exclude `first`. */
pk_status builtin_curry(lang *, const builtin_def *def, pk_value first, pk_value *out);

/* Calls `run` with `first` before the other arguments, as a bound method needs. */
typedef pk_status builtin_caller(pk_object *callee, const pk_value *args, size_t count,
                                 pk_value *out);
pk_status builtin_call_bound(builtin_caller *run, pk_object *callee, pk_value first,
                             const pk_value *args, size_t count, pk_value *out);

#endif
