/* deferred.h: a kernel or host function that is looked up in its file on first use. */
#ifndef LANG_BUILTINS_DEFERRED_H
#define LANG_BUILTINS_DEFERRED_H

#include "lang/state.h"
#include "parser/signature.h"

/* `file` is a string. On success this takes over *declared, and leaves it all zeros. */
pk_status deferred_new(lang *, pk_value file, signature *declared, pk_value *out);

/* If the owned *value is deferred, replaces it with what it stands for, or with nil on
 * failure; a later use then tries again. Call it without the context's lock. */
pk_status deferred_resolve(pk_value *value);

#endif
