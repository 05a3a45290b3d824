/* namespace.h: a scope as a value. */
#ifndef LANG_NAMESPACE_H
#define LANG_NAMESPACE_H

#include "lang/state.h"

/* `members` belongs to `l`, and lang_close() closes it. If it is NULL, the namespace
 * gets an empty scope of its own. `name` is copied. */
pk_status namespace_new(lang *l, const char *name, scope *members, pk_value *out);

/* The scope behind a namespace; NULL for any other value. */
scope *namespace_members(pk_value value);

#endif
