/* namespace.h: a scope as a value. */
#ifndef LANG_NAMESPACE_H
#define LANG_NAMESPACE_H

#include "lang/state.h"

/* `members` is a scope of `l`, which lang_close() closes. If it is NULL, the namespace gets an
 * empty scope of its own. `name` is copied. */
pk_status namespace_new(lang *l, const char *name, scope *members, pk_value *out);

/* Returns a namespace's scope, or NULL if the value is not a namespace. */
scope *namespace_members(pk_value value);

#endif
