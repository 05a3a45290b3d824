/* deferred.h: a kernel or host function that is looked up in its file on first use. */
#ifndef LANG_BUILTINS_DEFERRED_H
#define LANG_BUILTINS_DEFERRED_H

#include "lang/state.h"
#include "parser/signature.h"

/* `file` is a string. On success, this takes ownership of *declared and zeroes it. */
pk_status deferred_new(lang *, pk_value file, signature *declared, pk_value *out);

/* If *value is a placeholder, releases it and stores the bound function in its place. On failure
 * *value is nil, and the next use tries to bind again. Call this without the context's lock. */
pk_status deferred_resolve(pk_value *value);

#endif
