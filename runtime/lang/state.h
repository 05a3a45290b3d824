/* state.h: the definition of `lang`, which is private to runtime/lang. */
#ifndef LANG_STATE_H
#define LANG_STATE_H

#include "lang/lang.h"
#include "lang/scope.h"
#include "ops/ops.h"

/* It stays in memory for as long as anything retains sched->owner. */
struct lang {
    scheduler *sched;
    array_context *arrays;
    kernel_context *kernels;
    library_context *libraries;
    ops *ops;
    scope variables;
    scope root;      /* the members of CU; a variable of the same name hides one */
    scope functions; /* the array functions and constants, which show through `root` */
};

/* Returns PK_ERR_STATE if the context is closed, or was inherited through fork(). */
static inline pk_status lang_check(lang *l)
{
    return sched_check_usable(l->sched);
}

#endif
