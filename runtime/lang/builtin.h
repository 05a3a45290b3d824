/* builtin.h: a builtin is a row and a function. */
#ifndef LANG_BUILTIN_H
#define LANG_BUILTIN_H

#include "lang/state.h"

/* The context is open and the arity has been checked. `args` are borrowed. */
typedef pk_status builtin_function(lang *, const pk_value *args, size_t count, pk_value *out);

/* A table of these ends with a NULL name. */
typedef struct builtin_def builtin_def;
struct builtin_def {
    const char *name;
    size_t min_args, max_args;
    const char *help;
    builtin_function *function;
    const builtin_def *members;   /* optional */
    library_function *in_library; /* in place of `function` */
};

/* The members of CU. */
extern const builtin_def builtin_table[];

/* Those of them that concern devices and CUDA's runtime. */
extern const builtin_def runtime_table[];

/* BLAS and the like: each row is a namespace's name and its `members`. */
extern const builtin_def library_namespaces[];

/* The members of TOOLS. */
extern const builtin_def tools_table[];

pk_status builtin_define(lang *, const builtin_def *table, scope *into);

/* The row behind a builtin; NULL for any other value. */
const builtin_def *builtin_row(pk_value);

/* A function that calls def->function with `first` ahead of its own arguments.
 * The row's arity does not count `first`. */
pk_status builtin_curry(lang *, const builtin_def *def, pk_value first, pk_value *out);

#endif
