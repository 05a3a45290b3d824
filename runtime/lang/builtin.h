/* builtin.h: the tables of builtins. To add a builtin, write its function and give it a row. */
#ifndef LANG_BUILTIN_H
#define LANG_BUILTIN_H

#include "lang/state.h"

/* The caller has checked that the context is open and that `count` fits the row. `args` are
 * borrowed. */
typedef pk_status builtin_function(lang *, const pk_value *args, size_t count, pk_value *out);

/* One row of a table. A table ends with a row whose name is NULL. */
typedef struct builtin_def builtin_def;
struct builtin_def {
    const char *name;
    size_t min_args, max_args;
    const char *help;
    builtin_function *function;
    const builtin_def *members;   /* optional: a table of members, such as Map.arg */
    library_function *in_library; /* if set, it is called instead of `function` */
};

/* The general builtins, which are members of the root namespace, CU. */
extern const builtin_def builtin_table[];

/* The members of CU for devices and for the CUDA runtime's functions. */
extern const builtin_def runtime_table[];

/* The namespaces BLAS, SPARSE, ML and TRT. Each row sets only `name` and `members`. */
extern const builtin_def library_namespaces[];

/* The members of TOOLS. */
extern const builtin_def tools_table[];

/* The functions of builtin_table that have a file of their own, and export nothing else. */
builtin_function help_print, map_function, record_start, show_array;
extern const builtin_def map_members[];

pk_status builtin_define(lang *, const builtin_def *table, scope *into);

/* Returns a builtin's row, or NULL if the value is not a builtin. */
const builtin_def *builtin_row(pk_value);

/* Makes a function that calls def->function with `first` before its own arguments. The row's
 * argument counts exclude `first`. */
pk_status builtin_curry(lang *, const builtin_def *def, pk_value first, pk_value *out);

#endif
